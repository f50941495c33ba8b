"""Each stage of each frame, timed against a budget."""

from __future__ import annotations

import math
from collections import Counter
from time import perf_counter

import numpy as np

STAGES = ("decode", "detect", "read", "track", "certify")
#: One frame at 30 a second.
DEFAULT_BUDGET_MS = 33.3
SHARES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}


def percentiles(samples: np.ndarray) -> dict[str, float]:
    # `higher` gives a time that was really measured, and never flatters.
    values = np.quantile(samples, list(SHARES.values()), method="higher") if len(samples) else np.zeros(len(SHARES))
    return {name: round(float(value), 3) for name, value in zip(SHARES, values, strict=True)}


class Times:
    """Milliseconds, counted by their value rounded up to three digits, so that hours of them take no more room."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self.count, self.total, self._most = 0, 0.0, 0

    def add(self, ms: float) -> None:
        micros = max(0, math.ceil(1000 * ms))
        step = 10 ** max(0, len(str(micros)) - 3)
        self._counts[-(-micros // step) * step] += 1
        self.count, self.total, self._most = self.count + 1, self.total + ms, max(self._most, micros)

    def ranked(self, rank: int) -> float:
        """The time that `rank` others come before."""
        for micros in sorted(self._counts):
            if (rank := rank - self._counts[micros]) < 0:
                return min(micros, self._most) / 1000
        return 0.0

    def percentiles(self) -> dict[str, float]:
        return {name: self.ranked(math.ceil(share * (self.count - 1))) for name, share in SHARES.items()}

    def over(self, ms: float) -> int:
        return sum(count for micros, count in self._counts.items() if min(micros, self._most) / 1000 > ms)


class Stopwatch:
    def __init__(self) -> None:
        self.stages = {stage: Times() for stage in STAGES}
        self.frames = Times()
        self._laps: list[float] = []
        self.restart()

    def restart(self, since: float | None = None) -> None:
        """Leave out the time that the consumer of the events has spent; or count from a frame's capture."""
        self._last = perf_counter() if since is None else since

    def lap(self) -> None:
        """End the next of `STAGES`."""
        now = perf_counter()
        self._laps.append(1000 * (now - self._last))
        self._last = now
        if len(self._laps) == len(STAGES):
            for times, lap in zip(self.stages.values(), self._laps, strict=True):
                times.add(lap)
            self.frames.add(sum(self._laps))
            self._laps.clear()
