"""Labelled sets with one sign a picture: GTSRB's CSV files, or a folder per label."""

from __future__ import annotations

import csv
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signproof.pipeline.errors import DataError
from signproof.pipeline.files import read_text
from signproof.pipeline.frames.listing import files_of
from signproof.pipeline.frames.pictures import PICTURE_SUFFIXES, Box
from signproof.pipeline.pack import MAX_LABELS, UNKNOWN, Pack

#: The label of a box that is a sign, but not known to be one of the pack's.
UNNAMED = -1
_BOX_COLUMNS = ("Roi.X1", "Roi.Y1", "Roi.X2", "Roi.Y2")


@dataclass(frozen=True)
class Example:
    path: Path
    #: None where the picture is the sign.
    box: Box | None
    #: An index into the pack's labels, one past them for `unknown`, or `UNNAMED`.
    label: int

    def box_in(self, picture: np.ndarray) -> Box:
        height, width = picture.shape[:2]
        box = self.box or (0, 0, width, height)
        if box[0] >= width or box[1] >= height:
            raise DataError(f"{self.path}: box {box} lies outside the {width}x{height} picture")
        return box

    @property
    def sign(self) -> str:
        """Names the physical sign: GTSRB's files end in `<track>_<frame>`."""
        track = re.search(r"(\d{5})_\d{5}$", self.path.stem)
        return f"{self.label}/{track[1] if track else self.path.stem}"


def read_crops(path: Path, pack: Pack, *, test: bool = False) -> list[Example]:
    """From a CSV file, from a folder's training (or test) CSV files, or from a folder per label."""
    examples = []
    if path.is_dir() and not _tables(path, test):
        examples = _read_folders(path, (*pack.labels, UNKNOWN))
    for table in _tables(path, test) if path.is_dir() else [path]:
        rows = rows_of(table)
        wanted = _columns(table, rows)
        for line, row in rows:
            examples.append(example_from(table, line, [row[i] for i in wanted if i < len(row)], pack))
    if not examples:
        raise DataError(f"{path}: no labelled pictures")
    return examples


def split_by_sign(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Training and validation examples: a tenth of each label's physical signs, and one at least, validate."""
    signs = defaultdict(set)
    for example in examples:
        signs[example.label].add(example.sign)
    held: set[str] = set()
    for names in signs.values():
        if len(names) > 1:
            held.update(sorted(names, key=stable_hash)[: max(1, round(len(names) / 10))])
    return [e for e in examples if e.sign not in held], [e for e in examples if e.sign in held]


def stable_hash(name: str) -> int:
    return zlib.crc32(name.encode())


def _tables(folder: Path, test: bool) -> list[Path]:
    listed = folder / ("Test.csv" if test else "Train.csv")
    published = sorted(folder.rglob("GT-final_test.csv" if test else "GT-[0-9]*.csv"))
    return [listed] if listed.exists() else published


def _columns(table: Path, rows: Iterator[tuple[int, list[str]]]) -> list[int]:
    """Where the file name, the box and the class stand. Rows up to the header are consumed."""
    for line, row in rows:
        header = [re.sub(r"\W|_", "", cell).lower() for cell in row]
        if "classid" in header:
            names = ("Path" if "path" in header else "Filename", *_BOX_COLUMNS, "ClassId")
            keys = [name.replace(".", "").lower() for name in names]
            for name in (name for name, key in zip(names, keys, strict=True) if key not in header):
                raise DataError(f"{table}, line {line}: the header has no column {name}")
            return [header.index(key) for key in keys]
    raise DataError(f"{table}: no line is a header with a ClassId column")


def _read_folders(root: Path, names: tuple[str, ...]) -> list[Example]:
    examples = []
    for folder in sorted(path for path in root.iterdir() if path.is_dir() and not path.name.startswith(".")):
        if folder.name not in names:
            raise DataError(f"{root}: it has no CSV file like GTSRB's, and its folder {folder.name} is not a label")
        paths = [path for path in files_of(folder) if path.suffix.lower() in PICTURE_SUFFIXES]
        examples += [Example(path, None, names.index(folder.name)) for path in paths]
    return examples


def rows_of(table: Path) -> Iterator[tuple[int, list[str]]]:
    lines = read_text(table, DataError).splitlines()
    # GTSRB's authors use semicolons, and its common repackaging uses commas.
    delimiter = max(";,\t", key="".join(lines[:20]).count)
    for line, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
        if any(cells := [cell.strip() for cell in row]):
            yield line, cells


def example_from(table: Path, line: int, cells: list[str], pack: Pack | None = None) -> Example:
    try:
        x0, y0, x1, y1, label = (int(cell.removesuffix(".0")) for cell in cells[1:6])
        if not cells[0]:
            raise ValueError
    except ValueError:
        message = f"expected a file name, four whole box edges and a class number, not {cells}"
        raise DataError(f"{table}, line {line}: {message}") from None
    count = len(pack.labels) if pack else MAX_LABELS
    if not 0 <= label < count:
        raise DataError(f"{table}, line {line}: class {label} is not one of 0 to {count - 1}")
    if not (0 <= x0 <= x1 and 0 <= y0 <= y1):
        raise DataError(f"{table}, line {line}: ({x0}, {y0}, {x1}, {y1}) is not a box")
    # The far edges in these files are inclusive.
    return Example(table.parent / cells[0].replace("\\", "/"), (x0, y0, x1 + 1, y1 + 1), label)
