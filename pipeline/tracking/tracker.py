"""Following each physical sign from frame to frame, so that it is reported once."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from ..frames.pictures import Box
from ..frames.sources import Frame
from ..pack import UNKNOWN
from ..proof.guard import View
from ..reading.decision import Reading
from .motion import HISTORY_S, Point, distance, paired, point_of
from .votes import STEADY_UNKNOWN, Vote, counted, pooled, steady, verdict

#: A track keeps this much of each end of its path, by which it is recognised in the neighbouring segment.
EDGE_S = 4.0


class Sighting(NamedTuple):
    box: Box
    reading: Reading
    view: View


@dataclass
class Opinion(Vote):
    time: float = 0.0
    best: tuple[int, Sighting, np.ndarray | None] = field(init=False)


class Track:
    def __init__(self, start: float) -> None:
        self.start = self.end = start
        self.opinions: dict[tuple[str, bool], Opinion] = {}
        self.head: list[Point] = []
        self.tail: deque[Point] = deque()

    def add(self, frame: Frame, sighting: Sighting, keep_picture: bool) -> None:
        box, reading, view = sighting
        self.end, point = frame.time, point_of(frame, box, reading)
        self.tail.append(point)
        while frame.time - self.tail[0].time > EDGE_S:
            self.tail.popleft()
        if frame.time - self.start <= EDGE_S:
            self.head.append(point)
        height, width = frame.picture.shape[:2]
        whole = box[0] > 0 and box[1] > 0 and box[2] < width and box[3] < height
        # Near frames count for more, and one that the frame's edge cuts counts for little.
        weight = max(reading.confidence, 0.01) * min(*view.extent, 64) ** 2 * (1 if whole else 0.1)
        answer = reading.label, bool(reading.overruled)
        opinion = self.opinions.setdefault(answer, Opinion(*answer))
        opinion.frames += 1
        opinion.weight += weight * (0.5 if reading.label == UNKNOWN else 1)
        clarity = weight * (1 + float(cv2.meanStdDev(view.pixels)[1].mean()))
        if clarity > opinion.clarity:
            # A copy, so that a track does not hold on to the whole frame.
            kept = Sighting(box, reading, view._replace(pixels=view.pixels.copy()))
            opinion.clarity, opinion.time = clarity, frame.time
            opinion.best = frame.number, kept, frame.picture if keep_picture else None

    def absorb(self, other: Track) -> None:
        self.end = max(self.end, other.end)
        self.head = sorted(point for point in self.head + other.head if point.time - self.start <= EDGE_S)
        self.tail = deque(sorted(point for point in self.tail + other.tail if self.end - point.time <= EDGE_S))
        self.opinions = pooled([*self.opinions.values(), *other.opinions.values()])

    def verdict(self) -> Opinion:
        return verdict(self.opinions.values())

    def frames(self, label: str | None = None, overruled: bool | None = None) -> int:
        return counted(self.opinions.values(), label, overruled)

    def steady(self, available: int) -> bool:
        return steady(self.opinions.values(), available)


class Tracker:
    def __init__(self, keep_pictures: bool = False) -> None:
        self._tracks: list[Track] = []
        self._keep_pictures = keep_pictures
        self._frames, self._time = 0, 0.0

    def update(self, frame: Frame, sightings: list[Sighting]) -> list[Track]:
        """Returns the steady tracks that have now ended."""
        return [track for track in self.advance(frame, sightings) if track.steady(self._frames)]

    def advance(self, frame: Frame, sightings: list[Sighting]) -> list[Track]:
        """Returns all the tracks that have now ended."""
        period, self._time, self._frames = frame.time - self._time, frame.time, self._frames + 1
        ended = self.end(frame.time, period)
        points = [point_of(frame, box, reading) for box, reading, _ in sightings]
        owners = paired(
            [
                (distance(track.tail, track.opinions.values(), point, period), t, s)
                for t, track in enumerate(self._tracks)
                for s, point in enumerate(points)
            ]
        )
        for s, sighting in enumerate(sightings):
            if s not in owners:
                self._tracks.append(Track(frame.time))
            self._tracks[owners.get(s, -1)].add(frame, sighting, self._keep_pictures)
        self._merge(frame.time)
        return ended

    def _merge(self, now: float) -> None:
        """A misreading can start a second track on one sign, which shows by lying on the path of the first."""
        seen = [track for track in self._tracks if track.end == now]
        for lost in [track for track in self._tracks if track.end < now]:
            if twin := next((track for track in seen if _coincide(lost, track)), None):
                # The older one stays, since callers may know it already.
                older, newer = sorted((lost, twin), key=self._tracks.index)
                older.absorb(newer)
                self._tracks.remove(newer)
                seen.remove(twin)

    def end(self, now: float = math.inf, period: float = 0) -> list[Track]:
        """Takes out the tracks that have been unseen for too long, in the order they were lost."""
        ended = [track for track in self._tracks if now - track.end > max(track.tail[-1].patience, 1.5 * period)]
        self._tracks = [track for track in self._tracks if track not in ended]
        return sorted(ended, key=lambda track: track.end)

    def confirmed(self) -> list[Track]:
        """The tracks in sight that are already steady."""
        return [track for track in self._tracks if track.steady(STEADY_UNKNOWN)]

    def finish(self) -> list[Track]:
        return [track for track in self.end() if track.steady(self._frames)]


def _coincide(lost: Track, seen: Track) -> bool:
    """Whether one was last seen on the other's path, and the two never in one frame."""
    last = lost.tail[-1]
    if last.time < seen.tail[0].time or seen.end - last.time > HISTORY_S:
        return False
    near = min(seen.tail, key=lambda point: abs(point.time - last.time))
    apart = math.hypot(near.x - last.x, near.y - last.y) + abs(near.side - last.side)
    return apart < 0.7 * last.side and not {point.time for point in lost.tail} & {point.time for point in seen.tail}
