"""The detector's coarse pass: squares that may hold a sign, from a pyramid of reduced views of the frame."""

from __future__ import annotations

import math
from functools import lru_cache

import cv2
import numpy as np

from ..backends import Network
from ..encoding import CELL, FINDER_GAIN, LARGEST, LEVELS, ZERO, decode
from ..frames.pictures import OPENCV_VERSION
from ..proof.resample import TONE

#: The finder sees about this many pixels, so a frame's cost does not grow with its size.
_WORKING_PIXELS = 680 * 400
_MAX_SCALE = 0.6
#: Every likely proposal is refined, and doubtful ones too while there are fewer than `_FEW` in all.
_LIKELY, _DOUBTFUL, _FEW = ZERO - LEVELS, ZERO - 7 * LEVELS // 2, 12
MAX_PROPOSALS = 128

#: The tone curve for two bytes at once, which halves the lookups. OpenCV takes such a table from 4.13.
_TONE_OF_PAIRS = (256 * TONE.astype(np.uint16)[:, None] + TONE).ravel()
_TAKES_PAIRS = OPENCV_VERSION >= (4, 13)

Size = tuple[int, int]


def propose(finder: Network, frame: np.ndarray) -> np.ndarray:
    """Centres and sides in the frame's pixels, likeliest first."""
    sizes, anchors = _pyramid(frame.shape[1], len(frame))
    view = _toned(_reduce(frame, *sizes[0]))
    maps = [finder(view[None]).reshape(-1, 4)]
    for size in sizes[1:]:
        view = _reduce(view, *size)
        maps.append(finder(view[None]).reshape(-1, 4))
    cells = np.concatenate(maps)
    chosen = np.flatnonzero(cells[:, 0] >= _DOUBTFUL)
    levels = cells[chosen, 0]
    likely = int(np.count_nonzero(levels >= _LIKELY))
    best = chosen[np.argsort(~levels, kind="stable")[: min(likely, 16 * MAX_PROPOSALS) + 4 * _FEW]]
    squares = squares_at(anchors[best], decode(cells[best, 1:]))
    corners = [(x - side / 2, y - side / 2, side, side) for x, y, side in squares.tolist()]
    kept = np.array(cv2.dnn.NMSBoxes(corners, range(len(best), 0, -1), 0, 0.4), int)
    return squares[kept[: min(MAX_PROPOSALS, max(_FEW, np.count_nonzero(kept < likely)))]]


def anchors_of(view: Size, frame: Size) -> np.ndarray:
    """Each cell's centre, width and height in the frame's pixels, in the order of the finder's outputs."""
    rows, columns = np.indices((view[1] // CELL, view[0] // CELL)).reshape(2, -1) + 0.5
    across, down = CELL * np.divide(frame, view)
    return np.stack(np.broadcast_arrays(columns * across, rows * down, across, down), 1)


def squares_at(anchors: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The centre and side that each cell proposes."""
    squares = offsets / FINDER_GAIN
    squares[:, :2] = anchors[:, :2] + anchors[:, 2:] * squares[:, :2]
    squares[:, 2] = anchors[:, 2] * np.exp2(1 + squares[:, 2])
    return squares


@lru_cache(maxsize=16)
def _pyramid(width: int, height: int) -> tuple[list[Size], np.ndarray]:
    scale = min(_MAX_SCALE, math.sqrt(_WORKING_PIXELS / (width * height)))
    # Halving is a true mean, and takes less than half the time of any other ratio.
    halved = 2.0 ** round(math.log2(scale))
    scales = [halved if 0.9 < halved / scale <= 1 else scale]
    # Each view is a third of the last, until a sign that fills the frame is small enough to find.
    while round(scales[-1] * min(width, height)) > LARGEST:
        scales.append(scales[-1] / 3)
    sizes = [(whole_cells(width * scale), whole_cells(height * scale)) for scale in scales]
    return sizes, np.concatenate([anchors_of(size, (width, height)) for size in sizes])


def whole_cells(length: float) -> int:
    return CELL * max(1, round(length / CELL))


def _reduce(view: np.ndarray, width: int, height: int) -> np.ndarray:
    # Bilinear samples too far apart would miss fine detail, and INTER_AREA is slow.
    while view.shape[1] >= 2.8 * width and len(view) >= 2:
        view = cv2.resize(view, (view.shape[1] // 2, len(view) // 2))
    return cv2.resize(view, (width, height))


def _toned(view: np.ndarray) -> np.ndarray:
    """In place."""
    table = _TONE_OF_PAIRS if _TAKES_PAIRS else TONE
    values = view.reshape(len(view), -1).view(table.dtype)
    cv2.LUT(values, table, values)
    return view
