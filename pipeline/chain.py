"""The steps that recordings and cameras share: a frame's sightings, a track's event, and a source's summary."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .detection.detector import Detection
from .frames.sources import Frame
from .records import SignEvent, Summary
from .timing import Stopwatch
from .tracking.tracker import Sighting, Track

if TYPE_CHECKING:
    from .recognizer import Recognizer


def sightings_of(recognizer: Recognizer, frame: Frame, detections: list[Detection]) -> list[Sighting]:
    views = [(found.box, recognizer.guard.view(frame.picture, found.box)) for found in detections]
    return [Sighting(box, recognizer.read_view(view), view) for box, view in views]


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


def summary_of(source: str, watch: Stopwatch, signs: int, dropped: int, budget_ms: float, error: str | None) -> Summary:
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
