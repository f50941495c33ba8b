"""Pictures, folders and video files, as timed BGR frames."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from .errors import SourceError
from .pictures import PICTURE_SUFFIXES, read_picture

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".h264"})
MAX_VIDEO_PIXELS = 8192 * 4320
# Naming the demuxers keeps out playlists, which open other files and URLs, and text, which FFmpeg would draw.
_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,h264,hevc,mjpeg,yuv4mpegpipe"
_LIVE = re.compile(r"\w+://|/dev/video|(picamera|csi):\d+$")
_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


class Frame(NamedTuple):
    number: int
    #: Seconds from the source's first frame.
    time: float
    picture: np.ndarray


def public_name(source: str | Path) -> str:
    """Without the password or token that a URL may hold."""
    return re.sub(r"^(\w+://)(?:.*@)?([^/?]*).*", r"\1\2", str(source))


def files_of(source: str | Path) -> list[Path]:
    """A file itself, or the pictures and videos under a folder, by name. Hidden ones are passed over."""
    path = Path(source)
    if _LIVE.match(str(source)):
        raise SourceError(f"{public_name(source)}: cameras and URLs cannot be read; give a file or a folder")
    if not os.path.isdir(source):
        return [path]

    def refuse(fault: OSError) -> None:
        raise SourceError(f"{fault.filename}: {fault.strerror}")

    files = []
    for folder, folders, names in os.walk(path, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    files = sorted(file for file in files if file.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES)
    if not files:
        raise SourceError(f"{source}: the folder holds no pictures or videos")
    return files


class Source:
    """Iterating gives every frame that can be read, and then raises `SourceError` if that was not all of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.still = path.suffix.lower() in PICTURE_SUFFIXES
        #: As the file declares it, once iteration has begun.
        self.seconds: float | None = None
        self.dropped = 0

    def __iter__(self) -> Iterator[Frame]:
        if self.still:
            yield Frame(0, 0.0, read_picture(self.path))
            return
        import av

        try:
            if not self.path.stat().st_size:
                raise SourceError(f"{self.path}: the file is empty")
            options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
            container = av.open(f"file:{self.path}", container_options=options)
        except (av.error.InvalidDataError, av.error.ArgumentError, av.error.EOFError):
            raise SourceError(f"{self.path}: not a video, or one cut off before its index") from None
        except (OSError, av.FFmpegError) as fault:
            raise SourceError(f"{self.path}: {fault.strerror}") from None
        with container:
            try:
                yield from self._frames(container)
            except av.FFmpegError as fault:
                raise SourceError(f"{self.path}: reading stopped: {fault.strerror}") from None

    def _frames(self, container: InputContainer) -> Iterator[Frame]:
        import av

        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise SourceError(f"{self.path}: the file has no video track that can be decoded")
        width, height = stream.codec_context.width, stream.codec_context.height
        if width * height > MAX_VIDEO_PIXELS:
            raise SourceError(f"{self.path}: {width}x{height} is past the limit of 8192x4320")
        stream.codec_context.options = {"max_pixels": str(2 * MAX_VIDEO_PIXELS)}
        period = 1 / float(stream.guessed_rate or 25)
        self.seconds = container.duration / av.time_base if container.duration else None
        kind = container.format.name.split(",")[0]
        if kind == "avi" and stream.frames:
            # FFmpeg scales an AVI's duration to the bytes that remain, which would hide a cut.
            self.seconds = float(stream.frames * (stream.time_base or 0))
        count, time, origin, reached, damaged = 0, 0.0, None, 0.0, False
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and packet.time_base:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            try:
                decoded = stream.decode(packet)
            except av.error.InvalidDataError:
                self.dropped += 1
                continue
            damaged = damaged or packet.is_corrupt
            for frame in decoded:
                damaged = damaged or frame.is_corrupt
                # AVI stamps frames in the order they are stored, which is not the order they are shown.
                stamped = float(((frame.dts if kind == "avi" else frame.pts) or 0) * (stream.time_base or 0))
                origin = stamped if origin is None else origin
                stamped -= origin
                time = stamped if stamped > time or not count else time + period
                yield Frame(count, time, _upright(frame))
                count += 1
        if not count:
            raise SourceError(f"{self.path}: no frame could be decoded")
        # Matroska's and FLV's durations count from 0, and the others' from the first packet.
        start = 0 if kind in ("matroska", "flv") else (container.start_time or 0) / av.time_base
        if self.seconds and reached - start < self.seconds - max(0.1, 1.5 * period):
            raise SourceError(f"{self.path}: the file is cut short, at {time:.1f} s of {self.seconds:.1f} s")
        if self.dropped or damaged:
            raise SourceError(f"{self.path}: some frames are damaged or cut")


def _upright(frame: VideoFrame) -> np.ndarray:
    picture = frame.to_ndarray(format="bgr24")
    turn = _TURNS.get(round(frame.rotation) % 360)
    return picture if turn is None else cv2.rotate(picture, turn)
