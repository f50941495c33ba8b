"""The commands that make a bundle."""

from __future__ import annotations

from pathlib import Path

from .common import Commands, number

_NETWORKS = ("finder", "refiner", "classifier", "noise", "sticker")


def declare(command: Commands) -> None:
    add = command("train", "train a pack's networks, or go on with a run that was stopped", model=False)
    add("pack", metavar="PACK", help="a shipped bundle's name, or a pack's TOML file")
    add("--crops", type=Path, required=True, metavar="PATH", help="GTSRB's folder, or a CSV file like its own")
    add("--scenes", type=Path, required=True, metavar="DIR", help="GTSDB's folder, or one like it")
    add("--drawings", type=Path, required=True, metavar="DIR", help="the folder of the drawings that the pack names")
    add("--out", type=Path, required=True, metavar="DIR", help="the run's folder, for checkpoints")
    add("--bundle", type=Path, metavar="DIR", help="export the finished run to this folder")
    add("--seed", type=number(int, 0, 2**32), default=0, help="(default: 0)")
    add("--length", type=number(float, 1e-6, 1000), default=1.0, help="scales the number of steps (default: 1)")
    add("--harden", action="store_true", help="train V on attacks against itself")
    add("--only", action="append", choices=_NETWORKS, help="train just this network")

    add = command("export", "quantise a training run into a bundle of int8 ONNX and TFLite files", model=False)
    add("run", type=Path, metavar="RUN")
    add("--out", type=Path, required=True, metavar="DIR")
