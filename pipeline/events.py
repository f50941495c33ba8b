"""The whole chain over a source: frames in, one event per sign and a summary out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .detector import Detection
from .errors import SourceError
from .records import SignEvent, Summary
from .sources import Frame, Source, files_of, public_name
from .timing import DEFAULT_BUDGET_MS, STAGES, Stopwatch, percentiles
from .tracker import Sighting, Track, Tracker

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
        yield _summary(public_name(source), Stopwatch(), 0, 0, budget_ms, str(fault))
        return
    for path in paths:
        name = str(source if path == Path(source) else path)
        frames, tracker, watch = Source(path), Tracker(keep_pictures), Stopwatch()
        signs, error = 0, None
        try:
            for frame in frames:
                watch.lap()
                detections = boxes(frames, frame) if boxes else recognizer.detect(frame.picture, threshold)
                watch.lap()
                views = [(found.box, recognizer.guard.view(frame.picture, found.box)) for found in detections]
                sightings = [Sighting(box, recognizer.read_view(view), view) for box, view in views]
                watch.lap()
                ended = tracker.update(frame, sightings) + (tracker.finish() if frames.still else [])
                watch.lap()
                reported = [_event(recognizer, name, next(numbers), track) for track in ended]
                watch.lap()
                if on_frame:
                    on_frame(frames, frame, sightings)
                signs += len(reported)
                yield from reported
                watch.restart()
        except SourceError as fault:
            error = str(fault)
        for track in tracker.finish():
            signs += 1
            yield _event(recognizer, name, next(numbers), track)
        yield _summary(name, watch, signs, frames.dropped, budget_ms, error)


def _event(recognizer: Recognizer, source: str, number: int, track: Track) -> SignEvent:
    """Each track is proven once, on its clearest frame."""
    frame, (box, reading, view), picture = track.verdict().best
    return SignEvent(
        id=number,
        source=source,
        bundle=recognizer.bundle.checksum,
        backend=recognizer.backend,
        label=reading.label,
        confidence=reading.confidence,
        base_label=reading.base_label,
        overruled=reading.overruled,
        features=reading.features,
        start_s=round(track.start, 3),
        end_s=round(track.end, 3),
        frames_read=track.frames(),
        frames_agreeing=track.frames(reading.label),
        frames_overruled=track.frames(overruled=True),
        frame=frame,
        box=box,
        certificates=tuple(recognizer.guard.certify(view, threat) for threat in recognizer.threats),
        proven_noise=recognizer.guard.proven_noise(view, reading.label) if recognizer.threats else None,
        pixels=view.pixels,
        picture=picture,
    )


def _summary(source: str, watch: Stopwatch, signs: int, dropped: int, budget_ms: float, error: str | None) -> Summary:
    table = watch.table()
    totals = table.sum(1)
    return Summary(
        source=source,
        status="complete" if error is None else "partial" if len(table) else "failed",
        error=error,
        frames=len(table),
        dropped=dropped,
        signs=signs,
        latency_ms=percentiles(totals),
        stages_ms={stage: percentiles(column) for stage, column in zip(STAGES, table.T, strict=True)},
        budget_ms=budget_ms,
        overruns=int((totals > budget_ms).sum()),
    )
