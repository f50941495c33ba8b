"""Each stage of each frame, timed against a budget."""

from __future__ import annotations

from array import array
from time import perf_counter

import numpy as np

STAGES = ("decode", "detect", "read", "track", "certify")
#: One frame at 30 a second.
DEFAULT_BUDGET_MS = 33.3


def percentiles(samples: np.ndarray) -> dict[str, float]:
    # `higher` gives a time that was really measured, and never flatters.
    values = np.percentile(samples, [50, 90, 99, 100], method="higher") if len(samples) else np.zeros(4)
    return {name: round(float(value), 3) for name, value in zip(("p50", "p90", "p99", "max"), values, strict=True)}


class Stopwatch:
    def __init__(self) -> None:
        self._laps = array("f")
        self.restart()

    def restart(self) -> None:
        """Leave out the time since the last lap, which the consumer of the events has spent."""
        self._last = perf_counter()

    def lap(self) -> None:
        """End the next of `STAGES`."""
        now = perf_counter()
        self._laps.append(1000 * (now - self._last))
        self._last = now

    def table(self) -> np.ndarray:
        """Finished frames by stages, in milliseconds."""
        return np.array(self._laps[: len(self._laps) - len(self._laps) % len(STAGES)]).reshape(-1, len(STAGES))
