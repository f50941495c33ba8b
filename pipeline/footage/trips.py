"""Joining consecutive segments into trips, so that a sign on a boundary is reported once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..pack import UNDECIDED
from ..records import SignEvent, Summary
from ..tracking.motion import PATIENCE_S, Point, distance, paired
from ..tracking.tracker import EDGE_S
from ..tracking.votes import STEADY_UNKNOWN, counted, pooled, steady, verdict
from .cards import name_of, predecessors
from .gps import parse_time
from .segment import Glimpses, Opening, Part, Stub

#: Neighbours may overlap or leave a gap by this much. Names give times to the second, so it is a second more for them.
_SLACK_S = EDGE_S - PATIENCE_S
#: Grey levels by which two glimpses of one moment differ, through compression alone.
_ALIKE = 2.0


@dataclass(eq=False)
class _Piece:
    """One segment's share of a sign."""

    segment: _Segment
    stub: Stub
    before: _Piece | None = None
    after: _Piece | None = None


@dataclass(eq=False)
class _Segment:
    name: str
    #: Whether it has yet to be compared with the file before it, and with the file after it.
    open_before: bool
    open_after: bool
    trip: str | None = None
    follows: _Segment | None = None
    opening: Opening | None = None
    glimpses: Glimpses | None = None
    signs: list[SignEvent | _Piece] = field(default_factory=list)
    #: Until the summary says otherwise, enough for any track.
    frames: int = STEADY_UNKNOWN
    summary: Summary = field(init=False)

    def pieces(self) -> list[_Piece]:
        return [sign for sign in self.signs if isinstance(sign, _Piece)]


class Trips:
    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._before = names, predecessors(names)
        self._after = {earlier: later for later, earlier in self._before.items()}

    def has_neighbour(self, index: int) -> bool:
        """If so, the file must be read with its edges."""
        return index in self._before or index in self._after

    def join(self, files: Iterable[Iterable[Part]], ids: Iterator[int]) -> Iterator[SignEvent | Summary]:
        """Each file's signs and then its summary, in the order given. A file waits until its neighbours are read."""
        unjoined: dict[int, _Segment] = {}
        waiting: dict[int, _Segment] = {}
        given = 0
        for index, parts in enumerate(files):
            segment = _Segment(self._names[index], index in self._before, index in self._after)
            if not waiting and not self.has_neighbour(index):
                yield from _numbered(segment, _settled(segment, _gathered(segment, parts)), ids)
                given += 1
                continue
            segment.signs = list(_gathered(segment, parts))
            waiting[index] = unjoined[index] = segment
            for earlier, later in ((self._before.get(index, -1), index), (index, self._after.get(index, -1))):
                if earlier in unjoined and later in unjoined:
                    _join(unjoined[earlier], unjoined[later])
            for number in (self._before.get(index, -1), index, self._after.get(index, -1)):
                if number in unjoined and not (unjoined[number].open_before or unjoined[number].open_after):
                    unjoined.pop(number).glimpses = None
            while given in waiting and _is_ready(waiting[given]):
                segment = waiting.pop(given)
                yield from _numbered(segment, _settled(segment, segment.signs), ids)
                segment.signs, given = [], given + 1


def _gathered(segment: _Segment, parts: Iterable[Part]) -> Iterator[SignEvent | _Piece]:
    for part in parts:
        if isinstance(part, Opening):
            segment.opening = part
        elif isinstance(part, Glimpses):
            segment.glimpses = part
        elif isinstance(part, Summary):
            segment.summary, segment.frames = part, part.frames
        else:
            yield _Piece(segment, part) if isinstance(part, Stub) else part


def _settled(segment: _Segment, signs: Iterable[SignEvent | _Piece]) -> Iterator[SignEvent]:
    """A sign belongs to the segment that has its clearest frame."""
    for sign in signs:
        if isinstance(sign, SignEvent):
            yield sign
            continue
        pieces = _whole(sign)
        tally = pooled(candidate for piece in pieces for candidate in piece.stub.candidates).values()
        event = verdict(tally).event
        available = sum(piece.segment.frames for piece in pieces)
        if steady(tally, available) and any(event is candidate.event for candidate in sign.stub.candidates):
            yield replace(
                event,
                frames_read=counted(tally),
                frames_agreeing=counted(tally, event.label),
                frames_overruled=counted(tally, overruled=True),
                also_in=tuple(piece.segment.name for piece in pieces if piece is not sign),
            )


def _numbered(segment: _Segment, signs: Iterable[SignEvent], ids: Iterator[int]) -> Iterator[SignEvent | Summary]:
    count = undecided = 0
    for sign in signs:
        count, undecided = count + 1, undecided + (sign.label == UNDECIDED)
        yield replace(sign, id=next(ids), source=segment.name, trip=segment.trip or segment.name)
    trip = segment.trip or segment.name
    yield replace(segment.summary, source=segment.name, signs=count, undecided=undecided, trip=trip)


def _whole(piece: _Piece) -> list[_Piece]:
    while piece.before:
        piece = piece.before
    pieces = [piece]
    while after := pieces[-1].after:
        pieces.append(after)
    return pieces


def _is_ready(segment: _Segment) -> bool:
    """Whether its trip and all its signs are settled."""
    first = segment
    while first.trip is None and first.follows:
        first = first.follows
    if first.open_before or segment.open_after:
        return False
    segment.trip, segment.follows = first.trip or first.name, None
    return not any(_whole(piece)[-1].segment.open_after for piece in segment.pieces())


def _join(earlier: _Segment, later: _Segment) -> None:
    earlier.open_after = later.open_before = False
    start = _start(earlier, later)
    if start is None:
        return
    later.follows, tails, heads = earlier, earlier.pieces(), later.pieces()
    period = max(later.opening.period if later.opening else 0, 0.1)
    distances = [
        (_apart(tail.stub, head.stub, start, period), t, h)
        for t, tail in enumerate(tails)
        for h, head in enumerate(heads)
    ]
    for h, t in paired(distances).items():
        tail, head = tails[t], heads[h]
        tail.after, head.before = head, tail
        # Frames that both files hold count once.
        for point in head.stub.head:
            if tail.stub.head[0].time - 0.01 <= point.time + start <= tail.stub.tail[-1].time + 0.01:
                for candidate in head.stub.candidates:
                    candidate.frames -= (candidate.label, candidate.overruled) == (point.label, point.overruled)


def _apart(tail: Stub, head: Stub, start: float, period: float) -> float:
    """`start` is the time of the later file's first frame on the earlier file's clock."""
    points = [Point(point.time + start, *point[1:]) for point in head.head]
    path, votes, point = [p for p in tail.tail if p.time <= points[0].time], tail.candidates, points[0]
    if not path:  # in an overlap, the later file may see the sign first
        path, votes, point = [p for p in points if p.time <= tail.tail[0].time], head.candidates, tail.tail[0]
    unseen = point.time - path[-1].time
    # A gap between the files is not time for which the sign was hidden.
    return distance(path, votes, point, period) if unseen <= path[-1].patience + max(period, 1) else math.inf


def _start(earlier: _Segment, later: _Segment) -> float | None:
    """When the later file begins on the earlier one's clock, or None if it does not continue it."""
    if not (earlier.opening and later.opening and earlier.glimpses and later.glimpses and earlier.summary.seconds):
        return None
    if earlier.opening.size != later.opening.size:
        return None
    seconds, gap = earlier.summary.seconds, _gap(earlier, later)
    if gap is not None and abs(gap - seconds) > _SLACK_S + 1:
        return None
    # At most half of a file is overlap, or a copy would pass for its own continuation.
    last = earlier.glimpses.last
    times, glimpses = zip(*(glimpse for glimpse in last if glimpse[0] >= last[-1][0] / 2), strict=True)
    pictures = np.frombuffer(b"".join((*glimpses, later.glimpses.first)), np.uint8).reshape(len(times) + 1, -1)
    changes = np.abs(pictures[:-1].astype(np.int16) - pictures[-1]).mean(1)
    usual = np.abs(np.diff(pictures[:-1].astype(np.int16), axis=0)).mean(1)[-10:].max(initial=0)
    if gap is None and (changes.min() > _ALIKE + 1.5 * usual or earlier.glimpses == later.glimpses):
        return None
    if changes.min() < min(changes[-1] / 2, _ALIKE + usual):
        return float(times[changes.argmin()])
    return seconds if gap is None or abs(gap - seconds) <= 1 or changes[-1] <= usual else gap


def _gap(earlier: _Segment, later: _Segment) -> float | None:
    """Seconds from one's start to the other's, by their names."""
    then, now = (name.clock if (name := name_of(segment.name)) else None for segment in (earlier, later))
    if then is not None and now is not None:
        return now - then if now > then else None
    # A creation time may mark a file's start or its end, or be the same in all the chapters of a recording.
    assert earlier.opening and later.opening
    then, now = (parse_time(opening.created or "") for opening in (earlier.opening, later.opening))
    longest = max(earlier.opening.seconds or math.inf, later.opening.seconds or math.inf)
    return now - then if then and now and abs(now - then) > longest + _SLACK_S + 1 else None
