"""Following each physical sign from frame to frame, so that it is reported once."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from .pack import UNKNOWN
from .pictures import Box
from .proof.guard import View
from .reading import Reading
from .sources import Frame

#: How long a sign may go unseen, behind a wiper or a lorry, and still be the same one.
PATIENCE_S = 1.0
#: The agreeing frames that make a track steady. An unknown one needs more, since clutter reads as unknown.
STEADY, STEADY_UNKNOWN = 3, 5
#: Speed is measured over this long, which averages out the jitter of the boxes.
_HISTORY_S = 0.35


class Sighting(NamedTuple):
    box: Box
    reading: Reading
    view: View


@dataclass
class Opinion:
    """The frames of one track that gave one answer, and the clearest of them."""

    frames: int = 0
    weight: float = 0.0
    clarity: float = -1.0
    best: tuple[int, Sighting, np.ndarray | None] = field(init=False)


class Track:
    def __init__(self, start: float) -> None:
        self.start = self.end = start
        self.opinions: dict[tuple[str, bool], Opinion] = {}
        self.last_label = UNKNOWN
        self._path: deque[tuple[float, float, float, float]] = deque()

    def add(self, frame: Frame, sighting: Sighting, keep_picture: bool) -> None:
        box, reading, view = sighting
        self.end, self.last_label = frame.time, reading.label
        self._path.append((frame.time, *_circle(box)))
        while len(self._path) > 2 and frame.time - self._path[1][0] >= _HISTORY_S:
            self._path.popleft()
        height, width = frame.picture.shape[:2]
        whole = box[0] > 0 and box[1] > 0 and box[2] < width and box[3] < height
        # Near frames count for more, and one that the frame's edge cuts counts for little.
        weight = max(reading.confidence, 0.01) * min(*view.extent, 64) ** 2 * (1 if whole else 0.1)
        opinion = self.opinions.setdefault((reading.label, reading.overruled), Opinion())
        opinion.frames += 1
        opinion.weight += weight * (0.5 if reading.label == UNKNOWN else 1)
        clarity = weight * (1 + float(cv2.meanStdDev(view.pixels)[1].mean()))
        if clarity > opinion.clarity:
            # A copy, so that a track does not hold on to the whole frame.
            kept = Sighting(box, reading, view._replace(pixels=view.pixels.copy()))
            opinion.clarity, opinion.best = (clarity, (frame.number, kept, frame.picture if keep_picture else None))

    def verdict(self) -> Opinion:
        """The weightiest label's opinion: an overruled one, if those outweigh the rest."""
        totals: dict[str, float] = {}
        for (label, _), opinion in self.opinions.items():
            totals[label] = totals.get(label, 0) + opinion.weight
        winner = max(totals, key=totals.__getitem__)
        return max((o for (label, _), o in self.opinions.items() if label == winner), key=lambda o: o.weight)

    def frames(self, label: str | None = None, overruled: bool | None = None) -> int:
        return sum(
            o.frames for key, o in self.opinions.items() if label in (None, key[0]) and overruled in (None, key[1])
        )

    def steady(self, available: int) -> bool:
        """`available` is the frames that the source had, since a picture cannot give three."""
        label = self.verdict().best[1].reading.label
        return self.frames(label) >= min(available, STEADY_UNKNOWN if label == UNKNOWN else STEADY)

    def distance(self, time: float, sighting: Sighting, period: float) -> float:
        """From where this track should be now, as a share of how far it could be. Above 1 is another sign."""
        (t0, x0, y0, side0), (t1, x1, y1, side1) = self._path[0], self._path[-1]
        x, y, side = _circle(sighting.box)
        gap, ahead = time - t1, (time - t1) / (t1 - t0) if t1 > t0 else 0
        # At a steady speed, a sign's inverse size and its position over its size both change linearly.
        shrink = min(max(1 + ahead * (1 - side1 / side0), 0.6), 1.3)
        dx, dy = ((end - start) * ahead * side1 / side0 / shrink for start, end in ((x0, x1), (y0, y1)))
        same = sighting.reading.label == self.last_label or self.frames(sighting.reading.label) >= STEADY
        # A sign passes at some 20 of its own widths a second; less is left unexplained once its speed is known.
        slack = side1 * (0.6 + min(gap, 2 * period) * (6 if ahead else 22) + gap) + 0.6 * math.hypot(dx, dy)
        growth = abs(math.log(side * shrink / side1)) / (0.4 + min(gap, 0.4))
        miss = min(math.hypot(x - x1 - dx, y - y1 - dy), math.hypot(x - x1, y - y1) + 0.3 * side1) / slack
        # A sign that reads differently must be just where it was expected, and seen a moment ago.
        return math.hypot(miss, growth) + (0 if same else 0.35 + 2 * max(0, gap - 2 * period))


class Tracker:
    def __init__(self, keep_pictures: bool = False) -> None:
        self._tracks: list[Track] = []
        self._keep_pictures = keep_pictures
        self._frames, self._time = 0, 0.0

    def update(self, frame: Frame, sightings: list[Sighting]) -> list[Track]:
        """Returns the steady tracks that have now ended."""
        period, self._time, self._frames = frame.time - self._time, frame.time, self._frames + 1
        patience = max(PATIENCE_S, 1.5 * period)
        ended = [track for track in self._tracks if frame.time - track.end > patience]
        self._tracks = [track for track in self._tracks if frame.time - track.end <= patience]
        pairs = sorted(
            (distance, t, s)
            for t, track in enumerate(self._tracks)
            for s, sighting in enumerate(sightings)
            if (distance := track.distance(frame.time, sighting, period)) <= 1
        )
        owners: dict[int, int] = {}
        for _, t, s in pairs:
            if s not in owners and t not in owners.values():
                owners[s] = t
        for s, sighting in enumerate(sightings):
            if s not in owners:
                self._tracks.append(Track(frame.time))
            self._tracks[owners.get(s, -1)].add(frame, sighting, self._keep_pictures)
        return [track for track in ended if track.steady(self._frames)]

    def confirmed(self) -> list[Track]:
        """The tracks in sight that are already steady."""
        return [track for track in self._tracks if track.steady(STEADY_UNKNOWN)]

    def finish(self) -> list[Track]:
        ended, self._tracks = self._tracks, []
        return [track for track in ended if track.steady(self._frames)]


def _circle(box: Box) -> tuple[float, float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, max(box[2] - box[0], box[3] - box[1])
