"""`signproof bench`."""

from __future__ import annotations

import json
import math
import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from signproof.pipeline import InputError, Summary
from signproof.pipeline.files import read_text, write_atomically
from signproof.pipeline.frames.listing import files_of
from signproof.pipeline.frames.sources import Source
from signproof.pipeline.live.capture import Feed, open_capture
from signproof.pipeline.live.names import camera_name, is_camera
from signproof.pipeline.live.replay import reel
from signproof.pipeline.timing import SHARES

from .. import options
from ..console import complain, note, say, say_json
from ..live.measure import FlatOut, Meter
from ..live.peers import compare_peers
from ..live.plot import latency_plot
from ..live.profile import Profile, settle
from ..live.report import say_report
from ..live.sweep import recommend, trials
from ..live.vitals import machine
from ..live.worst_case import worst_case
from .run import verdict

#: Two runs that differ in these are still compared, and the difference is pointed out.
_CONDITIONS = ("machine", "mode", "source", "size", "bundle", "backend", "provider", "threads", "threats")


def main(args: Namespace) -> int:
    profile = settle(args, args.source)
    _check(args, profile)
    gate = profile.budget_ms if args.budget_ms or args.device else None
    if args.peer or args.stateless:
        return verdict(compare_peers(args, options.recognizer(args), profile.source, profile.budget_ms), gate)
    if args.sweep:
        return _sweep(args, profile)
    earlier = _earlier(args.compare) if args.compare else None
    recognizer, paced = options.recognizer(args), args.paced or is_camera(profile.source)
    meter = Meter(recognizer, profile, args.seconds, args.warm_up, args.shed)
    summary, figures = meter.run(_feed(profile, paced))
    record: dict[str, Any] = summary.to_json() | {
        "machine": machine(),
        "mode": "paced" if paced else "flat out",
        "bundle": recognizer.bundle.checksum,
        "backend": args.backend,
        "provider": recognizer.bundle.placement.places["finder"],
        "threads": args.threads,
        "threats": [str(threat) for threat in recognizer.threats],
        "worst_case": worst_case(recognizer, meter.size, profile.budget_ms) if summary.frames else None,
        **figures,
    }
    if earlier and summary.frames:
        record["comparison"] = {
            "latency_ms": earlier["latency_ms"],
            "ratio": {name: round(record["latency_ms"][name] / earlier["latency_ms"][name], 3) for name in SHARES},
            "differs_in": [key for key in _CONDITIONS if earlier.get(key) != record[key]],
        }
    if args.json:
        say_json(record)
    elif summary.frames:
        say_report(record)
    if args.plot and summary.frames:
        write_atomically(args.plot, latency_plot(record, earlier))
    return verdict(summary, gate) | _slower(record, args.tolerance)


def _check(args: Namespace, profile: Profile) -> None:
    """Before the run, which may be long."""
    stateless = args.peer or args.stateless
    mode = "--sweep" if args.sweep else "--stateless or --peer" if stateless else None
    for key in ("paced", "shed", "plot", "compare", *(["peer", "stateless"] if args.sweep else [])):
        if mode and getattr(args, key):
            raise InputError(f"--{key} cannot be used with {mode}")
    if stateless and is_camera(profile.source):
        raise InputError("--stateless and --peer need a file or a folder, so that all see the same frames")
    if args.tolerance is not None and not args.compare:
        raise InputError("--tolerance needs --compare")
    if args.save_profile and not args.sweep:
        raise InputError("--save-profile needs --sweep")
    if args.save_profile and args.save_profile.exists():
        raise InputError(f"{args.save_profile} exists already; choose another name")
    if args.plot and args.plot.suffix.lower() != ".png":
        raise InputError(f"{args.plot}: the plot is a PNG file, and its name must end in .png")
    for path in filter(None, (args.plot, args.save_profile)):
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"{path}: its folder is missing or cannot be written")


def _feed(profile: Profile, paced: bool) -> Feed:
    if paced:
        return open_capture(profile.source, profile.camera, loop=True)
    # Reading a picture's file is no part of any camera's work.
    videos = not any(Source(path).still for path in files_of(profile.source))
    return FlatOut(camera_name(profile.source), reel(profile.source, profile.camera.fps, loop=True), videos)


def _earlier(path: Path) -> dict[str, Any]:
    text = read_text(path, InputError).strip()
    try:
        # The last record, which starts a line whether or not the file was reformatted.
        record: dict[str, Any] = json.loads(text[text.rfind("\n{") + 1 :])
        if record["type"] == "summary" and all(0 < record["latency_ms"][name] < math.inf for name in SHARES):
            if record["format_version"] > Summary.format_version:
                raise InputError(f"{path} is from a newer release; upgrade signproof")
            return record
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path}: not the output of a `signproof bench --json` that timed some frames")


def _slower(record: dict[str, Any], tolerance: float | None) -> int:
    if tolerance is None or "comparison" not in record:
        return 0
    rise = 100 * (record["comparison"]["ratio"]["p99"] - 1)
    if rise > tolerance:
        complain(f"p99 is {rise:.1f}% above the earlier run's, past the tolerance of {tolerance:g}%")
    return int(rise > tolerance)


def _sweep(args: Namespace, profile: Profile) -> int:
    tried, row = [], "{:9}{:10}{:9}{:11}{:>8}{:>8}{:>8}  {}"
    if not args.json:
        say(row.format("backend", "provider", "threads", "size", "p50 ms", "p99 ms", "CPU ms", "fits"))
    for trial in trials(args, profile):
        tried.append(trial)
        times, cpu, chosen = trial.summary.latency_ms, trial.figures["cpu_ms"], trial.settings()
        if args.json:
            head = {"type": "trial", "format_version": Summary.format_version}
            say_json(head | chosen | {"latency_ms": times, "cpu_ms": cpu, "fits": trial.fits})
        else:
            names = chosen["backend"], chosen["provider"], str(chosen["threads"]), "{}x{}".format(*chosen["size"])
            say(row.format(*names, *(f"{ms:.1f}" for ms in (times["p50"], times["p99"], cpu)), "yes" * trial.fits))
    best = recommend(tried)
    if args.json:
        say_json(best.summary.to_json() | {"machine": machine(), "mode": "sweep", "recommended": best.settings()})
    else:
        say()
        say("Recommended: " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in best.settings().items()))
    if args.save_profile:
        camera = profile.source if is_camera(profile.source) else settle(args).source
        # The owner alone may read it, since a URL in it may hold a password.
        with open(
            args.save_profile, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as file:
            file.write(replace(best.profile, source=camera).to_toml())
        note(f"Use it with --device {args.save_profile}")
    return verdict(best.summary, profile.budget_ms)
