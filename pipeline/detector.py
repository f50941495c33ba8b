"""Finding signs: a coarse pass over a reduced frame chooses where a fine pass looks."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from .backends import Network
from .encoding import CELL, CONTEXT, FINDER_GAIN, LARGEST, LEVELS, REFINER_GAIN, ZERO, decode, standardise
from .pictures import Box, whole_box
from .proof.resample import SIDE, TONE

#: The finder sees about this many pixels, so a frame's cost does not grow with its size.
_WORKING_PIXELS = 680 * 400
_MAX_SCALE = 0.6
#: Every likely proposal is refined, and doubtful ones too while there are fewer than `_FEW` in all.
_LIKELY, _DOUBTFUL, _FEW = ZERO - LEVELS, ZERO - 7 * LEVELS // 2, 12
MAX_PROPOSALS = 128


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
        squares = self._propose(frame)
        if not squares:
            return []
        windows = np.stack([_window(frame, *square) for square in squares])
        outputs = decode(self._refiner(windows)).reshape(-1, 5).tolist()
        height, width = frame.shape[:2]
        detections: list[Detection] = []
        for (logit, *offsets), (x, y, side) in sorted(zip(outputs, squares, strict=True), reverse=True):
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

    def _propose(self, frame: np.ndarray) -> list[list[float]]:
        """Centres and sides, in the frame's pixels."""
        height, width = frame.shape[:2]
        scale = min(_MAX_SCALE, math.sqrt(_WORKING_PIXELS / (width * height)))
        found: list[np.ndarray] = []
        view, scores = frame, []
        # Each view is a quarter of the last, until a sign that fills the frame is small enough to find.
        while not found or 4 * scale * min(width, height) > LARGEST:
            view = _reduce(view, *(CELL * max(1, round(side * scale / CELL)) for side in (width, height)))
            cells = self._finder(cv2.LUT(view, TONE)[None])[0]
            rows, columns = np.divmod(np.flatnonzero(cells[..., 0] >= _DOUBTFUL), cells.shape[1])
            chosen = cells[rows, columns]
            across, down = width / view.shape[1], height / view.shape[0]
            found.append(decode_cells(rows, columns, decode(chosen[:, 1:])) * (across, down, across))
            scores.append(chosen[:, 0])
            scale /= 4
        squares = np.concatenate(found)
        levels = np.concatenate(scores)
        likely = int(np.count_nonzero(levels >= _LIKELY))
        best = np.argsort(~levels, kind="stable")[: min(likely, 16 * MAX_PROPOSALS) + 4 * _FEW]
        squares, ranked = squares[best], levels[best].tolist()
        corners = np.hstack([squares[:, :2] - squares[:, 2:] / 2, squares[:, 2:], squares[:, 2:]])
        kept = np.array(cv2.dnn.NMSBoxes(corners.tolist(), ranked, 0, 0.4), int)
        return squares[kept[: min(MAX_PROPOSALS, max(_FEW, np.count_nonzero(kept < likely)))]].tolist()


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


def decode_cells(rows: np.ndarray, columns: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The centre and side that each of the finder's cells proposes."""
    x, y, size = offsets.T / FINDER_GAIN
    return CELL * np.array([columns + 0.5 + x, rows + 0.5 + y, 2 * 2**size]).T


def _reduce(view: np.ndarray, width: int, height: int) -> np.ndarray:
    # Bilinear halving is an exact mean, and much faster than INTER_AREA at other ratios.
    while view.shape[1] >= 3.5 * width and len(view) >= 2:
        view = cv2.resize(view, (view.shape[1] // 2, len(view) // 2))
    return cv2.resize(view, (width, height))


def _window(frame: np.ndarray, x: float, y: float, side: float) -> np.ndarray:
    step = side * CONTEXT / SIDE
    start = step * (SIDE - 1) / 2 + 0.5
    matrix, flags = (np.array([[step, 0, x - start], [0, step, y - start]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    window = cv2.warpAffine(frame, matrix, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return standardise(cv2.LUT(window, TONE))


def _same_sign(a: Box, b: Box) -> bool:
    """Whether half of the smaller box lies in the other."""
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return 2 * shared > min((a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1]))
