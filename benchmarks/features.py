"""Every feature on a small and a large input, through the command and through Python, on both back ends.

    python benchmarks/features.py data/GTSRB drive.mp4 [--only run] [--train]

It prints seconds. This needs the ffmpeg program.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import cv2
from throughput import ffmpeg

from signproof.export.datasets import read_crops
from signproof.pipeline import Recognizer
from signproof.pipeline.backends import BACKENDS
from signproof.pipeline.frames.pictures import read_picture
from signproof.tools.scene import road_scene

CROPS = 10_000
#: In order, since some read what an earlier one wrote. Each back end runs in a folder of its own.
COMMANDS = {
    "run, one crop": "run ../crops/00000{suffix}",
    "run, 10,000 crops": "run ../crops",
    "run --out, 10,000 crops": "run ../crops --out crops-out",
    "recheck, those": "recheck crops-out",
    "run, a second of 480p": "run ../480p.mp4",
    "run, a second of 4K": "run ../4k.mp4",
    "run --out, an hour of 480p": "run ../hour.mp4 --out hour-out",
    "run --video, a second of 480p": "run ../480p.mp4 --video",
    "run --video, a second of 4K": "run ../4k.mp4 --video",
    "evaluate, one sign": "evaluate {gtsrb} --signs 1",
    "evaluate, 10,000 signs": "evaluate {gtsrb} --signs 10000",
    "audit, one sign": "audit {gtsrb} --signs 1 --threat noise:4,sticker:0.15 --out audit-1",
    "audit, 32 signs": "audit {gtsrb} --signs 32 --threat noise:4,sticker:0.15 --out audit-32",
    "verify, a proven sign": "verify ../road.png",
    "verify, 10 open signs at 10 s each": "verify {gtsrb} --signs 10 --timeout 10",
    "demo": "demo",
}
TRAINING = {"train --quick, five signs": "train {pack} --quick", "export, those": "export runs/five --out five"}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("gtsrb", type=Path)
parser.add_argument("clip", type=Path)
parser.add_argument("--only", default="", help="the rows whose names hold this")
parser.add_argument("--train", action="store_true", help="time training and export too")
args = parser.parse_args()


def command(line, folder):
    folder.mkdir(exist_ok=True)
    words, start = [sys.executable, "-m", "signproof.tools.cli", *shlex.split(line)], perf_counter()
    done = subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"{line} failed: {done.stderr}")
    return perf_counter() - start


def called(work, backend):
    start = perf_counter()
    work(Recognizer.load("de", backend))
    return perf_counter() - start


def row(name, measures):
    if args.only in name:
        print(f"{name:40}" + "".join(f"{measure():10.2f}" for measure in measures), flush=True)


def prove(examples, de):
    for example in examples:
        picture = read_picture(example.path)
        de.read(picture, example.box)
        for threat in de.threats:
            de.certify(picture, threat, example.box)


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    examples = read_crops(args.gtsrb, Recognizer.load("de").pack, test=True)[:CROPS]
    (scratch / "crops").mkdir()
    for number, example in enumerate(examples):
        (scratch / "crops" / f"{number:05}{example.path.suffix}").symlink_to(example.path.resolve())
    cv2.imwrite(str(scratch / "road.png"), road_scene())
    for file, size, length in (("loop", "854:480", []), ("480p", "854:480", ["-t", 1]), ("4k", "3840:2160", ["-t", 1])):
        encode = ["-vf", f"scale={size},framerate=30", "-preset", "superfast", "-bf", 0, "-pix_fmt", "yuv420p"]
        ffmpeg("-i", args.clip, *length, *encode, scratch / f"{file}.mp4")
    ffmpeg("-stream_loop", -1, "-i", scratch / "loop.mp4", "-t", 3600, "-c", "copy", scratch / "hour.mp4")
    paths = {"gtsrb": args.gtsrb, "pack": Path(__file__).parents[1] / "examples/five-signs/pack.toml"}
    fields = {key: shlex.quote(str(path.resolve())) for key, path in paths.items()}

    print(" " * 40 + "".join(f"{backend:>10}" for backend in BACKENDS))
    for title, line in COMMANDS.items():
        line = line.format(suffix=examples[0].path.suffix, **fields)
        row(title, [partial(command, f"{line} --backend {backend}", scratch / backend) for backend in BACKENDS])
    for title, work in {
        "read and certify, one crop": partial(prove, examples[:1]),
        "read and certify, 10,000 crops": partial(prove, examples),
        "events, 10,000 crops": lambda de: list(de.events(scratch / "crops")),
        "events, a second of 480p": lambda de: list(de.events(scratch / "480p.mp4")),
        "events, a second of 4K": lambda de: list(de.events(scratch / "4k.mp4")),
        "events, an hour of 480p": lambda de: list(de.events(scratch / "hour.mp4", workers=2)),
    }.items():
        row(f"Python: {title}", [partial(called, work, backend) for backend in BACKENDS])
    for title, line in TRAINING.items() if args.train else ():
        row(title, [partial(command, line.format(**fields), scratch / "training")])
