"""How each network's input is made and its output is read. Training uses the same definitions."""

from __future__ import annotations

import cv2
import numpy as np

from .proof.resample import SIDE

#: An output of `ZERO + LEVELS * x` stands for x.
ZERO, LEVELS = 128, 16
_VALUES = (np.arange(256) - ZERO) / LEVELS
#: The levels that one standard deviation spans after `standardise`, and the least deviation it divides by.
SPREAD, FLAT = 44, 3

#: The finder's cell, and the least and largest sign that it knows, in pixels of the picture it is given.
CELL, SMALLEST, LARGEST = 8, 7, 44
#: The refiner's window is this many times its proposal's side.
CONTEXT = 1.5
#: Box offsets are multiplied by these to fill the output's range.
FINDER_GAIN, REFINER_GAIN = 4, 16


def _position_planes() -> np.ndarray:
    y, x = np.mgrid[:SIDE, :SIDE]
    radius = ((2 * x - 31) ** 2 + (2 * y - 31) ** 2) // 8
    return np.dstack([8 * x, 8 * y, radius, 40 * abs(x % 12 - 6), 40 * abs(y % 12 - 6)]).astype(np.uint8)


#: Constant channels that tell each of the sticker extractor's voters where on the sign it sits.
POSITIONS = _position_planes()


def decode(levels: np.ndarray) -> np.ndarray:
    return _VALUES.take(levels)


def standardise(crop: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Even out exposure and contrast over the whole crop. For V and the refiner only: no proof covers it."""
    mean, deviation = cv2.meanStdDev(crop.reshape(len(crop), -1))
    gain = SPREAD / (deviation.item() + FLAT)
    return cv2.addWeighted(crop, gain, crop, 0, ZERO - gain * mean.item(), out)
