"""One camera's frames through every stage: detect, read, track and certify."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from .detector import Detection
from .records import SignEvent, Summary
from .sources import Frame
from .timing import Stopwatch
from .tracker import Sighting, Track, Tracker

if TYPE_CHECKING:
    from .recognizer import Recognizer


class Chain:
    def __init__(
        self, recognizer: Recognizer, ids: Iterator[int], threshold: float = 0.5, keep_pictures: bool = False
    ) -> None:
        self.recognizer, self.tracker, self.watch = recognizer, Tracker(keep_pictures), Stopwatch()
        self._ids, self._threshold, self._signs = ids, threshold, 0

    def step(
        self, source: str, frame: Frame, boxes: Callable[[Frame], list[Detection]] | None = None, last: bool = False
    ) -> tuple[list[Sighting], list[SignEvent]]:
        """What this frame shows, and the signs that have now passed. The wait for the frame counts as decoding."""
        recognizer, lap = self.recognizer, self.watch.lap
        lap()
        detections = boxes(frame) if boxes else recognizer.detect(frame.picture, self._threshold)
        lap()
        views = [(found.box, recognizer.guard.view(frame.picture, found.box)) for found in detections]
        sightings = [Sighting(box, recognizer.read_view(view), view) for box, view in views]
        lap()
        ended = self.tracker.update(frame, sightings) + (self.tracker.finish() if last else [])
        lap()
        reported = self._report(source, ended)
        lap()
        return sightings, reported

    def finish(self, source: str) -> list[SignEvent]:
        """The signs that were still in sight."""
        return self._report(source, self.tracker.finish())

    def summary(self, source: str, budget_ms: float, dropped: int = 0, error: str | None = None) -> Summary:
        """Of the frames since the last summary."""
        watch, signs, self.watch, self._signs = self.watch, self._signs, Stopwatch(), 0
        return _summary(source, watch, signs, dropped, budget_ms, error)

    def _report(self, source: str, tracks: list[Track]) -> list[SignEvent]:
        self._signs += len(tracks)
        return [sign_event(self.recognizer, source, next(self._ids), track) for track in tracks]


def sign_event(recognizer: Recognizer, source: str, number: int, track: Track, search: bool = True) -> SignEvent:
    """Each track is proven once, on its clearest frame. Without `search`, the largest proven noise is not sought."""
    verdict = track.verdict()
    frame, (box, reading, view), picture = verdict.best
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
        proven_noise=recognizer.guard.proven_noise(view, reading.label) if recognizer.threats and search else None,
        pixels=view.pixels,
        picture=picture,
        time_s=round(verdict.time, 3),
    )


def _summary(source: str, watch: Stopwatch, signs: int, dropped: int, budget_ms: float, error: str | None) -> Summary:
    return Summary(
        source=source,
        status="complete" if error is None else "partial" if watch.frames.count else "failed",
        error=error,
        frames=watch.frames.count,
        dropped=dropped,
        signs=signs,
        latency_ms=watch.frames.percentiles(),
        stages_ms={stage: times.percentiles() for stage, times in watch.stages.items()},
        budget_ms=budget_ms,
        overruns=watch.frames.over(budget_ms),
    )
