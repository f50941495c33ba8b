"""A pack's drawings as BGRA pictures cropped to the sign, with the variants that can be derived from them."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import cv2
import numpy as np

from signproof.pipeline.errors import DataError
from signproof.pipeline.pack import Pack

from .datasets import stable_hash
from .numerals import typeset_numbers

_SIDE = 128
_YELLOW = np.array([0.12, 0.8, 1.0, 1.0])


@dataclass(frozen=True)
class Drawing:
    pixels: np.ndarray
    label: int  # one past the pack's last for `unknown`
    #: How often to draw it, against 1 for a drawing as given.
    weight: float = 1.0


def known_drawings(folder: Path, pack: Pack) -> list[Drawing]:
    files = _files(folder)
    given = [
        Drawing(read_drawing(files[name]), index)
        for index, entry in enumerate(pack.entries.values())
        for name in _matching(files, entry.get("drawings", []), folder)
    ]
    numbers = {index: entry["number"] for index, entry in enumerate(pack.entries.values()) if "number" in entry}
    hosts = [(drawing.pixels, numbers[drawing.label]) for drawing in given if drawing.label in numbers]
    for index, number in numbers.items():
        given += [Drawing(pixels, index, 0.5) for pixels in typeset_numbers(hosts, number)]
    return _with_yellow_fields(given)


def unknown_drawings(folder: Path, pack: Pack, split: str) -> list[Drawing]:
    """Signs outside the pack. A tenth each of the designs are held out as `validation` and as `test`."""
    files = _files(folder)
    taken = [pattern for entry in pack.entries.values() for pattern in entry.get("drawings", [])]
    taken += pack.unknown.get("exclude", [])
    drawings = []
    for name in _matching(files, pack.unknown.get("drawings", []), folder):
        # `--g2` and the like mark national versions of one design, which belong in one split.
        share = {0: "test", 1: "validation"}.get(stable_hash(name.rsplit("--g", 1)[0]) % 10, "train")
        if share == split and not any(fnmatchcase(name, pattern) for pattern in taken):
            drawings.append(Drawing(read_drawing(files[name]), len(pack.labels)))
    return _with_yellow_fields(drawings) if split == "train" else drawings


def read_drawing(path: Path) -> np.ndarray:
    data = path.read_bytes()
    if path.suffix.lower() == ".svg":
        import resvg_py

        try:
            data = bytes(resvg_py.svg_to_bytes(svg_path=str(path), width=_SIDE))
        except ValueError as fault:
            raise DataError(f"{path}: {fault}") from None
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if data else None
    if pixels is None or pixels.dtype != np.uint8 or pixels.shape[2:] != (4,) or pixels[..., 3].max() < 128:
        raise DataError(f"{path}: a drawing must be an SVG, or an 8-bit PNG that is transparent around the sign")
    x, y, width, height = cv2.boundingRect((pixels[..., 3] >= 128).astype(np.uint8))
    # Premultiplied, so that the colour of transparent pixels does not bleed into the rim.
    pixels = cv2.cvtColor(pixels[y : y + height, x : x + width], cv2.COLOR_RGBA2mRGBA)
    size = [max(1, round(side * _SIDE / max(width, height))) for side in (width, height)]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def has_red_rim(pixels: np.ndarray) -> bool:
    """Whether this is a light field in a red rim, and not a rectangle, as European warnings and bans are."""
    blue, green, red = pixels[pixels[..., 3] > 250][:, :3].astype(int).T
    rim, field = (red > green + 70) & (red > blue + 60) & (green < 110), (red > 200) & (green > 160)
    return bool(pixels[..., 3].mean() < 220 and 0.15 < rim.mean() < 0.6 and field.mean() > 0.2)


def _with_yellow_fields(drawings: list[Drawing]) -> list[Drawing]:
    # Poland and the Nordic countries paint the field yellow.
    rimmed = [drawing for drawing in drawings if has_red_rim(drawing.pixels)]
    return drawings + [Drawing((d.pixels * _YELLOW).astype(np.uint8), d.label, d.weight / 6) for d in rimmed]


def _files(folder: Path) -> dict[str, Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".png", ".svg"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def _matching(files: dict[str, Path], patterns: list[str], folder: Path) -> list[str]:
    names = []
    for pattern in patterns:
        found = [name for name in files if fnmatchcase(name, pattern)]
        if not found:
            raise DataError(f"{folder}: no PNG or SVG drawing matches the pack's {pattern!r}")
        names += found
    return names
