"""The speed comparison: beside YOLO26n and ResNet-18, between the back ends, over sizes, and at start-up.

    python benchmarks/speed.py data/FullIJCNN2013 --peer yolo26n.onnx --peer yolo26n.xml --resnet resnet18.onnx

The first peer is the float one on onnxruntime. The ResNet takes one 64x64 picture.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

from signproof.export.annotations import read_scenes
from signproof.pipeline import Recognizer
from signproof.pipeline.backends import BACKENDS, onnx_session
from signproof.pipeline.frames.pictures import cut, read_picture

SIGNPROOF = [sys.executable, "-m", "signproof.tools.cli"]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("gtsdb", type=Path)
parser.add_argument("--peer", action="append", default=[])
parser.add_argument("--resnet")
parser.add_argument("--seconds", type=float, default=20)
args = parser.parse_args()


def compare(title, calls, items, rounds=3):
    """Mean milliseconds an item, in the median of rounds in which each call takes its turn."""
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            call(items[0])
            start = perf_counter()
            for item in items:
                call(item)
            times[name].append(1000 * (perf_counter() - start) / len(items))
    print(f"{title}: " + ", ".join(f"{name} {np.median(found):.2f} ms" for name, found in times.items()))


def proving(de):
    def call(crop):
        view = de.guard.view(crop, None)
        return de.read_view(view), [de.guard.certify(view, threat) for threat in de.threats]

    return call


cv2.setNumThreads(1)
both = {backend: Recognizer.load("de", backend) for backend in BACKENDS}
scenes = read_scenes(args.gtsdb, both["onnx"].pack, test=True)
with tempfile.TemporaryDirectory() as folder:
    for path in scenes:
        Path(folder, path.name).symlink_to(path.resolve())
    for threads in (1, 2) if args.peer else ():
        words = ["bench", folder, "--json", "--threads", str(threads), "--seconds", str(args.seconds)]
        words += [word for peer in args.peer for word in ("--peer", peer)]
        summary = json.loads(subprocess.run([*SIGNPROOF, *words], stdout=subprocess.PIPE, check=True).stdout)
        peers = [f"{Path(p['file']).name} {p['latency_ms']['mean']:.1f} ms ({p['ratio']}x)" for p in summary["peers"]]
        print(f"threads {threads}: signproof {summary['mean_ms']:.2f} ms, " + ", ".join(peers))

frames = [read_picture(path) for path in scenes]
crops = [cut(frame, sign.box).copy() for frame, signs in zip(frames, scenes.values(), strict=True) for sign in signs]
compare("GTSDB scene", both, frames)
for name, size in (("480p", (854, 480)), ("1080p", (1920, 1080)), ("4K", (3840, 2160))):
    compare(f"{name} scene", both, [cv2.resize(frame, size) for frame in frames[:30]])
empty = [frame for frame, signs in zip(frames, scenes.values(), strict=True) if not signs]
crowded = empty[0].copy()
for index, crop in enumerate(crops[:40]):
    y, x = 100 + 150 * (index // 10), 50 + 130 * (index % 10)
    crowded[y : y + 48, x : x + 48] = cv2.resize(crop, (48, 48))
compare("empty road", both, empty)
compare(f"{len(both['onnx'](crowded))} signs", both, [crowded] * 10)

calls = {backend: proving(de) for backend, de in both.items()}
if args.resnet:
    session = onnx_session(args.resnet, 1)
    given = {session.get_inputs()[0].name: np.zeros((1, 3, 64, 64), np.float32)}
    calls["ResNet-18"] = lambda _: session.run(None, given)
compare("a sign, read and certified", calls, crops)
smoothed = {backend: proving(Recognizer.load("de-pixeldp", backend)) for backend in BACKENDS}
compare("a sign, with de-pixeldp", smoothed, crops[:60], 1)

for backend, runtime in (("onnx", "onnxruntime"), ("tflite", "ai_edge_litert.interpreter")):
    imports = f"import os; os.environ['ORT_DISABLE_TELEMETRY'] = '1'; import numpy, cv2, {runtime}"
    commands = {
        "imports": [sys.executable, "-c", imports],
        "run": [*SIGNPROOF, "run", str(next(iter(scenes))), "--backend", backend],
    }
    calls = {
        name: lambda _, w=words: subprocess.run(w, capture_output=True, check=True) for name, words in commands.items()
    }
    compare(f"start-up on {backend}", calls, [None], 21)
