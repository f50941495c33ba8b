"""The chain against a deadline: it tells of a sign while it is still ahead, and spreads proofs over frames."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import cv2

from ..chain import sightings_of, sign_event
from ..detection.detector import Detection, foreign_detections
from ..frames.sources import Frame
from ..pack import UNDECIDED
from ..records import SignEvent
from ..timing import Stopwatch, Times
from ..tracking.motion import PATIENCE_S
from ..tracking.tracker import Sighting, Track, Tracker
from .capture import Captured
from .records import SightingEvent
from .shedding import FEW_PIXELS, FEW_SIGNS

if TYPE_CHECKING:
    from ..recognizer import Recognizer

#: No further proof is begun once this share of the budget has gone.
_DEADLINE = 0.75


@dataclass
class _Told:
    id: int
    label: str = ""
    revision: int = -1
    #: The sign's size when each label was first told.
    sizes: dict[str, int] = field(default_factory=dict)


class LiveChain:
    def __init__(self, recognizer: Recognizer, ids: Iterator[int], threshold: float, budget_ms: float) -> None:
        self.recognizer, self.tracker, self.watch = recognizer, Tracker(), Stopwatch()
        self._ids, self._threshold = ids, threshold
        self.signs = self.undecided = 0
        self.shed: tuple[str, ...] = ()
        self.event_latency, self.sighting_delay = Times(), Times()
        self.smallest: int | None = None
        self._budget_s, self._deadline = budget_ms / 1000, math.inf
        self._time, self._captured = 0.0, perf_counter()
        self._told: dict[Track, _Told] = {}
        self._closed: WeakSet[Track] = WeakSet()
        # What awaits its proof, with the capture of the frame that called for it.
        self._confirmed: dict[Track, float] = {}
        self._ended: deque[tuple[Track, float]] = deque()

    def advance(self, source: str, captured: Captured) -> tuple[list[Sighting], list[Any]]:
        """What this frame shows, and its records. All the time from capture until now counts as decoding."""
        frame, lap = captured.frame, self.watch.lap
        self._time, self._captured = frame.time, captured.at
        self._deadline = captured.at + _DEADLINE * self._budget_s
        self.watch.restart(captured.at)
        lap()
        detections = self._detect(frame)
        lap()
        sightings = sightings_of(self.recognizer, frame, detections)
        lap()
        ended = self.tracker.update(frame, sightings)
        lap()
        records = self._report(source, ended)
        lap()
        return sightings, records

    def finish(self, source: str) -> list[Any]:
        """The records of the signs that were still in sight."""
        self._deadline, self._captured = math.inf, perf_counter()
        return self._report(source, [*self.tracker.finish(), *self._told])

    def _detect(self, frame: Frame) -> list[Detection]:
        picture = frame.picture
        scale = math.sqrt(FEW_PIXELS / (picture.shape[0] * picture.shape[1]))
        if "detail" in self.shed and scale < 1:
            # Only the search is coarser. Reading and proving still use the frame's own pixels.
            found = self.recognizer.detect(cv2.resize(picture, None, fx=scale, fy=scale), self._threshold)
            found = foreign_detections([[*(round(x / scale) for x in d.box), d.score] for d in found], picture, 0)
        else:
            found = self.recognizer.detect(picture, self._threshold)
        return sorted(found, key=lambda d: -_size(d.box))[:FEW_SIGNS] if "crowd" in self.shed else found

    def _report(self, source: str, tracks: list[Track]) -> list[Any]:
        steady = {track: None for track in self.tracker.confirmed() if track not in self._closed}
        for track in steady:
            if track not in self._told or self._told[track].label != track.verdict().best[1].reading.label:
                self._confirmed.setdefault(track, self._captured)
        # The tracker lets a track go in silence if its vote turns late; one that was told must still be closed.
        lapsed = [track for track in self._told if track not in steady and self._time - track.end > 2 * PATIENCE_S]
        for track in (*tracks, *lapsed):
            if track not in self._closed:
                self._closed.add(track)
                self._ended.append((track, self._captured))
        records: list[Any] = []
        # Some are done however late it is, so that the backlog stays short. Warnings go first, nearest first.
        least = 1 + (len(self._confirmed) + len(self._ended)) // 16
        while (self._confirmed or self._ended) and (len(records) < least or perf_counter() < self._deadline):
            if self._confirmed:
                track = max(self._confirmed, key=lambda track: _size(track.verdict().best[1].box))
                records.append(self._sighting(source, track, self._confirmed.pop(track)))
            else:
                records.append(self._sign(source, *self._ended.popleft()))
        return records

    def _sighting(self, source: str, track: Track, captured: float) -> SightingEvent:
        told = self._told[track] = self._told.get(track) or _Told(next(self._ids))
        sign = sign_event(self.recognizer, source, told.id, track, search=False)
        told.label, told.revision = sign.label, told.revision + 1
        told.sizes.setdefault(sign.label, _size(sign.box))
        now = perf_counter()
        latency, delay = 1000 * (now - captured), 1000 * (self._time - track.start + now - self._captured)
        self.event_latency.add(latency)
        if not told.revision:
            self.sighting_delay.add(delay)
        shared = ("id", "source", "bundle", "backend", "label", "overruled", "frame", "box", "certificates", "pixels")
        return SightingEvent(
            **{name: getattr(sign, name) for name in shared},
            revision=told.revision,
            confidence=round(sign.confidence, 4),
            time_s=round(self._time, 3),
            delay_ms=round(delay, 1),
            latency_ms=round(latency, 1),
        )

    def _sign(self, source: str, track: Track, captured: float) -> SignEvent:
        told = self._told.pop(track, None) or _Told(next(self._ids))
        sign = sign_event(self.recognizer, source, told.id, track, search="proven-noise" not in self.shed)
        self.signs += 1
        self.undecided += sign.label == UNDECIDED
        self.event_latency.add(1000 * (perf_counter() - captured))
        if sign.label in told.sizes and sign.label in self.recognizer.labels:
            self.smallest = min(told.sizes[sign.label], self.smallest or told.sizes[sign.label])
        return sign


def _size(box: tuple[int, int, int, int]) -> int:
    return max(box[2] - box[0], box[3] - box[1])
