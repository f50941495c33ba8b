"""The commands that make a bundle."""

from __future__ import annotations

from pathlib import Path

from .common import Add, Commands, number

_NETWORKS = ("finder", "refiner", "classifier", "noise", "sticker", "smoothed")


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
    add("--keep", metavar="A,B", help="take these networks from the --start bundle as they are")
    add(
        "--codes", action="append", choices=("classifier", "noise"), help="give this network an output code as its head"
    )
    add("--bits", choices=("tanh", "sigmoid"), default="tanh", help="of V's code (default: tanh)")
    add(
        "--groups", type=int, choices=(1, 2, 4, 8), default=1, help="of bits with last layers of their own (default: 1)"
    )
    add("--smooth", type=number(float, 0.001, 10), default=0, metavar="SCALE", help="train a PixelDP extractor")
    add("--mechanism", choices=("gaussian", "laplace"), default="gaussian", help="its noise (default: gaussian)")
    add("--noise-at", choices=("input", "first"), default="first", help="or after a first layer (default: first)")
    add("--only", action="append", choices=_NETWORKS, help="train just this network")

    add = command("export", "quantise a training run into a bundle of int8 ONNX and TFLite files", model=False)
    add("run", type=Path, metavar="RUN")
    add("--out", type=Path, required=True, metavar="DIR")

    add = command("features", "show what a pack's features separate, and discover new ones", model=False)
    add(
        "pack",
        nargs="?",
        default="de",
        metavar="PACK",
        help="a bundle's name or folder, or a pack's file (default: de)",
    )
    add("--features", metavar="A,B", help="consider only these (default: all)")
    add("--discover", type=Path, metavar="DATA", help="find groups of labels on these training crops")
    add("--model", help="the bundle whose certificates guide that (default: PACK)")
    add("--backend", choices=("onnx", "tflite"), default="onnx", help="(default: onnx)")
    add("--threat", default="noise:4", help="of those certificates (default: noise:4)")
    add("--groups", type=number(int, 2), help="how many to find (default: as many as the pack has families)")
    add("--write", type=Path, metavar="FILE", help="write the pack with the groups as a new feature")
    add("--name", default="group", help="of that feature (default: group)")
    add("--inputs", type=number(int, 1), help="of a linear head, for the sample size (default: the feature values)")
    add("--margin", type=number(float, 0.001, 0.999), default=0.05, help="to trust its accuracy to (default: 0.05)")
    add("--signs", type=number(int, 1), help="the physical signs at hand (default: those of --discover)")
    add("--json", action="store_true", help="write one JSON line to standard output")
