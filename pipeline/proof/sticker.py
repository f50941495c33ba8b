"""The sticker extractor: a grid of voters that each see a few pixels, so that a sticker sways only some."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from ..backends import Network
from ..encoding import POSITIONS, decode
from .resample import SIDE, taps
from .threats import Sticker

FULL_VOTE = 255
VOTE = np.rint(FULL_VOTE / (1 + np.exp(-decode(np.arange(256))))).astype(np.uint8)
_FLOAT_VOTE = VOTE.astype(np.float32)


class StickerExtractor:
    """Voters vote against feature values, and a value is kept unless its total passes its limit.

    Each voter sees `field` crop pixels a side, and they stand `stride` apart.
    """

    def __init__(self, network: Network, field: int, stride: int, limits: Sequence[int]) -> None:
        self._network, self._field, self._stride, self.limits = network, field, stride, np.array(limits, np.float32)

    def votes(self, crop: np.ndarray) -> np.ndarray:
        """Rows by columns by values. Whole numbers whose sums stay far below 2 ** 24, so float32 is exact."""
        levels = self._network(with_positions(crop)[None])[0]
        return cv2.LUT(levels.reshape(len(levels), -1), _FLOAT_VOTE).reshape(levels.shape)

    def swayed(self, votes: np.ndarray, shape: Sequence[int], extent: Sequence[float], sticker: Sticker) -> np.ndarray:
        """Rows by columns by values: a bound on how much of `votes` is within reach, with one sticker in that place.

        `shape` is the height and width of the pixels, and `extent` those of the box, which may overhang them.
        """
        rows, columns = (
            _reach(length, min(length, sticker.pixels(side)), self._field, self._stride)
            for length, side in zip(shape[:2], extent, strict=True)
        )
        count, _, values = votes.shape
        blocks = columns @ (rows @ votes.reshape(count, -1)).reshape(-1, count, values)
        if sticker.count == 1:
            return blocks
        # Each further sticker takes no more than the best block for that value.
        return blocks + (sticker.count - 1) * blocks.max((0, 1)).astype(np.float64)


def with_positions(crop: np.ndarray) -> np.ndarray:
    return cv2.merge([crop, POSITIONS])


@lru_cache(maxsize=1024)
def _reach(length: int, covered: int, field: int, stride: int) -> np.ndarray:
    """Along one axis, rows that mark the voters within reach of a sticker `covered` pixels long.

    Each voter has a row, for the last place that touches it. Those are enough: a sticker anywhere else, smaller or
    overhanging too, can slide on to the last place of the first voter that it touches, and loses none on the way.
    """
    touched = taps(length) > 0
    # The first and the last source pixel under each voter. Both only rise from one crop pixel to the next.
    first = touched[: SIDE - field + 1 : stride].argmax(1)
    last = length - 1 - touched[field - 1 :: stride, ::-1].argmax(1)
    places = np.minimum(last, length - covered)[:, None]
    return ((first < places + covered) & (places <= last) & (covered > 0)).astype(np.float32)
