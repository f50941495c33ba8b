"""From the pixels of a box to the extractors' crop, in exact integer arithmetic.

The proofs need two facts, and both can be read off `taps`: no weight is negative, so the crop is monotone in
every source pixel; and a zero weight means that the source pixel cannot reach that crop pixel.
"""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

SIDE = 32
_UNIT = 256

TONE_OFFSET = 12
#: A monotone, near-logarithmic tone curve. It turns a change of exposure into a shift, which filters ignore.
TONE = np.rint(255 * np.log1p(np.arange(256) / TONE_OFFSET) / np.log1p(255 / TONE_OFFSET)).astype(np.uint8)


@lru_cache(maxsize=256)
def taps(length: int) -> np.ndarray:
    """Whole weights, `SIDE` by `length`, each row summing to 256: bilinear going up, an area mean going down."""
    # Positions are in units of 1 / (2 * SIDE) source pixels, which keeps every step whole.
    half = max(length, SIDE)
    centres = (2 * np.arange(SIDE)[:, None] + 1) * length
    edges = 2 * SIDE * np.arange(length + 1)
    covered = np.clip(edges - (centres - half), 0, 2 * half)
    covered[:, 0], covered[:, -1] = 0, 2 * half
    return np.diff((covered * _UNIT + half) // (2 * half)).astype(np.float32)


def resample(pixels: np.ndarray) -> np.ndarray:
    return cv2.LUT(resized(pixels), TONE)


def resized(pixels: np.ndarray) -> np.ndarray:
    """Height by width by channels to `SIDE` by `SIDE` by channels. Pixels of that size come back unchanged."""
    height, width, channels = pixels.shape
    # A large crop is done in bands, since BLAS would spread a large product over threads.
    bands = min(16, 1 << (height * width >> 13).bit_length())
    # Every partial sum is a whole number below 2 ** 24, so float32 is exact in any order of addition.
    planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    sums = taps(height).reshape(bands, 1, -1, height) @ planes @ taps(width).T
    rounded = (sums + _UNIT**2 // 2) / _UNIT**2
    return rounded.transpose(0, 2, 3, 1).astype(np.uint8, order="C").reshape(SIDE, SIDE, channels)
