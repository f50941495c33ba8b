"""The table that `run` prints."""

from __future__ import annotations

from signproof.pipeline import UNDECIDED, Recognizer, SignEvent, Summary

from .console import proven, say


class Table:
    """Rows are printed as signs are passed, so the widths are fixed beforehand."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._pack, self._headed = recognizer.pack, False
        self._header = ["id", "time (s)", "label", "conf.", *map(str, recognizer.threats), "proven noise", ""]
        self._widths = [
            4,
            13,
            max(map(len, (*recognizer.labels, UNDECIDED))),
            5,
            *[13] * len(recognizer.threats),
            12,
            0,
        ]

    def add(self, record: SignEvent | Summary) -> None:
        if isinstance(record, Summary):
            line = f"{record.source}: {record.status}"
            if record.frames:
                times = ", ".join(f"{name} {value:.1f}" for name, value in record.latency_ms.items())
                counts = f"{_counted(record.signs, 'sign')} in {_counted(record.frames, 'frame')}"
                counts += f" ({record.undecided} undecided)" if record.undecided else ""
                line += f", {counts}; ms a frame: {times}; {record.overruns} over {record.budget_ms:g}"
            say(line)
            return
        if not self._headed:
            self._headed = True
            self._row(self._header)
        alarm = f"ALARM: V said {record.base_label}" if record.overruled else ""
        alarm = alarm or (
            f"V overruled in {_counted(record.frames_overruled, 'frame')}" if record.frames_overruled else ""
        )
        self._row(
            [
                str(record.id),
                f"{record.start_s:.1f}-{record.end_s:.1f}",
                record.label,
                f"{record.confidence:.2f}",
                *(proven(certificate, record.label, self._pack) for certificate in record.certificates),
                "-" if record.proven_noise is None else str(record.proven_noise),
                alarm,
            ]
        )

    def _row(self, cells: list[str]) -> None:
        say("  ".join(cell.ljust(width) for cell, width in zip(cells, self._widths, strict=True)).rstrip())


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
