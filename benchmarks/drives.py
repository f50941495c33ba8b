"""Signs reported exactly once, and false events an hour, on drives rendered from held-out signs.

    python benchmarks/drives.py GTSRB GTSDB [--split test] [--signs 400] [--keep DIR]

Each sign is a GTSRB photograph at least 32 pixels wide, cut out along its outline and driven past at 30 to 110 km/h,
in front of GTSDB scenes that have no labelled sign. Some share a pole, some are hidden for a moment, and the camera
shakes. The drive is cut into ten-second H.264 segments, named as a dashcam names them.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from signproof.export.annotations import read_scenes
from signproof.export.datasets import Example, read_crops, split_by_sign
from signproof.pipeline import UNKNOWN, Pack, Recognizer, SignEvent
from signproof.pipeline.frames.pictures import cut, overlaps, read_picture

WIDTH, HEIGHT, FOCAL, RATE, SEGMENT_S, SCENE_S = 1280, 720, 1000, 30, 10, 2
SPRITE, FARTHEST_M = 128, 70
OUTLINES = {
    "triangle": [(0.44, 0), (0.56, 0), (1, 0.88), (0.96, 1), (0.04, 1), (0, 0.88)],
    "inverted-triangle": [(0.44, 1), (0.56, 1), (1, 0.12), (0.96, 0), (0.04, 0), (0, 0.12)],
    "diamond": [(0.5, -0.02), (1.02, 0.5), (0.5, 1.02), (-0.02, 0.5)],
    "octagon": [(0.29, 0), (0.71, 0), (1, 0.29), (1, 0.71), (0.71, 1), (0.29, 1), (0, 0.71), (0, 0.29)],
}
CIRCLE = [(0.5 + 0.5 * np.cos(angle), 0.5 + 0.5 * np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 48)]


class Planted(NamedTuple):
    label: str
    sprite: np.ndarray
    #: Metres to the right, up and across; when the camera draws level, and how fast; and when it is hidden.
    right: float
    up: float
    side: float
    passed: float
    speed: float
    hidden: tuple[float, float]


def plant(examples: list[Example], pack: Pack, random: np.random.Generator) -> list[Planted]:
    signs, passed = [], 5.0
    while examples:
        passed += random.uniform(0.8, 2)
        speed = 19 + 11 * np.sin(passed / 20)
        right, up, side = random.choice([1, 1, 1, -1]) * random.uniform(3, 6), random.uniform(0.8, 1.6), 0.65
        start = passed - random.uniform(15, 40) / speed
        hidden = (start, start + random.uniform(0.1, 0.5) * (random.random() < 0.25))
        for level in range(min(len(examples), 1 + (random.random() < 0.2))):
            example = examples.pop()
            label, mask = pack.labels[example.label], np.zeros((SPRITE, SPRITE), np.uint8)
            outline = np.array(OUTLINES.get(pack.features(label)["shape"], CIRCLE))
            cv2.fillPoly(mask, [(outline * (SPRITE - 1)).round().astype(np.int32)], 255, cv2.LINE_AA)
            face = cv2.resize(cut(read_picture(example.path), example.box), mask.shape, interpolation=cv2.INTER_CUBIC)
            signs.append(Planted(label, np.dstack([face, mask]), right, up + 0.7 * level, side, passed, speed, hidden))
    return signs


def draw(canvas: np.ndarray, sign: Planted, time: float, shake: np.ndarray) -> list[float] | None:
    """Returns the sign's box, if it is in the frame."""
    ahead = (sign.passed - time) * sign.speed
    if not 2 < ahead < FARTHEST_M or sign.hidden[0] < time < sign.hidden[1]:
        return None
    scale = FOCAL / ahead
    x, y = np.array([WIDTH / 2 + sign.right * scale, 0.55 * HEIGHT - sign.up * scale]) + shake
    side = round(sign.side * scale)
    left, top = round(x - side / 2), round(y - side / 2)
    x0, y0, x1, y1 = max(left, 0), max(top, 0), min(left + side, WIDTH), min(top + side, HEIGHT)
    if x0 >= x1 or y0 >= y1:
        return None
    pole = max(1, round(0.03 * scale))
    cv2.rectangle(canvas, (round(x) - pole, round(y)), (round(x) + pole, round(y + 2.4 * scale)), (110, 112, 112), -1)
    # An exposure of 4 ms smears the sign along its path.
    smear = max(1, round(0.004 * abs(sign.right) * scale * sign.speed / ahead))
    sprite = cv2.blur(cv2.resize(sign.sprite, (side, side), interpolation=cv2.INTER_AREA), (smear, 1))
    sprite = sprite[y0 - top : y1 - top, x0 - left : x1 - left]
    cover = sprite[..., 3:] / 255
    canvas[y0:y1, x0:x1] = cover * sprite[..., :3] + (1 - cover) * canvas[y0:y1, x0:x1]
    return [x0, y0, x1, y1]


def render(folder: Path, signs: list[Planted], scenes: list[Path], random: np.random.Generator) -> dict[str, Any]:
    """Writes the segments, and returns each sign's label and each frame's boxes."""
    boxes: dict[str, list[dict[int, list[float]]]] = {}
    for start in range(0, int(signs[-1].passed) + 1, SEGMENT_S):
        name = f"{datetime(2024, 5, 1, 12) + timedelta(seconds=start):%Y%m%d_%H%M%S}_F.mp4"
        boxes[name] = []
        with av.open(str(folder / name), "w") as container:
            stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "23", "g": str(RATE)})
            stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
            for number in range(start * RATE, (start + SEGMENT_S) * RATE):
                scene, age = divmod(number, SCENE_S * RATE)
                if not age:
                    behind = read_picture(scenes[scene % len(scenes)])
                time, zoom = number / RATE, 1 + 0.4 * age / (SCENE_S * RATE)
                shake = np.array([6 * np.sin(1.3 * time), 4 * np.sin(8 * time)]) + random.normal(0, 0.7, 2)
                seen = round(WIDTH / zoom), round(HEIGHT / zoom)
                x, y = ((np.array(behind.shape[1::-1]) - seen) / 2 - shake / zoom).round().astype(int).clip(0)
                canvas = cv2.resize(behind[y : y + seen[1], x : x + seen[0]], (WIDTH, HEIGHT))
                # The farthest first, and the upper of two on a pole before the lower.
                drawn = {index: draw(canvas, signs[index], time, shake) for index in reversed(range(len(signs)))}
                boxes[name].append({index: box for index, box in drawn.items() if box})
                planes = cv2.cvtColor(canvas, cv2.COLOR_BGR2YUV_I420)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
            container.mux(stream.encode())
    return {"labels": [sign.label for sign in signs], "boxes": boxes}


def score(records: Iterable[Any], truth: dict[str, Any]) -> dict[str, Any]:
    """An event is of the sign whose box it overlaps most in its own frame, and is false if there is none."""
    reports: list[list[str]] = [[] for _ in truth["labels"]]
    false: list[str] = []
    for event in (record for record in records if isinstance(record, SignEvent)):
        boxes = truth["boxes"][Path(event.source).name][event.frame]
        shared = overlaps(np.array(event.box), np.array(list(boxes.values())))[0]
        (reports[int(list(boxes)[shared.argmax()])] if shared.max(initial=0) >= 0.3 else false).append(event.label)
    outcomes = Counter(
        "right" if found == [label] else "missed" if not found else "repeated" if len(found) > 1 else "mislabelled"
        for found, label in zip(reports, truth["labels"], strict=True)
    )
    hours = len(truth["boxes"]) * SEGMENT_S / 3600
    return {
        "signs": len(reports),
        "once_and_right_percent": round(100 * outcomes["right"] / len(reports), 1),
        "recall_percent": round(100 - 100 * outcomes["missed"] / len(reports), 1),
        **{outcome: outcomes[outcome] for outcome in ("missed", "repeated", "mislabelled")},
        "minutes": round(60 * hours, 1),
        "false_events": len(false),
        "false_labelled_an_hour": round((len(false) - false.count(UNKNOWN)) / hours),
        "false_unknown_an_hour": round(false.count(UNKNOWN) / hours),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gtsrb", type=Path)
    parser.add_argument("gtsdb", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--signs", type=int, default=400)
    parser.add_argument("--model", default="de")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the drive here, or use the one already here")
    args = parser.parse_args()
    recognizer, random, test = Recognizer.load(args.model), np.random.default_rng(0), args.split == "test"
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        if not (folder / "truth.json").exists():
            examples = read_crops(args.gtsrb, recognizer.pack, test=test)
            examples = examples if test else split_by_sign(examples)[1]
            examples = [example for example in examples if example.box and example.box[2] - example.box[0] >= 32]
            chosen = [examples[index] for index in random.permutation(len(examples))[: args.signs]]
            scenes = [path for path, signs in read_scenes(args.gtsdb, recognizer.pack, test=test).items() if not signs]
            folder.mkdir(parents=True, exist_ok=True)
            truth = render(folder, plant(chosen, recognizer.pack, random), scenes, random)
            (folder / "truth.json").write_text(json.dumps(truth))
        truth = json.loads((folder / "truth.json").read_text())
        for every_frame in (False, True):
            figures = score(recognizer.events(folder, every_frame=every_frame), truth)
            print(json.dumps({"split": args.split, "every_frame": every_frame} | figures), flush=True)


if __name__ == "__main__":
    main()
