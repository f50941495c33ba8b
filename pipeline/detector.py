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
#: The side from which a proposal's window is averaged, and how many of the best proposals are.
_LARGE, _CAREFUL = 64, 4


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

    def _propose(self, frame: np.ndarray) -> np.ndarray:
        """Centres and sides, in the frame's pixels."""
        height, width = frame.shape[:2]
        scale = min(_MAX_SCALE, math.sqrt(_WORKING_PIXELS / (width * height)))
        view = _reduce(frame, *_whole_cells(width, height, scale))
        cv2.LUT(view, TONE, view)
        found, scores = [], []
        while True:
            cells = self._finder(view[None])[0]
            chosen = np.flatnonzero(cells[..., 0] >= _DOUBTFUL)
            if len(chosen):
                outputs, across, down = cells.reshape(-1, 4)[chosen], width / view.shape[1], height / len(view)
                squares = decode_cells(*np.divmod(chosen, cells.shape[1]), decode(outputs[:, 1:]))
                found.append(squares * (across, down, across))
                scores.append(outputs[:, 0])
            # Each view is a third of the last, until a sign that fills the frame is small enough to find.
            if scale * min(width, height) <= LARGEST:
                break
            scale /= 3
            view = _reduce(view, *_whole_cells(width, height, scale))
        return _distinct(np.concatenate(found), np.concatenate(scores)) if found else np.empty((0, 3))


def _distinct(squares: np.ndarray, levels: np.ndarray) -> np.ndarray:
    likely = int(np.count_nonzero(levels >= _LIKELY))
    best = np.argsort(~levels, kind="stable")[: min(likely, 16 * MAX_PROPOSALS) + 4 * _FEW]
    corners = [(x - side / 2, y - side / 2, side, side) for x, y, side in squares[best].tolist()]
    kept = np.array(cv2.dnn.NMSBoxes(corners, levels[best].tolist(), 0, 0.4), int)
    return squares[best[kept[: min(MAX_PROPOSALS, max(_FEW, np.count_nonzero(kept < likely)))]]]


def _whole_cells(width: int, height: int, scale: float) -> tuple[int, int]:
    return CELL * max(1, round(width * scale / CELL)), CELL * max(1, round(height * scale / CELL))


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
    while view.shape[1] >= 2.8 * width and len(view) >= 2:
        view = cv2.resize(view, (view.shape[1] // 2, len(view) // 2))
    return cv2.resize(view, (width, height))


def _windows(frame: np.ndarray, squares: np.ndarray) -> np.ndarray:
    windows = _sampled(frame, squares, SIDE)
    # Samples far apart would turn a large sign's lettering into speckle, so the best few are means of nearer ones.
    for index in np.flatnonzero(squares[:_CAREFUL, 2] > _LARGE):
        windows[index] = cv2.resize(_sampled(frame, squares[index : index + 1], 2 * SIDE)[0], (SIDE, SIDE))
    return np.array([standardise(cv2.LUT(window, TONE)) for window in windows])


def _sampled(frame: np.ndarray, squares: np.ndarray, count: int) -> np.ndarray:
    """All in one call, stacked: a call costs more than a window's pixels."""
    x, y, side = squares.T.astype(np.float32)[..., None]
    steps = side * ((np.arange(count, dtype=np.float32) - (count - 1) / 2) * (CONTEXT / count)) - 0.5
    maps = (x + steps).repeat(count, 0), (y + steps).reshape(-1, 1).repeat(count, 1)
    return cv2.remap(frame, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(-1, count, count, 3)


def _same_sign(a: Box, b: Box) -> bool:
    """Whether half of the smaller box lies in the other."""
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return 2 * shared > min((a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1]))
