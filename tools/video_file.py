"""Writing annotated frames as an MP4 file that browsers play."""

from __future__ import annotations

import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

_TICK = Fraction(1, 90_000)
#: FFmpeg's code for the BT.601 matrix, which PyAV converts with. Untagged, players would guess by the size.
_BT601 = 6


class VideoFile:
    """The file takes its name only once it is whole."""

    def __init__(self, path: Path, first: np.ndarray) -> None:
        self._path, self._scratch = path, path.with_name(f".{path.name}.{os.getpid()}.part")
        self._container = av.open(f"file:{self._scratch}", "w", "mp4", container_options={"movflags": "faststart"})
        self._stream = self._container.add_stream("libx264", options={"preset": "superfast", "crf": "23"})
        codec = self._stream.codec_context
        # 4:2:0 needs even sides.
        codec.height, codec.width = (side + side % 2 for side in first.shape[:2])
        codec.pix_fmt, codec.time_base, codec.colorspace = "yuv420p", _TICK, _BT601
        self._stamp = -1

    def add(self, picture: np.ndarray, time: float) -> None:
        frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
        self._stamp = max(self._stamp + 1, round(time / _TICK))
        frame.pts, frame.time_base = self._stamp, _TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
        self._scratch.replace(self._path)
