"""The commands that make a bundle."""

from __future__ import annotations

from pathlib import Path

from .common import Add, Commands, number

_NETWORKS = ("finder", "refiner", "classifier", "noise", "sticker")


def sources(add: Add) -> None:
    add(
        "--drawings", type=Path, metavar="DIR", help="the folder of the drawings that the pack names (default: its own)"
    )
    add("--crops", type=Path, metavar="PATH", help="photographs: a folder per label, or GTSRB's folder or CSV file")
    add("--scenes", type=Path, metavar="PATH", help="photographs with boxed labels: gt.txt, YOLO, COCO or Pascal VOC")
    add("--backgrounds", type=Path, metavar="PATH", help="pictures or videos of roads, with any signs in them boxed")


def declare(command: Commands) -> None:
    add = command("train", "train a pack's networks, or go on with a run that was stopped", model=False)
    add("pack", metavar="PACK", help="a shipped bundle's name, or a pack's TOML file")
    sources(add)
    add(
        "--out", type=Path, metavar="DIR", help="the run's folder, for checkpoints (default: runs/ and the pack's name)"
    )
    add("--bundle", type=Path, metavar="DIR", help="export the finished run to this folder")
    add("--sheet", type=Path, metavar="FILE", help="write a picture of what would be trained on, and stop")
    add("--quick", action="store_true", help="a short run, from the shipped bundle that is most like the pack")
    add("--start", metavar="BUNDLE", help="start from this bundle's networks, and not from random ones")
    add("--seed", type=number(int, 0, 2**32), default=0, help="(default: 0)")
    add("--length", type=number(float, 1e-6, 1000), default=1.0, help="scales the number of steps (default: 1)")
    add("--harden", action="store_true", help="train V on attacks against itself")
    add("--only", action="append", choices=_NETWORKS, help="train just this network")

    add = command("export", "quantise a training run into a bundle of int8 ONNX and TFLite files", model=False)
    add("run", type=Path, metavar="RUN")
    add("--out", type=Path, required=True, metavar="DIR")
