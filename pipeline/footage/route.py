"""The vehicle's position and heading at any moment of a GPS track."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from datetime import datetime, timezone

import numpy as np

from ..records import Position
from .gps import Fix, is_placed

METRES_A_DEGREE = 111_195
#: A position is interpolated over a gap of at most this long, and carried on past a fix for at most this long.
LONGEST_GAP_S, REACH_S = 20.0, 1.5
#: A heading needs this much movement, to be more than the receiver's drift.
_LEAST_MOVE_M = 2.0
#: Earlier times come from clocks that were never set.
YEAR_2005 = 1_104_537_600


@dataclass(frozen=True)
class Route:
    #: A file's name, or `embedded`.
    origin: str
    #: Rows of time, latitude, longitude and heading. Longitudes run on past 180, so that they can be interpolated.
    rows: np.ndarray
    #: The track's time at the video's first frame.
    start: float

    def at(self, elapsed: float) -> Position | None:
        time, times = self.start + elapsed, self.rows[:, 0]
        after = int(np.searchsorted(times, time))
        legs = [self.rows[i : i + 2] for i in (after - 1, after - 2, after) if 0 <= i < len(times) - 1]
        alone = [self.rows[[i, i]] for i in (after - 1, after) if 0 <= i < len(times)]
        for (t0, north, east, heading), (t1, next_north, next_east, _) in legs + alone:
            if t1 - t0 <= LONGEST_GAP_S and t0 - REACH_S <= time <= t1 + REACH_S:
                share = (time - t0) / (t1 - t0) if t1 > t0 else 0
                return Position(
                    round(float(np.clip(north + share * (next_north - north), -90, 90)), 7),
                    round(float(east + share * (next_east - east) + 180) % 360 - 180, 7),
                    None if math.isnan(heading) else round(float(heading), 1) % 360,
                    utc(time) if time > YEAR_2005 else None,
                )
        return None

    def during(self, seconds: float) -> Route:
        """Only the fixes that a video of this length needs."""
        first, last = np.searchsorted(self.rows[:, 0], [self.start, self.start + seconds])
        return replace(self, rows=self.rows[max(0, first - 2) : last + 2].copy())

    def covers(self, seconds: float) -> bool:
        times = self.rows[:, 0] - self.start
        return bool(np.any((times >= 0) & (times <= seconds))) or (self.at(0) is not None and times[-1] > 0)


def rows_of(fixes: list[Fix]) -> np.ndarray:
    table = np.array([fix[:3] for fix in fixes if is_placed(fix)])
    times, north, east = table[np.unique(table[:, 0], return_index=True)[1]].T
    east = np.unwrap(east, period=360)
    headings, anchor = np.full(len(times), np.nan), 0
    ys, xs, clock = north.tolist(), east.tolist(), times.tolist()
    for index in range(1, len(times)):
        dy, dx = ys[index] - ys[anchor], (xs[index] - xs[anchor]) * math.cos(math.radians(ys[index]))
        if clock[index] - clock[index - 1] > LONGEST_GAP_S:
            anchor = index
        elif math.hypot(dx, dy) * METRES_A_DEGREE >= _LEAST_MOVE_M:
            since = anchor if math.isnan(headings[anchor]) else index - 1
            headings[since : index + 1], anchor = math.degrees(math.atan2(dx, dy)) % 360, index
        else:
            # A standing vehicle keeps the heading that it stopped with.
            headings[index] = headings[index - 1]
    return np.c_[times, north, east, headings]


def utc(time: float) -> str:
    moment = datetime.fromtimestamp(min(max(time, 0), 2.5e11), timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
