"""The drawings that a pack names, with the variants that can be derived from them."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from signproof.pipeline.errors import DataError
from signproof.pipeline.pack import Pack

from .artwork import SUFFIXES, read_drawing, trimmed
from .datasets import stable_hash
from .numerals import Typesetter

#: Numbers that a numbered sign may show, which are strangers unless they are labels.
_NUMBERS = range(5, 135, 5)


@dataclass(frozen=True)
class Drawing:
    pixels: np.ndarray
    label: int  # one past the pack's last for `unknown`
    #: How often to draw it, against 1 for a drawing as given.
    weight: float = 1.0


class Drawings:
    """The files under one folder. A pack names them by patterns, with or without the suffix."""

    def __init__(self, folder: Path, pack: Pack) -> None:
        self._folder, self._pack = folder, pack
        self._given = [
            (index, drawing if isinstance(drawing, dict) else {"file": drawing})
            for index, entry in enumerate(pack.entries.values())
            for drawing in entry.get("drawings", [])
        ]
        self._named = {path for index, drawing in self._given for path in self._files(drawing["file"], index)}

    def known(self) -> tuple[list[Drawing], list[Drawing]]:
        """Those of the labels, and the strangers that differ from a label by a detail."""
        pack = self._pack
        known = [
            Drawing(_adjusted(read_drawing(path), drawing), index)
            for index, drawing in self._given
            for path in self._files(drawing["file"], index)
        ]
        lookalikes = [Drawing(read_drawing(path), len(pack.labels)) for path in self._strangers("lookalikes")]
        # Labels whose names differ only by their number share a design.
        designs: dict[str, dict[int, int]] = defaultdict(dict)
        for index, (label, entry) in enumerate(pack.entries.items()):
            if "number" in entry:
                designs[re.sub(r"\d+", "#", label)][index] = entry["number"]
        hosts = {name: [(d.pixels, at[d.label]) for d in known if d.label in at] for name, at in designs.items()}
        typesetter = Typesetter([host for found in hosts.values() for host in found])
        for name, numbers in designs.items():
            for index, number in numbers.items():
                known += [Drawing(pixels, index, 0.5) for pixels in typesetter(hosts[name], number, 24)]
            for number in sorted(set(_NUMBERS) - set(numbers.values())):
                lookalikes += [Drawing(p, len(pack.labels), 0.15) for p in typesetter(hosts[name], number, 6)]
        return _with_other_fields(known), _with_other_fields(lookalikes)

    def unknown(self, split: str) -> list[Drawing]:
        """Signs outside the pack. A tenth each of the designs are held out as `validation` and as `test`."""
        drawings, lookalikes = [], set(self._strangers("lookalikes"))
        for path in self._strangers("drawings"):
            # `--g2` and the like mark national versions of one design, which belong in one split.
            design = path.relative_to(self._folder).with_suffix("").as_posix().rsplit("--g", 1)[0]
            if {0: "test", 1: "validation"}.get(stable_hash(design) % 10, "train") == split and path not in lookalikes:
                drawings.append(Drawing(read_drawing(path), len(self._pack.labels)))
        return _with_other_fields(drawings) if split == "train" else drawings

    def _strangers(self, key: str) -> list[Path]:
        unknown = self._pack.unknown
        paths = dict.fromkeys(path for pattern in unknown.get(key, []) for path in self._files(pattern, key))
        names = {path: path.relative_to(self._folder).with_suffix("").as_posix() for path in paths}
        excluded = {p for p, name in names.items() for given in unknown.get("exclude", []) if fnmatchcase(name, given)}
        return [path for path in paths if path not in self._named and path not in excluded]

    def _files(self, pattern: str, owner: int | str) -> list[Path]:
        given = Path(pattern.replace("\\", "/"))
        folder = self._folder / given.parent
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
        paths = [path for path in paths if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
        found = [path for path in paths if given.name in (path.name, path.stem)] or [
            path for path in paths if fnmatchcase(path.stem, given.name) or fnmatchcase(path.name, given.name)
        ]
        if not found:
            key = f"unknown.{owner}" if isinstance(owner, str) else f"labels.{self._pack.labels[owner]}.drawings"
            raise DataError(f"{self._pack.origin}: {key}: no drawing under {self._folder} matches {pattern!r}")
        return found


def _adjusted(pixels: np.ndarray, drawing: dict[str, Any]) -> np.ndarray:
    if "crop" in drawing:
        x0, y0, x1, y1 = (np.array(drawing["crop"]) * np.tile(pixels.shape[1::-1], 2)).astype(int)
        part = pixels[y0 : y1 + 1, x0 : x1 + 1]
        if part[..., 3].max() < 128:
            raise DataError(f"the crop of {drawing['file']} holds nothing of the sign")
        pixels = trimmed(part)
    if drawing.get("board"):
        pixels = np.pad(pixels, ((3, 3), (3, 3), (0, 0)))
        pixels = trimmed(np.minimum(pixels, pixels[..., 3:]) + (255 - pixels[..., 3:]))
    return np.ascontiguousarray(pixels[:, ::-1]) if drawing.get("mirror") else pixels


def _with_other_fields(drawings: list[Drawing]) -> list[Drawing]:
    """Poland and the Nordic countries paint a red rim's field yellow. A yellow sign may be fluorescent green."""
    variants = []
    for drawing in drawings:
        pixels = drawing.pixels.copy()
        blue, green, red = pixels[pixels[..., 3] > 250][:, :3].astype(int).T
        rim, field = (red > green + 70) & (red > blue + 60) & (green < 110), (red > 200) & (green > 160)
        if pixels[..., 3].mean() < 220 and 0.15 < rim.mean() < 0.6 and field.mean() > 0.2:
            variants.append(Drawing((pixels * (0.12, 0.8, 1, 1)).astype(np.uint8), drawing.label, drawing.weight / 6))
        elif (field & (blue < 110)).mean() > 0.45:
            yellow = (pixels[..., 1] > 1.5 * pixels[..., 0]) & (pixels[..., 1] > 0.6 * pixels[..., 2])
            pixels[yellow, 1:3] = pixels[yellow, 2:3] * (0.95, 0.76)
            variants.append(Drawing(pixels, drawing.label, drawing.weight / 6))
    return drawings + variants
