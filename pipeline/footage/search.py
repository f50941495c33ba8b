"""Choosing which frames to search for signs, and searching them while later ones are decoded."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..chain import sightings_of
from ..detection.detector import Detection
from ..errors import SourceError
from ..frames.sources import Decoded, Frame, Source
from ..tracking.tracker import Sighting

if TYPE_CHECKING:
    from ..recognizer import Recognizer

#: A stride is three frames at 25 and 30 a second, and one at 12 or fewer.
_STRIDE_S, _LONGEST_STRIDE = 0.082, 12

T = TypeVar("T")


class Searched(NamedTuple):
    frame: Frame
    sightings: list[Sighting]
    #: Milliseconds of decoding, detecting and reading.
    laps: tuple[float, float, float]


#: A search that is under way, or not yet begun. Calling it gives the result.
_Pending = Callable[[], Searched]
#: Frames, each with the seconds that it was waited for.
_Stride = list[tuple[Decoded, float]]


def search(
    recognizer: Recognizer,
    source: Source,
    detect: Callable[[Frame], list[Detection]],
    *,
    every_frame: bool,
    spare: bool,
    threads: int,
) -> Iterator[tuple[Searched, bool]]:
    """The chosen frames in order, each with True. With `spare`, the others are searched too, and come with False.

    The last frame of every second stride is chosen, that of the stride between if either shows a sign, and all of a
    stride in which a sign came or went. That depends on the pictures alone, so the threads change nothing.
    """
    faults: list[SourceError] = []

    def look(decoded: Decoded, waited: float) -> Searched:
        start, frame = perf_counter(), decoded.frame()
        converted, detections = perf_counter(), detect(frame)
        detected = perf_counter()
        sightings = sightings_of(recognizer, frame, detections)
        laps = waited + converted - start, detected - converted, perf_counter() - detected
        return Searched(frame, sightings, (1000 * laps[0], 1000 * laps[1], 1000 * laps[2]))

    def strides() -> Iterator[_Stride]:
        stride: _Stride = []
        last, start = -1.0, perf_counter()
        try:
            for decoded in source.decoded():
                stride.append((decoded, perf_counter() - max(start, source.opened)))
                if every_frame or decoded.time - last >= _STRIDE_S or len(stride) == _LONGEST_STRIDE:
                    yield stride
                    stride, last = [], decoded.time
                start = perf_counter()
        except SourceError as fault:
            faults.append(fault)
        if stride:
            yield stride

    def pairs() -> Iterator[tuple[_Stride, _Stride, _Pending]]:
        """The first is empty where one stride is as long as two should be."""
        remaining, last = strides(), -1.0
        for stride in remaining:
            second = None if every_frame or stride[-1][0].time - last >= 2 * _STRIDE_S else next(remaining, None)
            first, stride = (stride, second) if second else ([], stride)
            last = stride[-1][0].time
            yield first, stride[:-1], begin(*stride[-1])

    def steps() -> Iterator[tuple[_Stride, _Pending]]:
        """Frames that are passed over so far, and the searched one after them."""
        seen = False
        for first, between, end in ahead(pairs(), (depth + 1) // 2):
            before, seen = seen, not every_frame and bool(end().sightings)
            if first and (before or seen):
                yield first[:-1], begin(*first[-1])
                first = []
            yield first + between, end

    def chosen() -> Iterator[tuple[_Pending, bool]]:
        signs = 0
        for between, end in ahead(steps(), depth // 2):
            before, signs = signs, 0 if every_frame else len(end().sightings)
            if signs != before or spare:
                yield from ((begin(*frame), signs != before) for frame in between)
            yield end, True

    def begin(decoded: Decoded, waited: float) -> _Pending:
        return pool.submit(look, decoded, waited).result if pool else cache(partial(look, decoded, waited))

    with ExitStack() as stack:
        pool, depth = None, 0
        if threads > 1 and not source.still:
            from concurrent.futures import ThreadPoolExecutor

            pool, depth = ThreadPoolExecutor(threads), threads
            stack.callback(pool.shutdown, cancel_futures=True)
        for pending, wanted in ahead(chosen(), depth):
            yield pending(), wanted
    for fault in faults:
        raise fault


def ahead(items: Iterable[T], depth: int) -> Iterator[T]:
    """The same items, each made `depth` items before it is given."""
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > depth:
            yield waiting.popleft()
    yield from waiting
