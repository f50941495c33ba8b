"""A thread that drains a camera, keeps its newest frame, and opens it again when it breaks."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, Protocol

from ..errors import SourceError
from ..frames.sources import Frame
from .cameras import CameraSettings, driver
from .names import camera_name, is_camera
from .records import CameraStatus
from .replay import paced, reel
from .shots import READ_TIMEOUT_S, Shot, Shots

#: Silence for this long is a stall. With `POLL_S`, it is reported within two seconds.
STALL_S, POLL_S = 1.5, 0.1
RETRY_S = 0.5
#: An RTSP camera may take ten seconds to send a key frame.
FIRST_FRAME_S = 20.0


class Captured(NamedTuple):
    frame: Frame
    #: On `perf_counter`'s clock.
    at: float


class Feed(Protocol):
    name: str
    #: Frames that will never be taken.
    dropped: int

    def take(self) -> Captured | CameraStatus | None:
        """None if nothing has happened yet. At the end, raises `EOFError`, or `SourceError` with the cause."""

    def close(self) -> None: ...


def open_capture(source: str | Path, settings: CameraSettings, loop: bool = False, wait: bool = False) -> Capture:
    if is_camera(source):
        return Capture(camera_name(source), driver(str(source), settings), wait=wait)
    return Capture(camera_name(source), lambda: paced(reel(source, settings.fps, loop)), recorded=True)


class Capture:
    """A camera that never gave a frame is an error, unless told to `wait`. One that did is retried for ever."""

    def __init__(self, name: str, connect: Callable[[], Shots], recorded: bool = False, wait: bool = False) -> None:
        self.name, self.dropped = name, 0
        self._connect, self._recorded, self._wait = connect, recorded, wait
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._newest: Captured | None = None
        self._statuses: deque[CameraStatus] = deque(maxlen=100)
        self._end: BaseException | None = None
        self._state, self._count, self._time = "opening", 0, -1.0
        self._origin = self._heard = perf_counter()
        self._thread = threading.Thread(target=self._drain, name="capture", daemon=True)
        self._thread.start()

    def take(self) -> Captured | CameraStatus | None:
        with self._changed:
            self._changed.wait_for(lambda: self._statuses or self._newest or self._end, POLL_S)
            # A frame from before a loss is given before the news of it.
            if self._statuses and not (self._newest and self._statuses[0].time_s > self._newest.frame.time + 0.001):
                return self._statuses.popleft()
            if self._newest:
                newest, self._newest = self._newest, None
                return newest
            if self._end:
                raise self._end
            silence = perf_counter() - self._heard
            if self._state == "connected" and silence > STALL_S:
                self._report("stalled", f"no frame for {silence:.1f} s")
            if not self._count and not self._wait and silence > FIRST_FRAME_S:
                raise SourceError(f"{self.name}: no frame came in {FIRST_FRAME_S:g} s")
            return None

    def close(self) -> None:
        self._closed.set()
        self._thread.join(READ_TIMEOUT_S + RETRY_S)

    def _drain(self) -> None:
        end: BaseException = EOFError()
        try:
            while not self._closed.is_set():
                try:
                    with closing(self._connect()) as shots:
                        for shot in shots:
                            if self._closed.is_set():
                                return
                            self._offer(shot)
                    return
                except SourceError as fault:
                    if self._recorded:
                        raise
                    if not (self._count or self._wait):
                        raise SourceError(f"{self.name}: {fault}") from None
                    self._report("lost", str(fault))
                self._closed.wait(RETRY_S)
        except Exception as fault:  # raised again in the thread that takes frames
            end = fault
        finally:
            with self._changed:
                self._end = end
                self._changed.notify()

    def _offer(self, shot: Shot) -> None:
        with self._changed:
            self._origin = self._origin if self._count else shot.captured
            self._heard, self._time = perf_counter(), max(shot.captured - self._origin, self._time + 1e-4, 0)
            self._report("connected", "{1}x{0}".format(*shot.picture.shape), self._time)
            self.dropped += shot.missed + (self._newest is not None)
            self._count += shot.missed
            self._newest = Captured(Frame(self._count, self._time, shot.picture), shot.captured)
            self._count += 1
            self._changed.notify()

    def _report(self, state: str, detail: str, time: float | None = None) -> None:
        with self._changed:
            if state != self._state:
                if time is None:
                    time = max(perf_counter() - self._origin, self._time + 0.002) if self._count else 0
                self._state = state
                self._statuses.append(CameraStatus(self.name, state, detail, round(time, 3)))
                self._changed.notify()
