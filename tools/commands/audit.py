"""`signproof audit`."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from signproof.export.annotations import read_scenes
from signproof.export.datasets import Example, read_crops
from signproof.pipeline import L2, InputError, Noise, Sticker
from signproof.pipeline.files import write_atomically
from signproof.pipeline.frames.listing import files_of
from signproof.pipeline.frames.pictures import cut, read_picture

from .. import options
from ..audit.figures import broken_down, shares
from ..audit.page import cells, page
from ..audit.scenes import SceneAuditor
from ..audit.signs import Auditor, Outcome, Target
from ..console import complain, note, progress, say, say_json, say_table
from ..metrics import percent


def main(args: Namespace) -> int:
    recognizer = options.recognizer(args)
    pack, threats = recognizer.pack, [t for t in recognizer.threats if isinstance(t, Noise | Sticker | L2)]
    if not threats or len(threats) < len(recognizer.threats):
        raise InputError("an audit needs a threat, and attacks only noise, sticker and l2")
    on_scenes = [threat for threat in threats if not isinstance(threat, L2)]
    if (args.out / "audit.json").exists():
        raise InputError(f"{args.out} already holds an audit; choose another folder for --out")
    torch.set_num_threads(args.threads)
    auditor = Auditor(recognizer, args.steps, args.queries, args.seed)
    targets = []
    for example in _sample(read_crops(args.data, pack, test=True), auditor, args):
        picture = read_picture(example.path)
        targets.append(Target(str(example.path), cut(picture, example.box_in(picture)).copy(), example.label))
    stencils = {path.stem: read_picture(path).max(2) for path in files_of(args.stencils)} if args.stencils else {}
    scenes = read_scenes(args.scenes, pack, test=True) if args.scenes else {}
    in_scenes = _sample([sign for signs in scenes.values() for sign in signs], auditor, args) if scenes else []
    args.out.mkdir(parents=True, exist_ok=True)

    outcomes = {
        str(threat): list(progress(auditor.under_threat(targets, threat), "sign", total=len(targets), desc=str(threat)))
        for threat in threats
    }
    report: dict[str, Any] = {
        "type": "audit",
        "format_version": 1,
        "bundle": recognizer.bundle.checksum,
        "backend": args.backend,
        "classifier": str(args.classifier or "the bundle's classifier"),
        "data": str(args.data),
        "seed": args.seed,
        "attacks": _attacks(args, auditor.surrogate.stand_in, bool(on_scenes)),
        "escapes": _save_escapes(outcomes, args.out),
        "clean": shares([auditor.clean(target) for target in targets]),
        "threats": {threat: broken_down(found, pack) for threat, found in outcomes.items()},
        "stencils": {},
        "detector": _detector(SceneAuditor(auditor), in_scenes, on_scenes, pack.labels) if in_scenes else {},
    }
    for name, stencil in progress(stencils.items(), "stencil"):
        plain, optimised = zip(*auditor.under_stencil(targets, stencil), strict=True)
        report["stencils"] |= {f"{name}, black or white": shares(plain), f"{name}, optimised": shares(optimised)}
    write_atomically(args.out / "audit.html", page(report, outcomes).encode(errors="backslashreplace"))
    write_atomically(args.out / "audit.json", json.dumps(report, indent=1).encode())

    if args.json:
        say_json(report)
    else:
        tables = {
            "Threat": {"clean": report["clean"], **report["threats"]},
            "Stencil": report["stencils"],
            "Detector": report["detector"],
        }
        for attack in report["attacks"]:
            say(attack)
        say()
        for title, rows in tables.items():
            if rows:
                say_table(cells(title, rows))
                say()
    note(f"The report is in {args.out / 'audit.html'}")
    if report["escapes"]:
        complain(f"{len(report['escapes'])} pictures escaped their certificate; they are in {args.out}")
    return int(bool(report["escapes"]))


def _sample(examples: list[Example], auditor: Auditor, args: Namespace) -> list[Example]:
    labels = auditor.recognizer.labels
    wanted = set(args.labels.split(",") if args.labels else labels)
    for label in sorted(wanted - set(labels)):
        raise InputError(f"--labels: the pack has no label {label!r}")
    chosen = [example for example in examples if 0 <= example.label < len(labels) and labels[example.label] in wanted]
    if not chosen:
        raise InputError("the set has no sign with the labels to be audited")
    return [chosen[index] for index in sorted(auditor.random.permutation(len(chosen))[: args.signs])]


def _attacks(args: Namespace, stand_in: str | None, searched: bool) -> list[str]:
    through = f"the bundle's V, standing in for the given one ({stand_in})" if stand_in else "V"
    ran = {
        f"Projected gradient ascent, {args.steps} steps, through the extractors, the mask and {through}. Its goals: "
        "fool V, another label, another family, escape the certificate, unknown.": True,
        f"Random search on the deployed files and the real V, {args.queries} queries each to fool V and to reach "
        "another label.": args.queries and searched,
        "Stencils, filled in black, in white, and by gradient ascent.": args.stencils,
        "Gradient ascent through the detector's second stage, to hide each sign.": args.scenes,
    }
    return [attack for attack, did in ran.items() if did]


def _save_escapes(outcomes: dict[str, list[Outcome]], folder: Path) -> list[dict[str, Any]]:
    escapes: list[dict[str, Any]] = []
    for threat, outcome in ((threat, o) for threat, found in outcomes.items() for o in found if "escape" in o.seen):
        attack, pixels, reading = outcome.seen["escape"]
        files = {kind: f"escape-{len(escapes) + 1}-{kind}.png" for kind in ("clean", "attacked")}
        for name, picture in zip(files.values(), (outcome.target.pixels, pixels), strict=True):
            write_atomically(folder / name, cv2.imencode(".png", picture)[1].tobytes())
        labels = {"certificate": sorted(outcome.certificate or ()), "allowed": sorted(reading.allowed)}
        escapes.append({"source": outcome.target.name, "threat": threat, "attack": attack, **files, **labels})
    return escapes


def _detector(
    auditor: SceneAuditor, signs: list[Example], threats: list[Noise | Sticker], labels: tuple[str, ...]
) -> dict[str, Any]:
    rows: dict[str, list[dict[str, bool]]] = {str(threat or "clean"): [] for threat in (None, *threats)}
    for sign in progress(signs, "sign", desc="detector"):
        scene: np.ndarray = read_picture(sign.path)
        for threat in (None, *threats):
            rows[str(threat or "clean")].append(auditor.outcome(scene, sign.box_in(scene), labels[sign.label], threat))
    return {
        name: {"signs": len(found)} | {what: percent(row[what] for row in found) for what in found[0]}
        for name, found in rows.items()
    }
