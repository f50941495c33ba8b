"""Finding signs: a coarse pass over a reduced frame chooses where a fine pass looks."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..backends import Network
from ..encoding import CONTEXT, REFINER_GAIN, decode, standardise
from ..frames.pictures import Box, whole_box
from ..proof.resample import SIDE, TONE
from .finder import propose

#: The side from which a proposal's window is averaged, and how many of the best proposals are.
_LARGE, _CAREFUL = 64, 4
#: By a window's count of samples, their places from its centre in proposal sides.
_STEPS = {n: (np.arange(n, dtype=np.float32) - (n - 1) / 2) * (CONTEXT / n) for n in (SIDE, 2 * SIDE)}


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float


class Detector:
    def __init__(self, finder: Network, refiner: Network) -> None:
        self._finder, self._refiner = finder, refiner

    def __call__(self, frame: np.ndarray, threshold: float) -> list[Detection]:
        """Best first."""
        frame = np.ascontiguousarray(frame)
        squares = propose(self._finder, frame)
        if not len(squares):
            return []
        outputs = decode(self._refiner(_windows(frame, squares))).reshape(-1, 5).tolist()
        height, width = frame.shape[:2]
        detections: list[Detection] = []
        for (logit, *offsets), (x, y, side) in sorted(zip(outputs, squares.tolist(), strict=True), reverse=True):
            score = 1 / (1 + math.exp(-logit))
            if score < threshold:
                break
            left, top, right, bottom = (side * offset / REFINER_GAIN for offset in offsets)
            x0, y0 = max(0, round(x - side / 2 + left)), max(0, round(y - side / 2 + top))
            x1, y1 = min(width, round(x + side / 2 + right)), min(height, round(y + side / 2 + bottom))
            box = (x0, y0, x1, y1)
            if x0 < x1 and y0 < y1 and not any(_same_sign(box, other.box) for other in detections):
                detections.append(Detection(box, score))
        return detections


def foreign_detections(given: Iterable[Any], frame: np.ndarray, threshold: float) -> list[Detection]:
    """From a user's detector: `Detection`s, or rows of four box edges and perhaps a score."""
    detections = []
    for item in given:
        row = [*item.box, item.score] if isinstance(item, Detection) else list(item)
        (x0, y0, x1, y1), score = whole_box(row[:4]), float(row[4]) if len(row) > 4 else 1.0
        box = (max(x0, 0), max(y0, 0), min(x1, frame.shape[1]), min(y1, len(frame)))
        if score >= threshold and box[0] < box[2] and box[1] < box[3]:
            detections.append(Detection(box, score))
    return detections


def _windows(frame: np.ndarray, squares: np.ndarray) -> np.ndarray:
    windows = _sampled(frame, squares, SIDE)
    # Samples far apart would turn a large sign's lettering into speckle, so the best few are means of nearer ones.
    for index in np.flatnonzero(squares[:_CAREFUL, 2] > _LARGE):
        windows[index] = cv2.resize(_sampled(frame, squares[index : index + 1], 2 * SIDE)[0], (SIDE, SIDE))
    rows = cv2.LUT(windows.reshape(len(windows), -1), TONE)
    for row in rows[:, None]:
        standardise(row, row)
    return rows.reshape(windows.shape)


def _sampled(frame: np.ndarray, squares: np.ndarray, count: int) -> np.ndarray:
    """All in one call, stacked: a call costs more than a window's pixels."""
    x, y, side = squares.T.astype(np.float32)[..., None]
    steps = side * _STEPS[count] - 0.5
    maps = (x + steps).repeat(count, 0), (y + steps).reshape(-1, 1).repeat(count, 1)
    return cv2.remap(frame, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(-1, count, count, 3)


def _same_sign(a: Box, b: Box) -> bool:
    """Whether half of the smaller box lies in the other."""
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return 2 * shared > min((a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1]))
