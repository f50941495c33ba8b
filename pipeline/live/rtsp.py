"""Network cameras."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter

from ..errors import SourceError
from ..frames.sources import MAX_VIDEO_PIXELS
from .shots import OPEN_TIMEOUT_S, READ_TIMEOUT_S, Shot, Shots


def rtsp(url: str) -> Shots:
    import av

    # TCP loses no packets. Probing would hold back the first seconds, and the decoder needs none of it.
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "probesize": "32", "fpsprobesize": "0"}
    try:
        with av.open(url, format="rtsp", container_options=options, timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S)) as stream:
            if not stream.streams.video or stream.streams.video[0].codec_context is None:
                raise SourceError("the stream has no video that can be decoded")
            stream.streams.video[0].codec_context.options = {"max_pixels": str(2 * MAX_VIDEO_PIXELS)}
            clock, keyed = StreamClock(), False
            for packet in stream.demux(video=0):
                stamp = packet.pts if packet.dts is None else packet.dts
                captured = clock.arrival(None if stamp is None else float(stamp * (packet.time_base or 0)))
                keyed = keyed or packet.is_keyframe
                try:
                    frames = packet.decode() if keyed else []
                except av.error.InvalidDataError:
                    frames = []
                for frame in frames:
                    assert isinstance(frame, av.VideoFrame)
                    yield Shot(frame.to_ndarray(format="bgr24"), captured)
                clock.ask()
    # Only `strerror`: the whole message holds the URL, and so its password.
    except av.error.ExitError:
        raise SourceError("the stream timed out") from None
    except (av.FFmpegError, OSError, ValueError) as fault:
        raise SourceError(getattr(fault, "strerror", None) or "not a URL that can be opened") from None
    raise SourceError("the stream ended")


class StreamClock:
    """When a packet reached this machine, though it may then have sat in the socket behind others."""

    def __init__(self, now: Callable[[], float] = perf_counter) -> None:
        self._now, self._offset = now, float("inf")
        self.ask()

    def ask(self) -> None:
        self._asked = self._now()

    def arrival(self, stamp: float | None) -> float:
        now = self._now()
        if stamp is None:
            return now
        # A packet that had to be waited for was not queued. Starting afresh there also cancels the clocks' drift.
        self._offset = now - stamp if now - self._asked > 0.002 else min(self._offset, now - stamp)
        if now - stamp - self._offset > READ_TIMEOUT_S:
            raise SourceError("decoding has fallen behind the stream; lower its size or rate")
        return stamp + self._offset
