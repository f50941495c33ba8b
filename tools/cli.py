"""The `signproof` command. Each subcommand's module is imported only when it runs."""

from __future__ import annotations

import argparse
import importlib
import io
import math
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

MAX_PICTURE_PIXELS = 120_000_000
_TRAINING_MODULES = ("torch", "onnx", "resvg_py", "ai_edge_litert", "flatbuffers")
_NETWORKS = ("finder", "refiner", "classifier", "noise", "sticker")


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if low <= kind(text) <= high and math.isfinite(kind(text)):
                return kind(text)
        except ValueError:
            pass
        span = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' if kind is int else ''}number {span}")

    return parse


def _parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="signproof", description="Read traffic signs, with a proof for each.")
    top.add_argument("--version", action="version", version=f"signproof {version('signproof')}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, *, model: bool = True, threats: str = "") -> Callable[..., Any]:
        parser = commands.add_parser(name, help=text, description=text[0].upper() + text[1:] + ".")
        add = parser.add_argument
        if model:
            add("--model", default="de", help="a shipped bundle's name, or a bundle's folder (default: de)")
            add("--backend", choices=("onnx", "tflite"), default="onnx", help="(default: onnx)")
        if threats:
            add("--threat", action="append", help=f"noise:N, sticker:SIDE[xCOUNT] or none (default: {threats})")
            add("--classifier", type=Path, metavar="FILE", help="your own V, as ONNX or TFLite, with its .toml")
            add("--features", metavar="A,B", help="the features that constrain V (default: all)")
            add("--context", help="one of the pack's contexts, to weight the allowed labels")
            add("--threads", type=_number(int, 1, 256), default=1, help="(default: 1)")
            add("--json", action="store_true", help="write JSON Lines to standard output")
            parser.set_defaults(default_threats=threats.split())
        return add

    budget = {"type": _number(float, 0.001), "metavar": "MS", "help": "exit 1 if p99 of a frame's time passes this"}
    usual = "noise:4 sticker:0.15"

    add = command("demo", "attack a drawn sign, and show V alone beside the guarded reading")
    add("--out", type=Path, default=Path("signproof-demo.png"), metavar="FILE", help="(default: %(default)s)")

    add = command("run", "report each sign in pictures, folders and videos once, with certificates", threats=usual)
    add("sources", nargs="+", metavar="SOURCE")
    add("--out", type=Path, metavar="DIR", help="keep the records, certified pixels and annotated pictures")
    add("--video", action="store_true", help="also write annotated videos")
    add("--boxes", type=Path, metavar="PATH", help="your own boxes: a COCO file, or a folder of YOLO files")
    add("--threshold", type=_number(float, 0, 1), default=0.5, help="the least detection score (default: 0.5)")
    add("--budget-ms", **budget)

    add = command("recheck", "recompute every certificate in a folder that `run --out` wrote", model=False)
    add("folder", type=Path, metavar="DIR")
    add("--model", default="de", help="the bundle that the run used (default: de)")
    add("--backend", choices=("onnx", "tflite"), help="(default: the run's)")

    sizes = "noise:2 noise:4 noise:8 sticker:0.15 sticker:0.25"
    labelled = "GTSRB's folder or CSV file, a folder per label, or GTSDB's folder"
    add = command("evaluate", "measure accuracy and certified shares on a labelled set", threats=sizes)
    add("data", type=Path, metavar="DATA", help=labelled)
    add("--drawings", action="store_true", help="DATA is the drawings' folder: read its held-out unknown signs")
    add("--jitter", type=_number(float, 0, 0.4), default=0, help="move box edges by up to this share of the side")

    add = command("audit", "attack a bundle on a labelled set, and fail if a certificate is broken", threats=sizes)
    add("data", type=Path, metavar="DATA", help="GTSRB's folder or CSV file, or a folder per label")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for audit.json and audit.html")
    add("--signs", type=_number(int, 1), default=100, help="how many to draw at random (default: 100)")
    add("--labels", metavar="A,B", help="draw only signs with these labels")
    add("--steps", type=_number(int, 1), default=30, help="of each gradient attack (default: 30)")
    add("--queries", type=_number(int, 0), default=200, help="of each gradient-free attack (default: 200)")
    add("--stencils", type=Path, metavar="DIR", help="pictures of sticker shapes, white where the sticker is")
    add("--scenes", type=Path, metavar="DIR", help="GTSDB's folder or one like it, to attack the detector on")
    add("--seed", type=_number(int, 0, 2**32), default=0, help="(default: 0)")

    add = command("bench", "time detecting, reading and certifying every frame", threats=usual)
    add("source", metavar="SOURCE")
    add("--seconds", type=_number(float, 0.01), default=10, help="(default: 10)")
    add("--peer", type=Path, action="append", metavar="FILE", help="an ONNX detector to time on the same frames")
    add("--budget-ms", **budget)

    add = command("train", "train a pack's networks, or go on with a run that was stopped", model=False)
    add("pack", metavar="PACK", help="a shipped bundle's name, or a pack's TOML file")
    add("--crops", type=Path, required=True, metavar="PATH", help="GTSRB's folder, or a CSV file like its own")
    add("--scenes", type=Path, required=True, metavar="DIR", help="GTSDB's folder, or one like it")
    add("--drawings", type=Path, required=True, metavar="DIR", help="the folder of the drawings that the pack names")
    add("--out", type=Path, required=True, metavar="DIR", help="the run's folder, for checkpoints")
    add("--bundle", type=Path, metavar="DIR", help="export the finished run to this folder")
    add("--seed", type=_number(int, 0, 2**32), default=0, help="(default: 0)")
    add("--length", type=_number(float, 1e-6, 1000), default=1.0, help="scales the number of steps (default: 1)")
    add("--harden", action="store_true", help="train V on attacks against itself")
    add("--only", action="append", choices=_NETWORKS, help="train just this network")

    add = command("export", "quantise a training run into a bundle of int8 ONNX and TFLite files", model=False)
    add("run", type=Path, metavar="RUN")
    add("--out", type=Path, required=True, metavar="DIR")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 for success, 1 for a failed or partly read source or a missed budget, 2 for wrong usage."""
    args = _parser().parse_args(argv)
    # OpenCV reads both on import. The limit makes it refuse from a picture's header, before allocating.
    os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(MAX_PICTURE_PIXELS)
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    from signproof.pipeline import InputError, SignproofError

    from .console import complain

    try:
        return int(importlib.import_module(f"{__package__}.commands.{args.command}").main(args))
    except SignproofError as fault:
        complain(str(fault))
        return 2 if isinstance(fault, InputError) else 1
    except ModuleNotFoundError as fault:
        if fault.name not in _TRAINING_MODULES:
            raise
        complain(f"`{args.command}` needs {fault.name}: in signproof's folder, run pip install '.[train]'")
    except BrokenPipeError:
        # The reader has gone. Without this, Python fails again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as fault:
        complain(f"{fault.filename}: {fault.strerror}" if fault.filename else str(fault))
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    return 1


if __name__ == "__main__":
    sys.exit(main())
