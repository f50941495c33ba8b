"""What the commands print."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from signproof.pipeline import UNDECIDED, UNKNOWN, Certificate, Pack

if TYPE_CHECKING:
    from tqdm import tqdm


def printable(text: str) -> str:
    """A file's name must not be able to send commands to the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _print(line: str, stream: TextIO) -> None:
    if sys.stderr.isatty() and "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(line, stream)
    else:
        print(line, file=stream)


def say(line: str = "") -> None:
    _print(printable(line), sys.stdout)


def note(line: str) -> None:
    _print(printable(line), sys.stderr)


def complain(message: str) -> None:
    note(f"signproof: {message}")


def install_command(extra: str) -> str:
    """For this very environment, where pip finds signproof installed however it came, and adds only the extra."""
    return f"\"{sys.executable}\" -m pip install 'signproof[{extra}]'"


def say_json(record: dict[str, Any]) -> None:
    _print(json.dumps(record, allow_nan=False), sys.stdout)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def progress(items: Iterable[Any] | None, unit: str, **options: Any) -> tqdm[Any]:
    """A bar on standard error. A log gets it only for long work, and seldom."""
    from tqdm import tqdm

    pace: dict[str, Any] = {} if sys.stderr.isatty() else {"delay": 5, "mininterval": 10}
    return tqdm(items, unit=unit, leave=False, **pace, **options)


def proven(certificate: Certificate, label: str, pack: Pack) -> str:
    """A certificate in a word or two."""
    others = certificate - {UNKNOWN}
    # An undecided sign has no label to measure its certificate against, so any of the certificate's own serves.
    label = min(others, default=UNKNOWN) if label == UNDECIDED else label
    if label == UNKNOWN and not others:
        return "no label"
    if others == {label}:
        return "exact"
    if label != UNKNOWN and others <= pack.family(label):
        return f"family ({len(others)})"
    return f"open ({len(others)})"
