"""How early a sighting comes, and the smallest sign that can be read.

    python benchmarks/warning.py data/FullIJCNN2013

The approaches are simulated. Each GTSDB test sign of 50 pixels or more is shrunk with its surroundings to the size
it would have in a 1080p camera with a 70 degree view, for a sign 0.6 m wide that is neared at 100 km/h. There is
no motion blur and no compression, so a real camera does worse.
"""

import argparse
import math
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from signproof.pipeline import Recognizer
from signproof.pipeline.live.watch import Watch
from signproof.tools.live.measure import FlatOut

FOCAL, SIGN_M, SPEED, FPS = 960 / math.tan(math.radians(35)), 0.6, 100 / 3.6, 30
#: From 10 pixels wide to 50, with the sign this far to the side and above the camera.
FAR_M, NEAR_M, ASIDE_M, ABOVE_M = 82, 16.5, 4, 1
SIZES = (12, 16, 20, 24, 28, 32, 40)

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("gtsdb", type=Path)
parser.add_argument("--signs", type=int, default=1000)
args = parser.parse_args()
de = Recognizer.load("de")


def place(metres):
    return 960 + FOCAL * ASIDE_M / metres, 540 - FOCAL * ABOVE_M / metres


def view(scene, box, metres):
    scale = FOCAL * SIGN_M / metres / (box[2] - box[0])
    small = cv2.resize(scene, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    x, y = (round(at - scale * (box[axis] + box[axis + 2]) / 2) for axis, at in enumerate(place(metres)))
    return cv2.warpAffine(small, np.float32([[1, 0, x], [0, 1, y]]), (1920, 1080), None, 0, 0, cv2.mean(scene))


def on_target(box, metres):
    x, y = place(metres)
    return box[0] < x < box[2] and box[1] < y < box[3]


rows = [line.split(";") for line in (args.gtsdb / "gt.txt").read_text().split()]
rows = [row for row in rows if int(row[0][:5]) >= 600 and int(row[3]) - int(row[1]) >= 49][: args.signs]
distances = np.arange(FAR_M, NEAR_M, -SPEED / FPS)
right, firsts, warnings = Counter(), [], []
for name, *numbers in rows:
    x0, y0, x1, y1, kind = map(int, numbers)
    scene, box = cv2.imread(str(next(args.gtsdb.glob(f"{name[:5]}.*")))), (x0, y0, x1 + 1, y1 + 1)
    for size in SIZES:
        frame, metres = view(scene, box, FOCAL * SIGN_M / size), FOCAL * SIGN_M / size
        found = [d.box for d in de.detect(frame) if on_target(d.box, metres)]
        right[size] += any(de.read(frame, box).label == de.labels[kind] for box in found)
    records = []
    frames = ((number / FPS, view(scene, box, metres)) for number, metres in enumerate(distances))
    Watch(de, shed=False).run(FlatOut(name, frames), records.append)
    told = [r for r in records if r.type == "sighting" and on_target(r.box, distances[r.frame])]
    firsts += [(r.delay_ms, r.label == de.labels[kind]) for r in told[:1]]
    warnings += [FAR_M - SPEED * r.time_s for r in told if r.label == de.labels[kind]][:1]

print(f"{len(rows)} signs. Found and read rightly in one frame:")
print(", ".join(f"{size} px {right[size] / len(rows):.0%}" for size in SIZES))
delays, correct = np.array(firsts).T
print(f"First detection to first sighting: median {np.median(delays):.0f} ms, p90 {np.percentile(delays, 90):.0f} ms")
print(f"The first sighting is right for {correct.sum():.0f} of {len(firsts)}; some sighting for {len(warnings)}")
for name, metres in (("median", np.median(warnings)), ("90% by", np.percentile(warnings, 10))):
    print(f"The right sighting, {name}: {metres:.0f} m, {metres / SPEED:.2f} s ahead, {FOCAL * SIGN_M / metres:.0f} px")
