"""The two kinds of unit: the ReLU of a real network, and the staircase of an integer one. Both are monotone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

TOP = 255


class Slopes(NamedTuple):
    """For the lines below and above each unit: a first guess, and the range worth trying."""

    below: np.ndarray
    above: np.ndarray
    least: np.ndarray
    most: np.ndarray


class Relu:
    def __call__(self, sums: np.ndarray) -> np.ndarray:
        return np.maximum(sums, 0)

    def only(self, units: np.ndarray) -> Relu:
        return self

    def bent(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The units that no one line describes over their range."""
        return (low < 0) & (high > 0)

    def corners(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Sums, along a new first axis, at which every vertex of the convex hull of each unit's graph lies."""
        return np.stack([low, np.clip(0, low, high), high])

    def slopes(self, low: np.ndarray, high: np.ndarray) -> Slopes:
        chord = np.divide(high, high - low, out=1.0 * (high > 0), where=self.bent(low, high))
        return Slopes(np.rint(chord), chord, np.floor(chord), np.ceil(chord))

    def halves(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the lower half of a bent unit's range ends, and where the upper half starts."""
        return np.zeros_like(low), np.zeros_like(low)


@dataclass(frozen=True)
class Staircase:
    """From whole sums to `clip(round(sum / divisor), 0, 255)`, halves upward, and then through a rising table."""

    divisors: np.ndarray
    table: np.ndarray | None = None

    def level(self, sums: np.ndarray) -> np.ndarray:
        # Exact: a quotient of such small whole numbers is never rounded up to a whole one.
        return np.floor((sums + self.divisors // 2) / self.divisors).clip(0, TOP)

    def start(self, level: np.ndarray) -> np.ndarray:
        """The least sum that rounds to this level."""
        return level * self.divisors - self.divisors // 2

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        return self.level(sums) if self.table is None else self.table[self.level(sums).astype(np.intp)]

    def only(self, units: np.ndarray) -> Staircase:
        return replace(self, divisors=self.divisors[units])

    def bent(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return self.level(low) < self.level(high)

    def corners(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        first, last = self.level(low), self.level(high)
        # Without a table the steps are even, so those between the first and the last add no vertex.
        steps = range(int((last - first).max(initial=0)))
        levels = [first + 1, last] if self.table is None else [first + 1 + step for step in steps]
        return np.stack([low, high, *(self.start(level) - end for level in levels for end in (0, 1))]).clip(low, high)

    def slopes(self, low: np.ndarray, high: np.ndarray) -> Slopes:
        rise, steps = self(high) - self(low), np.maximum(self.level(high) - self.level(low), 1)
        tried = np.stack([0 * rise, rise / np.maximum(high - low, 1), rise / steps / self.divisors])
        corners = self.corners(low, high)
        # Of those, the lines that lie closest at the middle of the range.
        middles = self(corners) - tried[:, None] * (corners - (low + high) / 2)
        below, above = np.choose(middles.min(1).argmax(0), tried), np.choose(middles.max(1).argmin(0), tried)
        return Slopes(below, above, tried[0], tried.max(0))

    def halves(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, last = self.level(low), self.level(high)
        # A clipped stretch goes first.
        clipped = [low < -self.divisors, high > (TOP + 1) * self.divisors]
        start = self.start(np.select(clipped, [first + 1, last], (first + last + 1) // 2))
        return start - 1, start


Activation = Relu | Staircase
