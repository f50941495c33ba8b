"""Where a passing sign should be next, and so which sighting continues which track."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..frames.pictures import Box
from ..frames.sources import Frame
from ..pack import UNDECIDED
from ..reading.decision import Reading
from .votes import STEADY, Vote, counted

#: How long a sign may go unseen, behind a wiper or a lorry, and still be the same one.
PATIENCE_S = 1.0
#: A far sign, under this many pixels or this share of the frame, is found only now and then, and is often misread.
_FAR_PIXELS, _FAR_SHARE, _FAR_PATIENCE_S = 24, 1 / 53, 3.0
#: Speed is measured over this long, which averages out the jitter of the boxes.
HISTORY_S = 0.35


class Point(NamedTuple):
    """A sighting on a track's path."""

    time: float
    x: float
    y: float
    side: float
    label: str
    overruled: bool
    far: bool

    @property
    def patience(self) -> float:
        return _FAR_PATIENCE_S if self.far else PATIENCE_S


def point_of(frame: Frame, box: Box, reading: Reading) -> Point:
    x0, y0, x1, y1 = box
    side = max(x1 - x0, y1 - y0)
    far = side < max(_FAR_PIXELS, _FAR_SHARE * max(frame.picture.shape))
    return Point(frame.time, (x0 + x1) / 2, (y0 + y1) / 2, side, reading.label, bool(reading.overruled), far)


def distance(path: Sequence[Point], votes: Collection[Vote], point: Point, period: float) -> float:
    """From where a track should be now, as a share of how far it could be. Above 1 is another sign."""
    t1, x1, y1, side1, last_label, _, far = path[-1]
    t0, x0, y0, side0, *_ = next((p for p in reversed(path) if t1 - p.time >= HISTORY_S), path[0])
    time, x, y, side, label, *_ = point
    gap, ahead = time - t1, (time - t1) / (t1 - t0) if t1 > t0 else 0
    # At a steady speed, a sign's inverse size and its position over its size both change linearly.
    shrink = min(max(1 + ahead * (1 - side1 / side0), 0.6), 1.3)
    dx, dy = ((end - start) * ahead * side1 / side0 / shrink for start, end in ((x0, x1), (y0, y1)))
    same = label == last_label or UNDECIDED in (label, last_label) or counted(votes, label) >= STEADY
    # A sign passes at some 20 of its own widths a second; less is left unexplained once its speed is known.
    slack = side1 * (0.6 + min(gap, 2 * period) * (6 if ahead else 22) + gap) + 0.6 * math.hypot(dx, dy)
    growth = abs(math.log(side * shrink / side1)) / (0.4 + min(gap, 0.4))
    miss = min(math.hypot(x - x1 - dx, y - y1 - dy), math.hypot(x - x1, y - y1) + 0.3 * side1) / slack
    # A sign that reads differently must be just where it was expected, and unless it is far, seen a moment ago.
    return math.hypot(miss, growth) + (0 if same else 0.35 + (0.3 if far else 2) * max(0, gap - 2 * period))


def paired(distances: list[tuple[float, int, int]]) -> dict[int, int]:
    """The earlier thing that each later one continues, nearest first, from their distances and numbers."""
    owners: dict[int, int] = {}
    for apart, earlier, later in sorted(distances):
        if apart <= 1 and later not in owners and earlier not in owners.values():
            owners[later] = earlier
    return owners
