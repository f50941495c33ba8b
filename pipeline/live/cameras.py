"""One connection to each kind of camera, as a generator of frames that raises `SourceError` when it breaks."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import cv2

from ..errors import InputError, SourceError
from ..frames.pictures import OPENCV_VERSION, TURNS
from ..frames.sources import MAX_VIDEO_PIXELS
from .names import camera_name
from .rtsp import rtsp
from .shots import OPEN_TIMEOUT_S, READ_TIMEOUT_S, Shot, Shots

_SINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1"
_V4L2_MANUAL_EXPOSURE, _V4L2_AUTO_EXPOSURE, _LIBCAMERA_SHORT_EXPOSURE = 1, 3, 1


@dataclass(frozen=True)
class CameraSettings:
    """Size, rate and exposure are asked of a local camera. A stream or a file comes as it is."""

    size: tuple[int, int] = (1280, 720)
    fps: float = 30
    #: Degrees clockwise that bring the picture upright.
    rotation: int = 0
    #: 0 leaves it to the camera.
    exposure_ms: float = 0

    def __post_init__(self) -> None:
        sides = len(self.size) == 2 and all(type(side) is int and 32 <= side <= 8192 for side in self.size)
        if not sides or self.size[0] * self.size[1] > MAX_VIDEO_PIXELS:
            raise InputError(f"size must be a width and a height from 32x32 to 8192x4320, not {list(self.size)}")
        if not 1 <= self.fps <= 240:
            raise InputError(f"fps must be from 1 to 240, not {self.fps}")
        if self.rotation not in (0, *TURNS):
            raise InputError(f"rotation must be 0, 90, 180 or 270, not {self.rotation}")
        if not 0 <= self.exposure_ms <= 1000 / self.fps:
            raise InputError(f"exposure_ms must be from 0 (automatic) to one frame, {1000 / self.fps:.1f}")


def driver(source: str, settings: CameraSettings) -> Callable[[], Shots]:
    kind, _, rest = source.partition(":")
    if kind in ("picamera", "csi"):
        if not re.fullmatch(r"[0-9]{1,2}", rest):
            raise InputError(f"{source}: give the camera's number, as in {kind}:0")
        if kind == "picamera":
            return partial(_picamera, int(rest), settings)
        return partial(_gstreamer, csi_pipeline(int(rest), settings))
    if kind == "gst":
        return partial(_gstreamer, rest if "appsink" in rest else f"{rest} ! {_SINK}")
    if source.startswith("/dev/"):
        return partial(_v4l2, source, settings)
    if not rest.startswith("//"):
        raise InputError(f"{camera_name(source)} must be followed by //, as in rtsp://host/path")
    return partial(rtsp, f"{kind.lower()}:{rest}")


def csi_pipeline(sensor: int, settings: CameraSettings) -> str:
    (width, height), nanoseconds = settings.size, round(1e6 * settings.exposure_ms)
    exposure = f' exposuretimerange="{nanoseconds} {nanoseconds}"' if nanoseconds else ""
    return (
        f"nvarguscamerasrc sensor-id={sensor}{exposure} ! "
        f"video/x-raw(memory:NVMM),width={width},height={height},framerate={round(settings.fps)}/1,format=NV12 ! "
        f"nvvidconv ! video/x-raw,format=BGRx ! {_SINK} sync=false"
    )


def _from_monotonic(seconds: float) -> float:
    """A driver's timestamp, unless it is plainly on another clock."""
    age = time.monotonic() - seconds
    return perf_counter() - (age if 0 <= age < READ_TIMEOUT_S else 0)


def _v4l2(path: str, settings: CameraSettings) -> Shots:
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as fault:
        hint = "; add the user to the group video" if isinstance(fault, PermissionError) else ""
        raise SourceError(f"{fault.strerror}{hint}") from None
    device = cv2.VideoCapture(path, cv2.CAP_V4L2)
    # USB 2 cannot carry 720p at 30 a second uncompressed. With one buffer, every other frame would be missed.
    device.set(cv2.CAP_PROP_FOURCC, int.from_bytes(b"MJPG", "little"))
    device.set(cv2.CAP_PROP_FRAME_WIDTH, settings.size[0])
    device.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.size[1])
    device.set(cv2.CAP_PROP_FPS, settings.fps)
    device.set(cv2.CAP_PROP_BUFFERSIZE, 2)
    # The camera keeps its mode between runs, so automatic must be asked for too.
    device.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL_EXPOSURE if settings.exposure_ms else _V4L2_AUTO_EXPOSURE)
    if settings.exposure_ms:
        device.set(cv2.CAP_PROP_EXPOSURE, max(1, round(10 * settings.exposure_ms)))
    refusal = "not a camera, or in use by another program"
    yield from _opencv(device, refusal, lambda: _from_monotonic(device.get(cv2.CAP_PROP_POS_MSEC) / 1000))


def _gstreamer(pipeline: str) -> Shots:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):  # type: ignore[arg-type, unused-ignore]
        raise SourceError("this OpenCV has no GStreamer; use the system's, as the installer does, and not pip's")
    # Older builds refuse to open when given a timeout. There, the service's watchdog ends a hang.
    timed = OPENCV_VERSION >= (4, 8)
    ms = int(1000 * OPEN_TIMEOUT_S)
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 2 * ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, ms] if timed else []
    device = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, limits)
    yield from _opencv(device, "GStreamer could not start the pipeline; try it in gst-launch-1.0", perf_counter)


def _opencv(device: cv2.VideoCapture, refusal: str, stamp: Callable[[], float]) -> Shots:
    try:
        if not device.isOpened():
            raise SourceError(refusal)
        while device.grab():
            captured = stamp()
            good, picture = device.retrieve()
            if good and picture is not None:
                if picture.shape[2:] != (3,):
                    raise SourceError("the camera's frames are not BGR")
                yield Shot(picture, captured)
        raise SourceError("the camera gives no frames")
    except cv2.error as fault:
        raise SourceError(f"OpenCV: {fault.err}") from None
    finally:
        device.release()


def _picamera(number: int, settings: CameraSettings) -> Shots:
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as fault:  # the second is numpy 2 under a module built for numpy 1
        raise SourceError(f"picamera2 does not load ({fault}); the installer sets it up") from None
    try:
        if number >= len(Picamera2.global_camera_info()):
            raise SourceError("no such camera; check its cable, and `rpicam-hello --list-cameras`")
        with closing(Picamera2(number)) as camera:
            try:
                yield from _requests(camera, settings)
            finally:
                camera.cancel_all_and_flush()
    except SourceError:
        raise
    except Exception as fault:  # picamera2 raises built-in errors of many kinds, and a timeout has no text
        raise SourceError(f"picamera2: {str(fault) or type(fault).__name__}") from None


def _requests(camera: Any, settings: CameraSettings) -> Shots:
    wanted: dict[str, Any] = {"FrameDurationLimits": (round(1e6 / settings.fps),) * 2}
    if settings.exposure_ms:
        wanted["ExposureTime"] = round(1000 * settings.exposure_ms)
    else:
        wanted["AeExposureMode"] = _LIBCAMERA_SHORT_EXPOSURE  # gain before time, against blur
    controls = {name: value for name, value in wanted.items() if name in camera.camera_controls}
    # libcamera's RGB888 is B, G, R in memory.
    main = {"size": settings.size, "format": "RGB888"}
    camera.configure(camera.create_video_configuration(main=main, controls=controls, buffer_count=4, queue=False))
    camera.start()
    last = None
    while True:
        request = camera.capture_request(wait=READ_TIMEOUT_S if last else OPEN_TIMEOUT_S)
        try:
            picture, metadata = request.make_array("main"), request.get_metadata()
        finally:
            request.release()
        stamp = metadata["SensorTimestamp"] / 1e9
        period = metadata.get("FrameDuration", 1e6 / settings.fps) / 1e6
        yield Shot(picture, _from_monotonic(stamp), max(0, round((stamp - last) / period) - 1) if last else 0)
        last = stamp
