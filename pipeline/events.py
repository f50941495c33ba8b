"""The whole chain over a source: frames in, one event per sign and a summary out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .chain import Chain
from .detector import Detection
from .errors import SourceError
from .records import SignEvent, Summary
from .sources import Frame, Source, files_of, public_name
from .timing import DEFAULT_BUDGET_MS
from .tracker import Sighting

if TYPE_CHECKING:
    from .recognizer import Recognizer

Watcher = Callable[[Source, Frame, list[Sighting]], None]
Boxes = Callable[[Source, Frame], list[Detection]]


def events(
    recognizer: Recognizer,
    source: str | Path,
    *,
    threshold: float = 0.5,
    budget_ms: float = DEFAULT_BUDGET_MS,
    keep_pictures: bool = False,
    on_frame: Watcher | None = None,
    boxes: Boxes | None = None,
    ids: Iterator[int] | None = None,
) -> Iterator[SignEvent | Summary]:
    """A fault in a source does not raise: it ends in a summary that is `partial` or `failed`."""
    numbers = ids or itertools.count(1)
    try:
        paths = files_of(source)
    except SourceError as fault:
        yield Chain(recognizer, numbers).summary(public_name(source), budget_ms, error=str(fault))
        return
    for path in paths:
        name = str(source if path == Path(source) else path)
        frames, chain, error = Source(path), Chain(recognizer, numbers, threshold, keep_pictures), None
        try:
            for frame in frames:
                given = partial(boxes, frames) if boxes else None
                sightings, reported = chain.step(name, frame, given, last=frames.still)
                if on_frame:
                    on_frame(frames, frame, sightings)
                yield from reported
                chain.watch.restart()
        except SourceError as fault:
            error = str(fault)
        yield from chain.finish(name)
        yield chain.summary(name, budget_ms, frames.dropped, error)
