"""One file read by itself: its signs, and at its ends the tracks that a neighbouring file may continue."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from ..chain import sign_event, summary_of
from ..detection.detector import Detection
from ..errors import SourceError
from ..frames.sources import Frame, Source
from ..records import SignEvent, Summary
from ..timing import DEFAULT_BUDGET_MS, Stopwatch
from ..tracking.motion import Point
from ..tracking.tracker import EDGE_S, Opinion, Sighting, Track, Tracker
from ..tracking.votes import Vote
from .gps import Fix
from .search import search

if TYPE_CHECKING:
    from ..recognizer import Recognizer

Watcher = Callable[[Source, Frame, list[Sighting]], None]
Boxes = Callable[[Source, Frame], list[Detection]]
_GLIMPSE = (32, 18)


@dataclass(frozen=True)
class Options:
    threshold: float = 0.5
    budget_ms: float = DEFAULT_BUDGET_MS
    every_frame: bool = False
    keep_pictures: bool = False
    boxes: Boxes | None = None
    #: For decoding and searching. The records do not depend on it.
    workers: int = 1


class Opening(NamedTuple):
    """Comes first, for a video that has a frame."""

    size: tuple[int, int]
    seconds: float | None
    period: float
    created: str | None
    #: The track that the file holds.
    fixes: list[Fix] | None = None


@dataclass
class Candidate(Vote):
    """A vote, with the event to report if it wins."""

    event: SignEvent = None  # type: ignore[assignment]


class Stub(NamedTuple):
    """A track near an end of its file, steady or not."""

    head: list[Point]
    tail: list[Point]
    candidates: list[Candidate]


class Glimpses(NamedTuple):
    """Tiny grey copies of the first frame and of the last few seconds, which show where two files meet."""

    first: bytes
    last: list[tuple[float, bytes]]


Part = Opening | SignEvent | Stub | Glimpses | Summary


def failed(name: str, error: str | None, budget_ms: float) -> Summary:
    return replace(summary_of(name, Stopwatch(), 0, 0, budget_ms, error), frames_searched=0)


def read_segment(
    recognizer: Recognizer,
    name: str,
    options: Options,
    edges: bool = False,
    on_frame: Watcher | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Iterator[Part]:
    """A summary comes last. Signs come in the order they were lost; with `edges`, those near the ends come as stubs."""
    source, tracker = Source(Path(name), options.workers), Tracker(options.keep_pictures)
    watch, frames, time, error = Stopwatch(), 0, 0.0, None
    first, last, waiting = b"", deque[tuple[float, bytes]](), deque[Track]()

    def release(before: float, at_end: bool = False) -> list[Part]:
        parts: list[Part] = []
        while waiting and (not edges or at_end or waiting[0].end < before):
            track = waiting.popleft()
            if edges and (at_end or track.start <= EDGE_S):
                candidates = [_candidate(recognizer, name, track, opinion) for opinion in track.opinions.values()]
                parts.append(Stub(track.head, list(track.tail), candidates))
            elif track.steady(frames):
                parts.append(sign_event(recognizer, name, 0, track))
        return parts

    def detect(frame: Frame) -> list[Detection]:
        return recognizer.detect(frame.picture, options.threshold)

    # A user's own detector or boxes may count on being asked about each frame in turn.
    every_frame = options.every_frame or bool(options.boxes or recognizer.detector)
    find = partial(options.boxes, source) if options.boxes else detect
    try:
        for (frame, sightings, searching), chosen in search(
            recognizer, source, find, every_frame=every_frame, spare=bool(on_frame), threads=options.workers
        ):
            if not frames and not source.still:
                yield Opening(
                    (frame.picture.shape[1], len(frame.picture)), source.seconds, source.period, source.created
                )
            frames, time = frame.number + 1, frame.time
            if on_frame:
                on_frame(source, frame, sightings)
            if not chosen:
                continue
            start = perf_counter()
            waiting += tracker.advance(frame, sightings) + (tracker.end() if source.still else [])
            if edges:
                last.append((time, _glimpse(frame.picture)))
                first = first or last[0][1]
                while time - last[0][0] > EDGE_S:
                    last.popleft()
            tracked, parts = perf_counter(), release(time - EDGE_S)
            laps = (*searching, 1000 * (tracked - start), 1000 * (perf_counter() - tracked))
            for times, lap in zip((*watch.stages.values(), watch.frames), (*laps, sum(laps)), strict=True):
                times.add(lap)
            yield from parts
            if on_progress and source.seconds:
                on_progress(min(time / source.seconds, 1))
    except SourceError as fault:
        error = str(fault)
    waiting += tracker.end()
    yield from release(time, at_end=True)
    if first:
        yield Glimpses(first, list(last))
    seconds = None if source.still or not frames else round(time + source.period, 3)
    summary = summary_of(name, watch, 0, source.dropped, options.budget_ms, error)
    yield replace(summary, frames=frames, frames_searched=watch.frames.count, seconds=seconds)


def _candidate(recognizer: Recognizer, name: str, track: Track, opinion: Opinion) -> Candidate:
    alone = copy.copy(track)
    alone.opinions = {(opinion.label, opinion.overruled): opinion}
    event = sign_event(recognizer, name, 0, alone)
    return Candidate(opinion.label, opinion.overruled, opinion.frames, opinion.weight, opinion.clarity, event)


def _glimpse(picture: np.ndarray) -> bytes:
    step = max(1, picture.shape[1] // 256)
    return cv2.resize(picture[::step, ::step, 1], _GLIMPSE, interpolation=cv2.INTER_AREA).tobytes()
