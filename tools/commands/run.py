"""`signproof run`."""

from __future__ import annotations

import itertools
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from signproof.pipeline import Recognizer, SignEvent, SourceError, Summary
from signproof.pipeline.sources import Frame, Source, files_of
from signproof.pipeline.timing import DEFAULT_BUDGET_MS
from signproof.pipeline.tracker import Sighting

from .. import options
from ..box_files import open_boxes
from ..console import complain, note, progress, proven, say, say_json
from ..results import Results


def main(args: Namespace) -> int:
    recognizer = options.recognizer(args)
    # Listed before anything is written, so that a run cannot read its own output.
    sources = [file for source in args.sources for file in _listed(source)]
    boxes = open_boxes(args.boxes, [Path(source) for source in sources], args.threshold) if args.boxes else None
    folder = args.out or (_fresh_folder() if args.video else None)
    table, status, ids = _Table(recognizer), 0, itertools.count(1)
    with ExitStack() as stack:
        results = stack.enter_context(closing(Results(folder, recognizer, args.video))) if folder else None
        bar = stack.enter_context(progress(None, "file", total=len(sources), bar_format=_BAR))
        done = 0

        def watch(source: Source, frame: Frame, sightings: list[Sighting]) -> None:
            bar.update(done + min(frame.time / (source.seconds or float("inf")), 0.999) - bar.n)
            if results:
                results.watch(source, frame, sightings)

        settings = {"threshold": args.threshold, "budget_ms": args.budget_ms or DEFAULT_BUDGET_MS, "ids": ids}
        for source in sources:
            for record in recognizer.events(
                source, on_frame=watch, boxes=boxes, keep_pictures=bool(results), **settings
            ):
                written = results.add(record) if results else record.to_json()
                if args.json:
                    say_json(written)
                else:
                    table.add(record)
                if isinstance(record, Summary):
                    status |= verdict(record, args.budget_ms)
            done += 1
    if folder:
        note(f"Results are in {folder}")
    return status


_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def verdict(summary: Summary, budget_ms: float | None) -> int:
    """1, with the cause on standard error, for a source that was not read whole or missed its budget."""
    missed = budget_ms is not None and summary.latency_ms["p99"] > budget_ms
    if summary.error:
        complain(summary.error)
    if missed:
        complain(f"{summary.source}: p99 is {summary.latency_ms['p99']} ms, over the budget of {budget_ms:g} ms")
    return int(missed or summary.status != "complete")


def _listed(source: str) -> list[str]:
    try:
        return [source if file == Path(source) else str(file) for file in files_of(source)]
    except SourceError:
        return [source]  # reading it reports the fault, in its turn


def _fresh_folder() -> Path:
    names = itertools.chain(["signproof-out"], (f"signproof-out-{number}" for number in itertools.count(2)))
    return next(Path(name) for name in names if not Path(name).exists())


class _Table:
    """Rows are printed as signs are passed, so the widths are fixed beforehand."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._pack, self._headed = recognizer.pack, False
        self._header = ["id", "time (s)", "label", "conf.", *map(str, recognizer.threats), "proven noise", ""]
        self._widths = [4, 13, max(map(len, recognizer.labels)), 5, *[13] * len(recognizer.threats), 12, 0]

    def add(self, record: SignEvent | Summary) -> None:
        if isinstance(record, Summary):
            line = f"{record.source}: {record.status}"
            if record.frames:
                times = ", ".join(f"{name} {value:.1f}" for name, value in record.latency_ms.items())
                counts = f"{_counted(record.signs, 'sign')} in {_counted(record.frames, 'frame')}"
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
