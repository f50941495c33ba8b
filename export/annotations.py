"""Road scenes with boxed signs: GTSDB's gt.txt, YOLO, COCO or Pascal VOC."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree import ElementTree

from signproof.pipeline.errors import DataError, InputError, SignproofError
from signproof.pipeline.files import read_text
from signproof.pipeline.frames.listing import files_of
from signproof.pipeline.frames.pictures import PICTURE_SUFFIXES, read_picture, whole_box
from signproof.pipeline.pack import UNKNOWN, Pack

from .datasets import UNNAMED, Example, example_from, rows_of

_GTSDB_SCENES, _GTSDB_TRAINING = 900, 600
_NAME_LISTS = ("classes.txt", "obj.names")
_TEST_FOLDERS = {"test", "testing"}


class _Mark(NamedTuple):
    #: The file and place that state it, for messages.
    where: str
    #: The picture's path as far as the annotation gives it.
    picture: Path
    #: Edges in pixels, or for YOLO in shares of the picture. None says that the picture has no sign.
    box: Sequence[float] | None = None
    #: A label, a position in the pack, or None where the set names no classes.
    kind: str | int | None = None
    relative: bool = False


def is_scenes(path: Path) -> bool:
    """As against a set of crops."""
    return path.suffix.lower() == ".json" or (path.is_dir() and next(_marks(path), None) is not None)


def read_scenes(path: Path, pack: Pack | None, *, test: bool = False) -> dict[Path, list[Example]]:
    """Each picture, with its signs. Without a pack the boxes are optional and their classes are ignored.

    GTSDB's own split applies to its 900 scenes, and a folder named `test` is kept for testing.
    """
    folder = path if path.is_dir() else path.parent
    if not path.exists():
        raise DataError(f"{path}: there is no such file or folder")
    if not path.is_dir() and path.suffix.lower() != ".json":
        raise DataError(f"{path}: scenes are given as their folder, or as a COCO .json file")
    pictures = [file for file in files_of(folder) if file.suffix.lower() in PICTURE_SUFFIXES]
    # An annotation may name a picture by another suffix or folder than the copy at hand has.
    by_stem = defaultdict(list)
    for picture in pictures:
        by_stem[picture.stem].append(picture)
    signs: dict[Path, list[Example]] = {}
    for mark in _marks(path):
        picture = _picture(mark, by_stem[mark.picture.stem])
        signs.setdefault(picture, []).extend([_example(mark, picture, pack)] if mark.box else [])
    pictures = pictures if path.is_dir() else sorted(signs)
    if sorted(by_stem) == [f"{number:05}" for number in range(_GTSDB_SCENES)] == [p.stem for p in pictures]:
        pictures = pictures[_GTSDB_TRAINING:] if test else pictures[:_GTSDB_TRAINING]
    elif held := {p for p in pictures if _TEST_FOLDERS & {part.lower() for part in p.relative_to(folder).parts}}:
        pictures = [picture for picture in pictures if (picture in held) == test]
    if pack and not any(signs.get(picture) for picture in pictures):
        raise DataError(f"{path}: no boxed signs, as gt.txt, YOLO, COCO or Pascal VOC")
    return {picture: signs.get(picture, []) for picture in pictures}


def _marks(path: Path) -> Iterator[_Mark]:
    if not path.is_dir():
        return _coco(path)
    if (path / "gt.txt").exists():
        return _gtsdb(path / "gt.txt")
    files = sorted(file for file in path.rglob("*") if not any(p.startswith(".") for p in file.relative_to(path).parts))
    stems = {file.stem for file in files if file.suffix.lower() in PICTURE_SUFFIXES}
    if voc := [file for file in files if file.suffix.lower() == ".xml" and file.stem in stems]:
        return (mark for file in voc for mark in _voc(file))
    if yolo := [file for file in files if file.suffix.lower() == ".txt" and file.stem in stems]:
        names = _yolo_names(files)
        return (mark for file in yolo for mark in _yolo(file, names))
    coco = [file for file in files if file.suffix.lower() == ".json" and b'"annotations"' in file.read_bytes()]
    return (mark for file in coco for mark in _coco(file))


def _gtsdb(table: Path) -> Iterator[_Mark]:
    for line, row in rows_of(table):
        example = example_from(table, line, row)
        yield _Mark(f"{table}, line {line}", example.path, example.box, example.label)


def _voc(file: Path) -> Iterator[_Mark]:
    try:
        # From bytes, so that the file's own declaration gives the encoding. Entities are never fetched.
        root = ElementTree.fromstring(file.read_bytes())
    except (ElementTree.ParseError, ValueError) as fault:
        raise DataError(f"{file}: not XML: {fault}") from None
    for number, item in enumerate(root.findall("object"), 1):
        try:
            x0, y0, x1, y1 = (float(item.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax"))
        except ValueError:
            raise DataError(f"{file}, object {number}: bndbox needs the numbers xmin, ymin, xmax and ymax") from None
        # VOC counts pixels from 1, and includes the far edges.
        yield _Mark(f"{file}, object {number}", file, (x0 - 1, y0 - 1, x1, y1), item.findtext("name", ""))


def _yolo_names(files: list[Path]) -> dict[int, str] | None:
    import yaml

    for file in files:
        if file.name.lower() in _NAME_LISTS:
            return dict(enumerate(line for line in read_text(file, DataError).splitlines() if line.strip()))
        if file.suffix.lower() in (".yaml", ".yml"):
            try:
                # Every scalar stays a string: YAML would read a class `no` as false.
                names = yaml.load(read_text(file, DataError), yaml.BaseLoader)["names"]
                return dict(enumerate(names)) if isinstance(names, list) else {int(k): v for k, v in names.items()}
            except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as fault:
                raise DataError(
                    f"{file}: expected `names`, a list of classes ({' '.join(str(fault).split())})"
                ) from None
    return None


def yolo_rows(file: Path, error: type[SignproofError]) -> Iterator[tuple[int, int, list[float], list[float]]]:
    """Each line's number, class, edges as shares of the picture, and score if it has one."""
    for number, line in enumerate(read_text(file, error).splitlines(), 1):
        try:
            if line.strip():
                kind, x, y, w, h, *score = values = [float(word) for word in line.split()]
                if len(score) > 1 or kind % 1 or not all(-0.01 <= value <= 1.01 for value in values[1:]):
                    raise ValueError
                yield number, int(kind), [x - w / 2, y - h / 2, x + w / 2, y + h / 2], score
        except ValueError:
            wanted = "a class, then centre x, centre y, width, height and perhaps a score, each from 0 to 1"
            raise error(f"{file}, line {number}: expected {wanted}") from None


def _yolo(file: Path, names: dict[int, str] | None) -> Iterator[_Mark]:
    for number, kind, box, _ in yolo_rows(file, DataError):
        if names is not None and kind not in names:
            raise DataError(f"{file}, line {number}: class {kind} is not one of the {len(names)} that the set names")
        yield _Mark(f"{file}, line {number}", file, box, None if names is None else str(names[kind]), True)


def _coco(file: Path) -> Iterator[_Mark]:
    where = str(file)
    try:
        coco = json.loads(read_text(file, DataError))
        pictures = {i["id"]: file.parent.joinpath(*PureWindowsPath(i["file_name"]).parts[-2:]) for i in coco["images"]}
        names = {category["id"]: str(category["name"]) for category in coco["categories"]}
        marks = [_Mark(where, picture) for picture in pictures.values()]
        for index, entry in enumerate(coco["annotations"]):
            where = f"{file}, annotations[{index}]"
            x, y, w, h = map(float, entry["bbox"])
            marks.append(_Mark(where, pictures[entry["image_id"]], (x, y, x + w, y + h), names[entry["category_id"]]))
    except (ValueError, KeyError, TypeError) as fault:
        cause = f"it lacks {fault}" if isinstance(fault, KeyError) else str(fault)
        raise DataError(f"{where}: not as COCO has it: {cause}") from None
    return iter(marks)


def _picture(mark: _Mark, candidates: list[Path]) -> Path:
    """Of pictures with one name, as in `train/` and `val/`, the one whose folders are most like the mark's."""
    likeness = [len(set(candidate.parent.parts) & set(mark.picture.parent.parts)) for candidate in candidates]
    if not candidates:
        raise DataError(f"{mark.where}: there is no picture {mark.picture.name}")
    best = [candidate for candidate, like in zip(candidates, likeness, strict=True) if like == max(likeness)]
    best = [candidate for candidate in best if candidate.name == mark.picture.name] or best
    if len(best) > 1:
        raise DataError(f"{mark.where}: both {best[0]} and {best[1]} could be its picture")
    return best[0]


def _example(mark: _Mark, picture: Path, pack: Pack | None) -> Example:
    assert mark.box
    height, width = read_picture(picture).shape[:2] if mark.relative else (1, 1)
    try:
        x0, y0, x1, y1 = whole_box([edge * side for edge, side in zip(mark.box, (width, height) * 2, strict=True)])
    except InputError:
        x0 = y0 = x1 = y1 = 0
    if not (max(x0, 0) < x1 and max(y0, 0) < y1 and math.isfinite(sum(mark.box))):
        raise DataError(f"{mark.where}: the box holds no pixel")
    return Example(picture, (max(x0, 0), max(y0, 0), x1, y1), _label(mark, pack))


def _label(mark: _Mark, pack: Pack | None) -> int:
    if pack is None or mark.kind is None:
        return UNNAMED
    if isinstance(mark.kind, int):
        if mark.kind >= len(pack.labels):
            raise DataError(f"{mark.where}: class {mark.kind} is not one of 0 to {len(pack.labels) - 1}")
        return mark.kind
    names, name = (*pack.labels, UNKNOWN), re.sub(r"[\s_]+", "-", mark.kind.strip().lower())
    if name not in names:
        raise DataError(f"{mark.where}: class {mark.kind!r} is neither a label of pack {pack.name} nor {UNKNOWN!r}")
    return names.index(name)
