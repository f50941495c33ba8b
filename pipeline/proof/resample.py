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
    height, width, _ = pixels.shape
    # Every partial sum is a whole number below 2 ** 24, so float32 is exact in any order of addition. Each
    # product is a stack of small ones, which BLAS does not spread over threads.
    narrowed = taps(width) @ pixels.astype(np.float32)
    sums = (taps(height) @ narrowed.transpose(1, 0, 2)).transpose(1, 0, 2)
    return ((sums.astype(np.int32, order="C") + _UNIT**2 // 2) >> 16).astype(np.uint8)
