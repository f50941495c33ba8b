"""Reading pictures, and checking the pictures and boxes that callers pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError, SourceError

Box = tuple[int, int, int, int]

OPENCV_VERSION = tuple(map(int, cv2.__version__.split(".")[:2]))
PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".webp", ".tif", ".tiff"})
TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def read_picture(path: Path) -> np.ndarray:
    """BGR, upright by its EXIF tag."""
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as fault:
        raise SourceError(f"{path}: {fault.strerror}") from None
    if not data.size:
        raise SourceError(f"{path}: the file is empty")
    try:
        picture = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error:
        raise SourceError(f"{path}: the picture is past the limit on size") from None
    if picture is None:
        raise SourceError(f"{path}: not a picture, or a damaged one")
    return picture


def turned(picture: np.ndarray, degrees: int) -> np.ndarray:
    """Clockwise. Any angle but those of `TURNS` is ignored."""
    return cv2.rotate(picture, TURNS[degrees]) if degrees in TURNS else picture


def checked(picture: np.ndarray) -> np.ndarray:
    if not isinstance(picture, np.ndarray):
        raise InputError(f"a picture must be a numpy array, not {type(picture).__name__}")
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
        found = f"{picture.dtype} of shape {picture.shape}"
        raise InputError(f"a picture must be BGR uint8 of shape (height, width, 3), not {found}")
    return picture


def whole_box(box: Sequence[float]) -> Box:
    try:
        x0, y0, x1, y1 = (math.floor(float(edge) + 0.5) for edge in box)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"a box must be four finite numbers (x0, y0, x1, y1), not {box!r}") from None
    return x0, y0, x1, y1


def cut(picture: np.ndarray, box: Sequence[float] | None) -> np.ndarray:
    """The pixels of the box that lie in the picture. Readings and certificates depend on these alone."""
    checked(picture)
    if box is None:
        return picture
    x0, y0, x1, y1 = (max(edge, 0) for edge in whole_box(box))
    pixels = picture[y0:y1, x0:x1]
    if not pixels.size:
        height, width = picture.shape[:2]
        raise InputError(f"box {whole_box(box)} holds no pixel of the {width}x{height} picture")
    return pixels


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each of the first boxes with each of the second."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared)


def extent(picture: np.ndarray, box: Sequence[float] | None) -> tuple[float, float]:
    """The box's height and width, counting any overhang, and the larger of its sizes as given and as rounded."""
    if box is None:
        return picture.shape[0], picture.shape[1]
    (x0, y0, x1, y1), (left, top, right, bottom) = whole_box(box), map(float, box)
    return max(y1 - y0, bottom - top), max(x1 - x0, right - left)
