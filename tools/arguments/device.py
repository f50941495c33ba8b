"""The commands and options for cameras and boards."""

from __future__ import annotations

from pathlib import Path

from .common import USUAL_THREATS, Add, Commands, number


def declare(command: Commands) -> None:
    add = command("bench", "measure latency, drops, memory and heat against a budget", threats=USUAL_THREATS)
    add("source", metavar="SOURCE", help="a file, a folder or a camera")
    _profile_options(add)
    add("--seconds", type=number(float, 0.01), metavar="S", help="(default: 10, or until p99 has enough frames)")
    add("--warm-up", type=number(float, 0), metavar="S", help="left out of the figures (default: up to 2)")
    add("--budget-ms", type=number(float, 0.001), metavar="MS", help="exit 1 if p99 passes this (default: --device's)")
    add("--paced", action="store_true", help="play a file at its own rate, as a camera, and not flat out")
    add("--shed", action="store_true", help="shed work under overload, as `run` does")
    add("--plot", type=Path, metavar="FILE.png", help="draw latency over time")
    add("--compare", type=Path, metavar="FILE", help="an earlier run's --json output")
    add("--tolerance", type=number(float, 0), metavar="PERCENT", help="exit 1 if p99 is this much above --compare's")
    add("--sweep", action="store_true", help="try back ends, threads and sizes, and recommend a profile")
    add("--save-profile", type=Path, metavar="FILE", help="write the sweep's recommendation")
    add("--stateless", action="store_true", help="time `de(frame)`: every sign certified in every frame")
    add("--peer", type=Path, action="append", metavar="FILE", help="a detector to time beside --stateless")

    add = command("doctor", "check the camera, back ends, providers, versions and heat", threats=USUAL_THREATS)
    add("source", nargs="?", metavar="CAMERA", help="(default: the profile's)")
    _profile_options(add)


def live_options(add: Add) -> None:
    """Those of `run`."""
    _profile_options(add)
    add("--replay", action="store_true", help="play files at their own rate, as a camera")
    add("--loop", action="store_true", help="replay for ever")
    add("--seconds", type=number(float, 0.01), metavar="S", help="stop watching a camera after this long")
    add("--wait", action="store_true", help="wait for a camera that is absent at the start")
    add("--log", type=Path, metavar="DIR", help="append a camera's records to a bounded log that survives power cuts")
    add("--mqtt", metavar="URL", help="publish a camera's records to mqtt://HOST[:PORT][/TOPIC]")
    add("--preview", nargs="?", const="8080", metavar="[HOST:]PORT", help="serve a page for aiming the camera")


def _profile_options(add: Add) -> None:
    add("--device", metavar="PROFILE", help="rpi4, rpi5, rpi-zero2w, orin-nano, desktop, or a TOML file of your own")
    add("--provider", help="onnxruntime's provider: cpu, cuda, tensorrt, openvino or xnnpack (default: cpu)")
