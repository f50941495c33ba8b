"""`bench --sweep`: back ends, threads and sizes on the same frames, and the profile that they recommend."""

from __future__ import annotations

import itertools
import math
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from signproof.pipeline import BackendError
from signproof.pipeline.backends import BACKENDS
from signproof.pipeline.live.capture import Captured, open_capture
from signproof.pipeline.live.names import camera_name, is_camera
from signproof.pipeline.live.records import LiveSummary
from signproof.pipeline.live.replay import reel

from .. import options
from ..console import note
from ..cores import cores
from .measure import FlatOut, Meter
from .profile import Profile

SIZES, THREADS = ((640, 360), (1280, 720), (1920, 1080)), (1, 2, 4)
#: The share of the time that a setting may use. The rest is for the camera, and for a hotter day.
_HEADROOM = 0.7
#: This many frames are kept, this far apart, and each is shown long enough to be confirmed.
_FRAMES, _STRIDE, _HELD = 10, 8, 5


class Trial(NamedTuple):
    profile: Profile
    summary: LiveSummary
    figures: dict[str, Any]

    @property
    def fits(self) -> bool:
        profile = self.profile
        return self.summary.latency_ms["p99"] <= _HEADROOM * min(profile.budget_ms, 1000 / profile.camera.fps)

    def settings(self) -> dict[str, Any]:
        profile = self.profile
        chosen = {key: getattr(profile, key) for key in ("backend", "provider", "threads")}
        return chosen | {"size": list(profile.camera.size), "fps": profile.camera.fps}


def trials(args: Namespace, profile: Profile) -> Iterator[Trial]:
    frames = _sample(profile)
    engines = [(backend, "cpu") for backend in BACKENDS] + [("onnx", profile.provider)] * (profile.provider != "cpu")
    for backend, provider in engines:
        for threads in (count for count in THREADS if count <= cores()):
            chosen: dict[str, Any] = {"backend": backend, "provider": provider, "threads": threads}
            try:
                recognizer = options.recognizer(Namespace(**vars(args) | chosen))
            except BackendError as fault:
                note(f"Leaving out {backend}: {fault}")
                break
            if provider not in recognizer.bundle.placement.places.values():
                break
            for size in SIZES:
                tried = replace(profile, camera=replace(profile.camera, size=size), **chosen)
                pictures = [_fitted(frame, size) for frame in frames]
                shown = ((n / 30, pictures[n // _HELD % len(pictures)]) for n in itertools.count())
                meter = Meter(recognizer, tried, args.seconds or 3, args.warm_up)
                yield Trial(tried, *meter.run(FlatOut(camera_name(profile.source), shown)))


def recommend(tried: list[Trial]) -> Trial:
    """The largest size that fits, at the least CPU time; failing that, the quickest at a rate that it can keep."""
    if not tried:
        raise BackendError("no back end can run here; see `signproof doctor`")
    if fitting := [trial for trial in tried if trial.fits]:
        return min(fitting, key=lambda trial: (-math.prod(trial.profile.camera.size), trial.figures["cpu_ms"]))
    best = min(tried, key=lambda trial: trial.summary.latency_ms["p99"])
    fps = min(best.profile.camera.fps, max(1, int(_HEADROOM * 1000 / best.summary.latency_ms["p99"])))
    return best._replace(profile=replace(best.profile, camera=replace(best.profile.camera, fps=fps)))


def _sample(profile: Profile) -> list[np.ndarray]:
    def pictures() -> Iterator[np.ndarray]:
        if not is_camera(profile.source):
            yield from (picture for _, picture in reel(profile.source, 2 * _STRIDE))
            return
        with closing(open_capture(profile.source, profile.camera)) as feed:
            while True:
                if isinstance(taken := feed.take(), Captured):
                    yield taken.frame.picture
                elif taken and taken.state != "connected":
                    return

    return [_fitted(picture, SIZES[-1]) for picture in itertools.islice(pictures(), 0, _FRAMES * _STRIDE, _STRIDE)]


def _fitted(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Cut to the size's shape about the centre, so that signs keep theirs."""
    height, width = picture.shape[:2]
    scale = min(width / size[0], height / size[1])
    left, top = int((width - scale * size[0]) / 2), int((height - scale * size[1]) / 2)
    return cv2.resize(picture[top : height - top, left : width - left], size, interpolation=cv2.INTER_AREA)
