"""The board cameras are stand-ins, which follow picamera2's `picamera2.py` and OpenCV's `cap_v4l.cpp`."""

import sys
import time
from concurrent.futures import TimeoutError
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from signproof.pipeline import InputError, SourceError
from signproof.pipeline.live.cameras import CameraSettings, driver
from signproof.pipeline.live.names import camera_name, is_camera
from signproof.pipeline.live.rtsp import StreamClock


class Picamera2:
    camera_controls = ("FrameDurationLimits", "ExposureTime", "AeExposureMode")
    opened = None

    def __init__(self, camera_num):
        Picamera2.opened, self.calls, self.held = self, [], 0
        self.stamps = [time.monotonic_ns() - ago * 10**6 for ago in (400, 367, 267)]

    global_camera_info = staticmethod(lambda: [{"Num": 0}])

    def create_video_configuration(self, main, controls, buffer_count=6, queue=True):
        return {"main": {"format": "XBGR8888"} | main, "controls": controls, "queue": queue}

    def configure(self, config):
        self.config = config

    def capture_request(self, wait=None):
        assert self.calls == ["start"] and type(wait) is float, "this would block for ever"
        if not self.stamps:
            raise TimeoutError
        red = {"RGB888": (0, 0, 255), "BGR888": (255, 0, 0), "XBGR8888": (255, 0, 0, 255)}[
            self.config["main"]["format"]
        ]
        metadata = {"SensorTimestamp": self.stamps.pop(0), "FrameDuration": 33333}
        self.held += 1
        return SimpleNamespace(
            make_array=lambda name: np.full((*self.config[name]["size"][::-1], len(red)), red, np.uint8),
            get_metadata=lambda: metadata,
            release=lambda: setattr(self, "held", self.held - 1),
        )

    def __getattr__(self, name):
        assert name in ("start", "cancel_all_and_flush", "close")
        return lambda: self.calls.append(name)


def test_picamera_gives_bgr_stamped_by_the_sensor_and_closes_after_a_timeout(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    shots = []
    with pytest.raises(SourceError, match="picamera2: TimeoutError"):
        shots.extend(driver("picamera:0", CameraSettings((64, 48), exposure_ms=2))())
    camera = Picamera2.opened
    assert (shots[0].picture.shape, shots[0].picture[0, 0].tolist()) == ((48, 64, 3), [0, 0, 255])
    assert [shot.missed for shot in shots] == [0, 0, 2] and time.perf_counter() - shots[-1].captured >= 0.26
    assert camera.config["controls"] == {"FrameDurationLimits": (33333, 33333), "ExposureTime": 2000}
    assert (camera.calls[1:], camera.held, camera.config["queue"]) == (["cancel_all_and_flush", "close"], 0, False)
    with pytest.raises(SourceError, match="no such camera"):
        next(driver("picamera:1", CameraSettings())())
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(SourceError, match="picamera2 does not load"):
        next(driver("picamera:0", CameraSettings())())


def test_v4l2_is_set_up_stamped_by_the_driver_and_released_when_unplugged(monkeypatch):
    given, grabs = {}, [False, True, True]
    device = SimpleNamespace(
        set=given.__setitem__,
        get=lambda key: {cv2.CAP_PROP_POS_MSEC: 1000 * time.monotonic() - 300}[key],
        isOpened=lambda: True,
        grab=grabs.pop,
        retrieve=lambda: (True, np.zeros((48, 64, 3), np.uint8)),
        release=lambda: given.update(released=True),
    )
    monkeypatch.setattr(cv2, "VideoCapture", lambda path, api: device)
    shots = []
    with pytest.raises(SourceError, match="gives no frames"):
        shots.extend(driver("/dev/null", CameraSettings((64, 48), exposure_ms=2))())
    assert len(shots) == 2 and time.perf_counter() - shots[-1].captured >= 0.29 and given["released"]
    assert [given[key] for key in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE)] == [
        64,
        1,
        20,
    ]


def test_a_device_that_is_no_camera_is_named_as_such():
    with pytest.raises(SourceError, match="not a camera"):
        next(driver("/dev/null", CameraSettings())())


def test_a_streams_backlog_counts_as_latency_and_its_drift_does_not():
    now = [100.0]
    clock = StreamClock(lambda: now[0])

    def packet(stamp, waited, work):
        now[0] += waited
        age = now[0] - clock.arrival(stamp)
        now[0] += work
        clock.ask()
        return round(age, 3)

    assert {packet(0.099 * n, 0.09, 0.01) for n in range(5000)} == {0}
    assert [packet(495 + 0.1 * n, 0.09 * (not n), 0.3) for n in range(4)] == [0, 0.2, 0.4, 0.6]
    with pytest.raises(SourceError, match="fallen behind"):
        [packet(495.4 + 0.1 * n, 0, 0.3) for n in range(20)]


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://me:se@cret@cam/live?token=cret",
        "RTSP://me:se/cret@cam:554/user=me&password=cret",
        "rtsp:/me:cret@cam",
        "rtsp://cam/live?token=se@cret",
        "rtsp://me:se\ncret@cam",
        "gst:rtspsrc user-pw=cret location=rtsp://cam",
    ],
)
def test_a_cameras_name_holds_no_password(source):
    assert is_camera(source) and "cret" not in camera_name(source)


@pytest.mark.parametrize("source", ["picamera:", "csi:0 ! filesink", "rtsp:cam"])
def test_a_malformed_name_is_wrong_usage(source):
    with pytest.raises(InputError):
        driver(source, CameraSettings())
