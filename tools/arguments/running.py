"""`run` and `recheck`."""

from __future__ import annotations

from pathlib import Path

from .common import USUAL_THREATS, Commands, budget, number
from .device import live_options


def declare(command: Commands) -> None:
    add = command(
        "run", "report each sign in pictures, folders and videos once, with certificates", threats=USUAL_THREATS
    )
    add("sources", nargs="+", metavar="SOURCE")
    add("--out", type=Path, metavar="DIR", help="write the records, pictures, map and report; or resume there")
    add("--video", action="store_true", help="also write annotated videos")
    add("--boxes", type=Path, metavar="PATH", help="your own boxes: a COCO file, or a folder of YOLO files")
    add("--threshold", type=number(float, 0, 1), default=0.5, help="the least detection score (default: 0.5)")
    add("--every-frame", action="store_true", help="search every frame (default: 5 a second, and more near signs)")
    add("--gps", type=Path, action="append", metavar="FILE", help="a GPX or NMEA track, in place of the videos' own")
    add(
        "--gps-offset",
        type=number(float, -(10**10), 10**10),
        metavar="S",
        help="seconds from the camera's clock to GPS time",
    )
    add("--jobs", type=number(int, 1, 1024), metavar="N", help="the cores to use (default: all)")
    add("--cluster", metavar="ADDRESS", help="spread the files over a Dask cluster, such as tcp://host:8786")
    budget(add)
    live_options(add)

    add = command("recheck", "recompute every certificate in a folder that `run --out` wrote", model=False)
    add("folder", type=Path, metavar="DIR")
    add("--model", help="the bundle that the run used (default: whichever shipped one it was)")
    add("--backend", choices=("onnx", "tflite"), help="(default: the run's)")
