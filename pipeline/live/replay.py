"""Files standing in for a camera."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from time import perf_counter

import numpy as np

from ..frames.listing import files_of
from ..frames.sources import Source
from .shots import Shot, Shots

#: A picture is held for this long, as a camera that looked at it would.
STILL_S = 0.5
#: A decoder that is further behind than this will not catch up.
_HOPELESS_S = 1.0
#: While catching up, a frame is still given this often.
_SKIPPING_S = 0.2

#: Seconds from the first frame, and the picture.
Reel = Iterable[tuple[float, np.ndarray]]


def reel(source: str | Path, fps: float, loop: bool = False) -> Iterator[tuple[float, np.ndarray]]:
    """A file, or a folder's files one after another, on one clock."""
    paths, start = files_of(source), 0.0
    while True:
        for path in paths:
            frames, moment, period = Source(path), 0.0, 1 / fps
            for frame in frames:
                held = [index / fps for index in range(max(1, round(STILL_S * fps)))] if frames.still else [frame.time]
                for now in held:
                    moment, period = now, now - moment or period
                    yield start + now, frame.picture
            start += moment + period
        if not loop:
            return


def paced(frames: Reel) -> Shots:
    """Each frame counts as captured when it is due, so a late decoder shows as latency and drops."""
    origin, last, given, missed = None, 0.0, 0.0, 0
    for moment, picture in frames:
        now = perf_counter()
        origin = now - moment if origin is None or now - origin - moment > _HOPELESS_S else origin
        late, period, last = now - origin - moment, moment - last, moment
        # If the next frame is due already, a camera would be showing that one.
        if 0 < period < late and now - given < _SKIPPING_S:
            missed += 1
            continue
        time.sleep(max(0, -late))
        yield Shot(picture, origin + moment, missed)
        given, missed = perf_counter(), 0
    if missed and origin is not None:
        yield Shot(picture, origin + moment, missed - 1)
