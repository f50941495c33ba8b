"""Small networks and videos for tests."""

import shutil
import subprocess
from fractions import Fraction
from functools import cache, reduce
from operator import xor

import av
import numpy as np
import pytest

from signproof.export.onnx_file import to_onnx
from signproof.export.tflite_file import to_tflite
from signproof.pipeline.backends import open_network
from signproof.pipeline.proof.integer import Layer
from signproof.tools.scene import road_scene

_X264 = {"crf": "18", "g": "5", "preset": "superfast"}


def layer(weights, bias, divisors, stride=1, padding=0):
    return Layer(np.array(weights, np.int8), np.array(bias, np.int32), np.array(divisors, np.int32), stride, padding)


def random_layers(random, channels, plan):
    layers = []
    for outputs, kernel, stride, padding in plan:
        divisors = np.minimum(random.integers(15, 45, outputs) * kernel * round(channels**0.5) | 1, 1023)
        weights = random.integers(-63, 64, (outputs, kernel, kernel, channels))
        bias = 128 * (divisors - weights.sum((1, 2, 3)))
        layers.append(layer(weights, bias, divisors, stride, padding))
        channels = outputs
    return layers


def deployed(layers, backend):
    return open_network(to_onnx(layers) if backend == "onnx" else to_tflite(layers, 32), backend, 1)


def drive(frames=20):
    """One stop sign, passed at a steady speed."""
    return [picture.copy() for picture in _drive(frames)]


@cache
def _drive(frames):
    nearness = 1 / np.linspace(1, 0.4, frames)
    return [road_scene((304 + 110 * near, 220 - 45 * near), 22 * near) for near in nearness]


def write_video(path, pictures, times=None, codec="libx264", rotation=0, created=None, **options):
    with av.open(str(path), "w", container_options=options) as container:
        container.metadata.update({"creation_time": created} if created else {})
        stream = container.add_stream(codec, rate=10, options=_X264 if codec == "libx264" else {})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        tick = Fraction(1, 1000 if times else 10)
        stream.codec_context.time_base = tick
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            frame.pts, frame.time_base = round((times[index] if times else index / 10) / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if rotation:
        # The track header's matrix, set to a quarter turn clockwise, as phones write it.
        data = bytearray(path.read_bytes())
        at = data.index(b"tkhd") + 44
        data[at : at + 20] = np.array([0, 1 << 16, 0, -(1 << 16), 0], ">i4").tobytes()
        path.write_bytes(data)
    return path


def ffmpeg(*words):
    if not shutil.which("ffmpeg"):
        pytest.skip("no ffmpeg")
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, words)], check=True)
    return words[-1]


def gpx(start="2024-05-01T12:00:{:02}Z", seconds=range(4)):
    """Due east from 48.1 N, 11.5 E, by a ten-thousandth of a degree a second."""
    points = (f'<trkpt lat="48.1" lon="{11.5 + s / 1e4:.5f}"><time>{start.format(s)}</time></trkpt>' for s in seconds)
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{"".join(points)}</trkseg></trk></gpx>'


def nmea(seconds=range(4), status=lambda second: "A", prefix=lambda second: ""):
    """The same drive as `gpx`."""
    lines = []
    for s in seconds:
        body = f"GPRMC,1200{s:02}.00,{status(s)},4806.0000,N,011{30 + 0.006 * s:07.4f},E,14.4,90.0,010524,,,A"
        lines.append(f"{prefix(s)}${body}*{reduce(xor, body.encode()):02X}\r\n")
    return "".join(lines)
