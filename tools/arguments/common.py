"""The options that several commands share."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

#: A parser's `add_argument`.
Add = Callable[..., Any]
USUAL_THREATS = "noise:4 sticker:0.15"
THREAT_SIZES = "noise:2 noise:4 noise:8 sticker:0.15 sticker:0.25"
#: What a smoothed bundle gets in place of each.
SMOOTHED_THREATS = {USUAL_THREATS: "l2:0.25", THREAT_SIZES: "l2:0.1 l2:0.25 l2:0.4"}


class Unsaid:
    """Marks an option's default, which a profile may replace, from the same value typed by the user."""


class _Text(str, Unsaid):
    pass


class _Whole(int, Unsaid):
    pass


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if low <= kind(text) <= high and math.isfinite(kind(text)):
                return kind(text)
        except ValueError:
            pass
        span = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' if kind is int else ''}number {span}")

    return parse


class Commands:
    def __init__(self, top: argparse.ArgumentParser, words: Sequence[str]) -> None:
        self._words = words
        self._parsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def __call__(self, name: str, text: str, *, model: bool = True, threats: str = "") -> Add:
        """Declare a command. With default `threats`, it takes every option of a recognizer."""
        parser = self._parsers.add_parser(name, help=text, description=text[0].upper() + text[1:] + ".")
        if name not in self._words:
            # Declaring every command's options would slow each start.
            return lambda *_, **__: None
        add = parser.add_argument
        if model:
            add("--model", default=_Text("de"), help="a shipped bundle's name, or a bundle's folder (default: de)")
            add("--backend", choices=("onnx", "tflite"), default=_Text("onnx"), help="(default: onnx)")
        if threats:
            add("--threat", action="append", help=f"noise:N, sticker:SIDE[xCOUNT], l2:R or none (default: {threats})")
            add("--classifier", type=Path, metavar="FILE", help="your own V, as ONNX or TFLite, with its .toml")
            add("--features", metavar="A,B", help="the features that constrain V (default: all)")
            add("--require-proof", metavar="THREAT", help="report a label only where this certificate leaves no other")
            add("--context", help="one of the pack's contexts, to weight the allowed labels")
            add("--threads", type=number(int, 1, 256), default=_Whole(1), help="(default: 1)")
            add("--json", action="store_true", help="write JSON Lines to standard output")
            parser.set_defaults(default_threats=threats)
        return add


def budget(add: Add) -> None:
    add("--budget-ms", type=number(float, 0.001), metavar="MS", help="exit 1 if p99 of a frame's time passes this")
