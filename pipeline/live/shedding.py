"""Giving up work, in a fixed order, when frames are late or the board is hot. Certificates are never given up."""

from __future__ import annotations

from collections.abc import Callable

from .heat import temperature

ORDER = ("preview", "proven-noise", "crowd", "detail", "rate")
#: Under `crowd`, this many of a frame's largest signs are read. Under `detail`, the detector sees this many pixels.
FEW_SIGNS, FEW_PIXELS = 6, 850 * 480
#: A Pi slows itself from 80 degrees.
DEFAULT_HOT_C, _COOLER_C = 78.0, 5.0
#: Lateness is judged over this long and this many frames. Heat takes longer to answer a change.
_WINDOW_S, _WINDOW_FRAMES, _HEAT_S = 0.5, 5, 10.0
#: Work is taken up again after this long without trouble, which doubles each time that proves too soon.
_CALM_S, _LONGEST_CALM_S = 5.0, 80.0


class Governor:
    def __init__(self, budget_ms: float, hot_c: float, thermometer: Callable[[], float | None] = temperature) -> None:
        self._budget_ms, self._hot_c, self._thermometer = budget_ms, hot_c, thermometer
        self.shed: tuple[str, ...] = ()
        self.temperature: float | None = None
        self._opened, self._frames, self._late = 0.0, 0, 0
        self._troubled, self._calm_s = 0.0, _CALM_S
        self._raised = self._lowered = -float("inf")

    def update(self, time: float, latency_ms: float, work_ms: float) -> str | None:
        """The cause, if `shed` has changed."""
        self._frames += 1
        # Shedding cannot help a frame that was late before the work began.
        self._late += latency_ms > self._budget_ms and work_ms > self._budget_ms / 2
        if time - self._opened < _WINDOW_S or self._frames < _WINDOW_FRAMES:
            return None
        late, level = self._late / self._frames, len(self.shed)
        self._opened, self._frames, self._late = time, 0, 0
        self.temperature = self._thermometer()
        excess = -float("inf") if self.temperature is None else self.temperature - self._hot_c
        if late > 0.1 or excess > -_COOLER_C:
            self._troubled = time
        # Skipping frames cools the board, but makes no frame quicker.
        overload = late > 0.3 and level < ORDER.index("rate")
        if overload or (excess >= 0 and level < len(ORDER) and time - self._raised >= _HEAT_S):
            relapse = time - self._lowered < self._calm_s
            self._calm_s = min(2 * self._calm_s, _LONGEST_CALM_S) if relapse else self._calm_s
            self.shed, self._raised = ORDER[: level + 1], time
            return "overload" if overload else "heat"
        if level and time - self._troubled >= self._calm_s:
            self.shed, self._lowered = ORDER[: level - 1], time
            # Once one step back has held, the rest need not wait as long.
            self._troubled = time - self._calm_s + _CALM_S
            return "recovered"
        if not level and time - self._troubled > _LONGEST_CALM_S:
            self._calm_s = _CALM_S
        return None
