"""Small networks and videos for tests."""

from fractions import Fraction

import av
import numpy as np

from signproof.export.integer import Layer
from signproof.export.onnx_file import to_onnx
from signproof.export.tflite_file import to_tflite
from signproof.pipeline.backends import open_network
from signproof.tools.scene import road_scene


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
    nearness = 1 / np.linspace(1, 0.4, frames)
    return [road_scene((304 + 110 * near, 220 - 45 * near), 22 * near) for near in nearness]


def write_video(path, pictures, times=None, codec="libx264", rotation=0, **options):
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream(codec, rate=10, options={"crf": "18", "g": "5"} if codec == "libx264" else {})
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
