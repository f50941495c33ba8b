"""One timed run of the chain that `run` uses on a camera."""

from __future__ import annotations

import statistics
from time import perf_counter, process_time
from typing import Any, NamedTuple

from signproof.pipeline import Recognizer
from signproof.pipeline.frames.sources import Frame
from signproof.pipeline.live.capture import FIRST_FRAME_S, Captured, Feed
from signproof.pipeline.live.heat import temperature
from signproof.pipeline.live.records import LiveSummary
from signproof.pipeline.live.replay import Reel
from signproof.pipeline.live.watch import Look, Watch

from . import mlperf
from .profile import Profile
from .vitals import memory_mb, throttling

#: Without a stated length, a run lasts between these, until p99 has enough frames.
_SHORTEST_S, _LONGEST_S = 10, 120
_WARM_UP_S, _WARM_UP_FRAMES, _POINTS = 2.0, 3, 300


class FlatOut:
    """MLPerf's single stream: each frame is asked for when the last is done."""

    def __init__(self, name: str, frames: Reel, timed_decoding: bool = False) -> None:
        self.name, self.dropped = name, 0
        self._frames, self._timed = enumerate(frames), timed_decoding

    def take(self) -> Captured:
        asked = perf_counter()
        for number, (time, picture) in self._frames:
            return Captured(Frame(number, time, picture), asked if self._timed else perf_counter())
        raise EOFError

    def close(self) -> None:
        self._frames = enumerate(())


class Point(NamedTuple):
    """The frames of one stretch of a run."""

    time_s: float
    p50_ms: float
    max_ms: float
    dropped: int
    memory_mb: float | None
    temperature_c: float | None


class Meter:
    def __init__(
        self, recognizer: Recognizer, profile: Profile, seconds: float | None, warm_up: float | None, shed: bool = False
    ) -> None:
        self._warm_up = min(_WARM_UP_S, (seconds or _SHORTEST_S) / 4) if warm_up is None else warm_up
        self._seconds, self._needed = seconds or _SHORTEST_S, 0 if seconds else mlperf.frames_needed(0.99)
        self._watch = Watch(
            recognizer,
            camera=profile.camera,
            budget_ms=profile.budget_ms,
            hot_c=profile.hot_c,
            shed=shed,
            # Frames end the run. This ends one whose camera has gone.
            seconds=self._warm_up + (seconds or _LONGEST_S) + FIRST_FRAME_S,
            on_look=self._look,
        )
        self._times = self._watch.chain.watch.frames
        self._looks, self._warm, self._dropped = 0, False, 0
        self._began = self._cpu = self._cpu_used = 0.0
        self._stretch: list[float] = []
        self._points: list[Point] = []
        self.size = profile.camera.size

    def run(self, feed: Feed) -> tuple[LiveSummary, dict[str, Any]]:
        """The summary, and the fields that `bench` adds to it."""
        summary = self._watch.run(feed, lambda record: None)
        frames, seconds = max(summary.frames, 1), summary.seconds or 0.001
        sizes = [point.memory_mb for point in self._points if point.memory_mb]
        quarter = len(sizes) // 4
        # The first quarter is left out: caches and queues are still filling.
        growth = (
            statistics.median(sizes[-quarter:]) - statistics.median(sizes[quarter : 2 * quarter]) if quarter else None
        )
        heat = [point.temperature_c for point in self._points if point.temperature_c is not None]
        return summary, {
            "size": list(self.size),
            "fps": round(summary.frames / seconds, 1),
            "mean_ms": round(self._times.total / frames, 3),
            "dropped_percent": round(100 * summary.dropped / (frames + summary.dropped), 3),
            "mlperf": mlperf.bounds(self._times),
            "memory_mb": {"peak": memory_mb("VmHWM"), "growth": None if growth is None else round(growth, 1)},
            "cpu_percent": round(100 * self._cpu_used / seconds, 1),
            "cpu_ms": round(1000 * self._cpu_used / frames, 3),
            "temperature_c": {"first": heat[0], "max": max(heat)} if heat else None,
            "throttling": throttling(),
            "timeline": [point._asdict() for point in self._points],
        }

    def _look(self, look: Look) -> None:
        now, self._looks, self.size = perf_counter(), self._looks + 1, look.frame.picture.shape[1::-1]
        self._began = self._began or now
        elapsed = now - self._began
        if not self._warm:
            if elapsed >= self._warm_up and self._looks >= _WARM_UP_FRAMES:
                self._watch.forget()
                self._times = self._watch.chain.watch.frames
                self._warm, self._looks, self._began, self._cpu = True, 0, now, process_time()
                self._dropped = look.dropped
            return
        self._stretch.append(look.latency_ms)
        self._cpu_used = process_time() - self._cpu
        done = elapsed >= self._seconds and (self._looks >= self._needed or elapsed >= _LONGEST_S)
        if done or elapsed - (self._points[-1].time_s if self._points else 0) >= max(0.1, self._seconds / _POINTS):
            middle, most = round(statistics.median(self._stretch), 3), round(max(self._stretch), 3)
            dropped, self._dropped = look.dropped - self._dropped, look.dropped
            self._points.append(Point(round(elapsed, 3), middle, most, dropped, memory_mb(), temperature()))
            self._stretch.clear()
        if done:
            self._watch.stop()
