"""Boxes from a user's own detector, in COCO's or YOLO's format."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from signproof.pipeline import Detection, InputError, SourceError
from signproof.pipeline.detection.detector import foreign_detections
from signproof.pipeline.files import read_text
from signproof.pipeline.footage.segment import Boxes
from signproof.pipeline.frames.sources import Frame, Source


def open_boxes(path: Path, sources: list[Path] | None, threshold: float) -> Boxes:
    """Both formats name a picture without its folder, so two sources of one name would share their boxes.

    Without `sources`, their names have been checked already.
    """
    seen: dict[str, Path] = {}
    for source in sources or ():
        if seen.setdefault(source.stem, source) != source:
            raise InputError(f"--boxes cannot tell {seen[source.stem]} from {source}; run them separately")
    rows = _Yolo(path, set(seen)) if path.is_dir() else _Coco(path)

    def boxes(source: Source, frame: Frame) -> list[Detection]:
        return foreign_detections(rows(source, frame), frame.picture, threshold)

    return boxes


class _Yolo:
    """`name.txt` for a picture, and `name_1.txt` for a video's first frame. No file means no sign."""

    def __init__(self, folder: Path, stems: set[str]) -> None:
        self._folder = folder
        if stems and not any({file.stem, file.stem.rpartition("_")[0]} & stems for file in folder.glob("*.txt")):
            raise InputError(f"{folder}: no .txt file in it is named after a source")

    def __call__(self, source: Source, frame: Frame) -> list[list[float]]:
        from signproof.export.annotations import yolo_rows

        file = self._folder / (source.path.stem + ("" if source.still else f"_{frame.number + 1}") + ".txt")
        height, width = frame.picture.shape[:2]
        rows = yolo_rows(file, SourceError) if file.exists() else []
        return [[x0 * width, y0 * height, x1 * width, y1 * height, *score] for _, _, (x0, y0, x1, y1), score in rows]


class _Coco:
    def __init__(self, file: Path) -> None:
        self._file = file
        try:
            coco = json.loads(read_text(file, InputError))
            names = {image["id"]: PureWindowsPath(image["file_name"]).stem for image in coco["images"]}
            self._counts: dict[str, int] = defaultdict(int)
            for name in names.values():
                self._counts[name] += 1
            self._rows = defaultdict(list)
            for entry in coco["annotations"]:
                x, y, w, h, score = values = [float(value) for value in (*entry["bbox"], entry.get("score", 1))]
                if not all(map(math.isfinite, values)):
                    raise ValueError(f"{entry['bbox']} is not a box")
                self._rows[names[entry["image_id"]]].append([x, y, x + w, y + h, score])
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as fault:
            cause = f"it lacks {fault}" if isinstance(fault, KeyError) else str(fault)
            raise InputError(f"{file}: not a COCO file with `images` and `annotations`: {cause}") from None

    def __call__(self, source: Source, frame: Frame) -> list[list[float]]:
        if not source.still:
            raise SourceError(f"{source.path}: COCO boxes are for pictures; give a video's as YOLO files")
        if (count := self._counts[source.path.stem]) != 1:
            raise SourceError(f"{source.path}: {self._file} lists {count} pictures of this name, and needs one")
        return self._rows[source.path.stem]
