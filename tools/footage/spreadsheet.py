"""The signs as a CSV file."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

from signproof.pipeline import Recognizer

from ..console import printable
from .maps import Place

_COLUMNS = (
    "id label confidence overruled base_label source trip start_s end_s time_s frame x0 y0 x1 y1 "
    "utc latitude longitude heading place frames_read frames_agreeing frames_overruled proven_noise"
)
_LAST_COLUMNS = "crop picture bundle backend format_version"
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[-=+@])")


def write_table(file: TextIO, records: Iterable[dict[str, Any]], recognizer: Recognizer, places: list[Place]) -> None:
    """A column for each threat lists its certificate's labels."""
    threats = [str(threat) for threat in recognizer.threats]
    place_of = {one.id: place.number for place in places for one in place.passes}
    columns, writer = [*_COLUMNS.split(), *threats, *_LAST_COLUMNS.split()], csv.writer(file)
    writer.writerow(columns)
    for record in records:
        if record["type"] == "sign":
            row = record | (record["position"] or {}) | {"place": place_of.get(record["id"])}
            row |= zip(("x0", "y0", "x1", "y1"), record["box"], strict=True)
            row |= zip(threats, (" ".join(c["labels"]) for c in record["certificates"]), strict=True)
            writer.writerow(_cell(row.get(column)) for column in columns)


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    # A spreadsheet would run it as a formula. Where the separator is a semicolon, one begins a cell too.
    return _FORMULA.sub("'", printable(value))
