"""Pictures and video files, as timed BGR frames."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from ..errors import SourceError
from .pictures import PICTURE_SUFFIXES, read_picture, turned

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

MAX_VIDEO_PIXELS = 8192 * 4320
# Naming the demuxers keeps out playlists, which open other files and URLs, and text, which FFmpeg would draw.
_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,h264,hevc,mjpeg,yuv4mpegpipe"
# FFmpeg counts the padding of each row too.
_LIMIT: dict[str, Any] = {"max_pixels": str(MAX_VIDEO_PIXELS * 21 // 20)}
_MOST_B_FRAMES, _MOST_FRAMING_BYTES, _TS_PACKET_SIZES = 8, 256, (188, 192, 204)


class Frame(NamedTuple):
    number: int
    #: Seconds from the source's first frame.
    time: float
    picture: np.ndarray


class Decoded(NamedTuple):
    """A frame before its conversion to BGR, which a frame that is not searched is spared."""

    number: int
    time: float
    raw: VideoFrame | np.ndarray
    mirrored: bool = False

    def frame(self) -> Frame:
        picture = self.raw if isinstance(self.raw, np.ndarray) else _upright(self.raw, self.mirrored)
        return Frame(self.number, self.time, picture)


class _Damage(Exception):
    """Ends the fast reading of a file."""


class Source:
    """Iterating gives every frame that can be read, and then raises `SourceError` if that was not all of them."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        self.path, self._threads = path, threads
        self.still = path.suffix.lower() in PICTURE_SUFFIXES
        #: As the file declares them, once iteration has begun: its length, a frame's, and its creation time.
        self.seconds: float | None = None
        self.period = 0.0
        self.created: str | None = None
        self.dropped = 0
        #: When the video was ready to decode, on `perf_counter`'s clock. Opening it is no frame's work.
        self.opened = 0.0

    def __iter__(self) -> Iterator[Frame]:
        return (decoded.frame() for decoded in self.decoded())

    def decoded(self) -> Iterator[Decoded]:
        if self.still:
            yield Decoded(0, 0.0, read_picture(self.path))
            return
        given = 0
        try:
            for decoded in self._read(salvage=False):
                yield decoded
                given += 1
        except _Damage:
            # How FFmpeg patches over damage depends on its threads, and the pixels must not. So start again on one.
            yield from itertools.islice(self._read(salvage=True), given, None)
            raise SourceError(f"{self.path}: some frames are damaged or cut") from None

    def _read(self, salvage: bool) -> Iterator[Decoded]:
        import av

        try:
            if not self.path.stat().st_size:
                raise SourceError(f"{self.path}: the file is empty")
            options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
            # Cameras write tags in any encoding. PyAV 19 allows for that by itself, and drops the option.
            lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
            # Opening decodes a frame or two, so the limit on size is needed already.
            container = av.open(f"file:{self.path}", options=dict(_LIMIT), container_options=options, **lenient)
        except (av.error.InvalidDataError, av.error.ArgumentError, av.error.EOFError, UnicodeError):
            raise SourceError(f"{self.path}: not a video, or one cut off before its index") from None
        except (OSError, av.FFmpegError) as fault:
            raise SourceError(f"{self.path}: {fault.strerror}") from None
        self.opened = perf_counter()
        with container:
            try:
                yield from self._frames(container, self._track(container, salvage), salvage)
            except av.FFmpegError as fault:
                if not salvage:
                    raise _Damage from None
                raise SourceError(f"{self.path}: reading stopped: {fault.strerror}") from None

    def _track(self, container: InputContainer, salvage: bool) -> VideoStream:
        import av

        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise SourceError(f"{self.path}: the file has no video track that can be decoded")
        codec = stream.codec_context
        if codec.width * codec.height > MAX_VIDEO_PIXELS:
            raise SourceError(f"{self.path}: {codec.width}x{codec.height} is past the limit of 8192x4320")
        # These two decoders pass over damage in silence unless told to stop at it.
        strict = {"err_detect": "explode"} if codec.name in ("hevc", "mjpeg") and not salvage else {}
        codec.options = {**_LIMIT, **strict}
        codec.thread_type, codec.thread_count = "FRAME", 1 if salvage else self._threads
        self.period = 1 / float(stream.guessed_rate or 25)
        self.created = container.metadata.get("creation_time")
        self.seconds = container.duration / av.time_base if container.duration else None
        if _kind(container) == "avi" and stream.frames:
            # FFmpeg scales an AVI's duration to the bytes that remain, which would hide a cut.
            self.seconds = float(stream.frames * (stream.time_base or 0))
        return stream

    def _frames(self, container: InputContainer, stream: VideoStream, salvage: bool) -> Iterator[Decoded]:
        import av

        kind, extent, tick = _kind(container), _Extent(), float(stream.time_base or 0)
        held: list[Decoded] = []
        count, time, origin, mirrored = 0, 0.0, None, False
        for packet in container.demux():
            extent.add(packet)
            if packet.stream is not stream:
                continue
            try:
                decoded = stream.decode(packet)
            except av.FFmpegError:
                if not salvage:
                    raise
                self.dropped += 1
                continue
            if not salvage and (packet.is_corrupt or any(frame.is_corrupt for frame in decoded)):
                raise _Damage
            for frame in decoded:
                # AVI stamps frames in the order they are stored, which is not the order they are shown.
                stamped = ((frame.dts if kind == "avi" else frame.pts) or 0) * tick
                if origin is None:
                    origin, mirrored = stamped, _is_mirrored(frame)
                time = stamped - origin if stamped - origin > time or not count else time + self.period
                held.append(Decoded(count, round(time, 6), frame, mirrored))
                count += 1
                # B frames are built on the frame after them, so they wait until that one has proved sound.
                if salvage or frame.pict_type != av.video.frame.PictureType.B or len(held) > _MOST_B_FRAMES:
                    yield from held
                    held.clear()
        yield from held
        if not count:
            raise SourceError(f"{self.path}: no frame could be decoded: it is damaged, or past the limit of 8192x4320")
        # Matroska's and FLV's durations count from 0, and the others' from the first packet.
        start = 0 if kind in ("matroska", "flv") else (container.start_time or 0) / av.time_base
        if self.seconds and extent.reached - start < self.seconds - max(0.1, 1.5 * self.period):
            raise SourceError(f"{self.path}: the file is cut short, at {time:.1f} s of {self.seconds:.1f} s")
        # A stream that declares no length shows a cut by ending inside a packet.
        size = container.size or 0
        if (kind == "mpegts" and all(size % packet_size for packet_size in _TS_PACKET_SIZES)) or (
            kind == "matroska" and not self.seconds and size - extent.end > _MOST_FRAMING_BYTES
        ):
            raise SourceError(f"{self.path}: the file is cut short, at {time:.1f} s")
        if kind == "matroska" and extent.skipped and count < time / self.period:
            raise SourceError(f"{self.path}: part of the file is damaged, and its frames are missing")


class _Extent:
    """How far a file's packets reach in time, and whether FFmpeg stepped over bytes between them."""

    def __init__(self) -> None:
        self.reached, self.skipped = 0.0, False
        self._start = self.end = 0

    def add(self, packet: Packet) -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            self.reached = max(self.reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.pos is not None:
            self.skipped |= 0 < self.end < packet.pos - _MOST_FRAMING_BYTES
            # Packets of one block share a position.
            self._start, self.end = packet.pos, (self.end if packet.pos == self._start else packet.pos) + packet.size


def _kind(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def _is_mirrored(frame: VideoFrame) -> bool:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return a * d < b * c


def _upright(frame: VideoFrame, mirrored: bool) -> np.ndarray:
    # Twice as fast as asking FFmpeg for BGR, for the same pixels.
    picture = cv2.cvtColor(frame.to_ndarray(format="rgb24", threads=1), cv2.COLOR_RGB2BGR)
    picture = cv2.flip(picture, 0) if mirrored else picture
    return turned(picture, -round(frame.rotation) % 360)
