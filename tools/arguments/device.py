"""The commands and options for cameras and boards."""

from __future__ import annotations

from pathlib import Path

from .common import USUAL_THREATS, Add, Commands, budget, number


def declare(command: Commands) -> None:
    add = command("bench", "time detecting, reading and certifying every frame", threats=USUAL_THREATS)
    add("source", metavar="SOURCE")
    add("--seconds", type=number(float, 0.01), default=10, help="(default: 10)")
    add("--peer", type=Path, action="append", metavar="FILE", help="an ONNX detector to time on the same frames")
    budget(add)


def live_options(add: Add) -> None:
    """Those of `run`."""
