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


class StickerExtractor:
    """Voters vote against feature values, and a value is kept unless its total passes its limit.

    Each voter sees `field` crop pixels a side, and they stand `stride` apart.
    """

    def __init__(self, network: Network, field: int, stride: int, limits: Sequence[int]) -> None:
        self._network, self._field, self._stride, self.limits = network, field, stride, np.array(limits)

    def votes(self, crop: np.ndarray) -> np.ndarray:
        """Rows by columns by values. Whole numbers whose sums stay far below 2 ** 24, so float32 is exact."""
        levels = self._network(with_positions(crop)[None])[0]
        return cv2.LUT(levels.reshape(len(levels), -1), VOTE).reshape(levels.shape).astype(np.float32)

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
    """Along one axis, a row for each place of a sticker `covered` pixels long, marking the voters it reaches.

    A place that reaches only some of another's voters is left out, as are overhanging and smaller stickers.
    """
    starts = np.arange(0, SIDE - field + 1, stride)[:, None]
    sees = (starts <= np.arange(SIDE)) & (np.arange(SIDE) < starts + field)
    seen = np.pad((sees @ (taps(length) > 0)).cumsum(1), ((0, 0), (1, 0)))
    reached = seen[:, covered:] > seen[:, : length + 1 - covered]
    changed = np.r_[True, (reached[:, 1:] != reached[:, :-1]).any(0)]
    places = np.unique(reached.T[changed], axis=0)
    within = (places[:, None] <= places).all(2)
    return places[within.sum(1) == 1].astype(np.float32)
