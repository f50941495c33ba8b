"""Following each physical sign from frame to frame, so that it is reported once."""

from __future__ import annotations

import copy
import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from .pack import UNDECIDED, UNKNOWN
from .pictures import Box
from .proof.guard import View
from .reading import Reading
from .sources import Frame

#: How long a sign may go unseen, behind a wiper or a lorry, and still be the same one.
PATIENCE_S = 1.0
#: A far sign, under this many pixels or this share of the frame, is found only now and then, and is often misread.
_FAR_PIXELS, _FAR_SHARE, _FAR_PATIENCE_S = 24, 1 / 53, 3.0
#: The agreeing frames that make a track steady. An unknown one needs more, since clutter reads as unknown.
STEADY, STEADY_UNKNOWN = 3, 5
#: A track keeps this much of each end of its path, by which it is recognised in the neighbouring segment.
EDGE_S = 4.0
#: Speed is measured over this long, which averages out the jitter of the boxes.
_HISTORY_S = 0.35


class Sighting(NamedTuple):
    box: Box
    reading: Reading
    view: View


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


@dataclass
class Vote:
    """The frames of one track that gave one answer."""

    label: str
    overruled: bool
    frames: int = 0
    weight: float = 0.0
    #: Of the clearest of them.
    clarity: float = -1.0


@dataclass
class Opinion(Vote):
    time: float = 0.0
    best: tuple[int, Sighting, np.ndarray | None] = field(init=False)


V = TypeVar("V", bound=Vote)


def verdict(votes: Collection[V]) -> V:
    """The weightiest label's vote: an overruled one, if those outweigh the rest."""
    totals: dict[str, float] = {}
    for vote in votes:
        totals[vote.label] = totals.get(vote.label, 0) + vote.weight
    proven = totals.keys() - {UNKNOWN, UNDECIDED}
    if proven and UNDECIDED in totals:
        # An undecided frame says that there is a sign, and leaves it to the proven ones to say which.
        totals[max(sorted(proven), key=totals.__getitem__)] += totals.pop(UNDECIDED)
    winner = max(totals, key=totals.__getitem__)
    return max((vote for vote in votes if vote.label == winner), key=lambda vote: vote.weight)


def pooled(votes: Iterable[V]) -> dict[tuple[str, bool], V]:
    """One vote for each answer: the clearest, with the frames and weight of them all."""
    pool: dict[tuple[str, bool], V] = {}
    for vote in votes:
        old = pool.get((vote.label, vote.overruled))
        pool[vote.label, vote.overruled] = new = copy.copy(old if old and old.clarity >= vote.clarity else vote)
        if old:
            new.frames, new.weight = old.frames + vote.frames, old.weight + vote.weight
    return pool


def counted(votes: Collection[Vote], label: str | None = None, overruled: bool | None = None) -> int:
    return sum(vote.frames for vote in votes if label in (None, vote.label) and overruled in (None, vote.overruled))


def steady(votes: Collection[Vote], available: int) -> bool:
    """`available` is the frames that the source had, since a picture cannot give three."""
    label = verdict(votes).label
    if label == UNKNOWN:
        return counted(votes, label) >= min(available, STEADY_UNKNOWN)
    return sum(counted(votes, name) for name in {label, UNDECIDED}) >= min(available, STEADY)


def distance(path: Sequence[Point], votes: Collection[Vote], point: Point, period: float) -> float:
    """From where a track should be now, as a share of how far it could be. Above 1 is another sign."""
    t1, x1, y1, side1, last_label, _, far = path[-1]
    t0, x0, y0, side0, *_ = next((p for p in reversed(path) if t1 - p.time >= _HISTORY_S), path[0])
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


class Track:
    def __init__(self, start: float) -> None:
        self.start = self.end = start
        self.opinions: dict[tuple[str, bool], Opinion] = {}
        self.head: list[Point] = []
        self.tail: deque[Point] = deque()

    def add(self, frame: Frame, sighting: Sighting, keep_picture: bool) -> None:
        box, reading, view = sighting
        self.end, point = frame.time, _point(frame, sighting)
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
        points = [_point(frame, sighting) for sighting in sightings]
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
    if last.time < seen.tail[0].time or seen.end - last.time > _HISTORY_S:
        return False
    near = min(seen.tail, key=lambda point: abs(point.time - last.time))
    apart = math.hypot(near.x - last.x, near.y - last.y) + abs(near.side - last.side)
    return apart < 0.7 * last.side and not {point.time for point in lost.tail} & {point.time for point in seen.tail}


def _point(frame: Frame, sighting: Sighting) -> Point:
    (x0, y0, x1, y1), reading, _ = sighting
    side = max(x1 - x0, y1 - y0)
    far = side < max(_FAR_PIXELS, _FAR_SHARE * max(frame.picture.shape))
    return Point(frame.time, (x0 + x1) / 2, (y0 + y1) / 2, side, reading.label, bool(reading.overruled), far)
