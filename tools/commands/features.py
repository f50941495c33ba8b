"""`signproof features`."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from typing import Any

import numpy as np

from signproof.export.datasets import Example, read_crops, split_by_sign
from signproof.pipeline import InputError, Pack, Recognizer
from signproof.pipeline.files import write_atomically
from signproof.pipeline.frames.pictures import read_picture
from signproof.pipeline.proof.threats import parse_threat

from .. import options
from ..console import progress, say, say_json, say_table
from ..feature_design import describe, discover, ruled_out, with_feature
from ..shattering import linear_head_dimension, signs_needed, trusted_margin

#: Frames of one sign say much the same, so no more than these are certified for each label.
_PER_LABEL = 150


def main(args: Namespace) -> int:
    if args.write and (not args.discover or args.write.exists()):
        raise InputError("--write needs --discover, and a file that does not exist yet")
    pack = options.pack(args.pack)
    report = describe(pack, args.features.split(",") if args.features else pack.feature_names)
    signs = args.signs
    if args.discover:
        examples = [e for e in read_crops(args.discover, pack) if e.label < len(pack.labels)]
        signs = signs or len({example.sign for example in examples})
        report["discovered"] = _discovered(args, pack, examples)
    dimension = linear_head_dimension(args.inputs or len(pack.values))
    report["head"] = {
        "dimension": dimension,
        "margin": args.margin,
        "signs_needed": signs_needed(dimension, args.margin),
        "signs": signs,
        "trusted_margin": signs and round(trusted_margin(dimension, signs), 3),
    }
    if args.json:
        say_json({"type": "features", "format_version": 1, "pack": pack.name, **report})
    else:
        _print(report)
    return 0


def _discovered(args: Namespace, pack: Pack, examples: list[Example]) -> dict[str, Any]:
    threat = parse_threat(args.threat)
    recognizer = Recognizer.load(args.model or args.pack, args.backend, threats=[threat])
    if recognizer.labels != pack.labels:
        raise InputError(f"bundle {args.model} has other labels than the pack")

    def certificates(part: list[Example]) -> np.ndarray:
        by_label = [[e for e in part if e.label == label] for label in range(len(pack.labels))]
        chosen = [example for found in by_label for example in found[:: len(found) // _PER_LABEL + 1]]
        views = (recognizer.guard.view(read_picture(e.path), e.box) for e in progress(chosen, "sign"))
        rows = np.array([recognizer.guard.possible(view, threat) for view in views])
        # A sign's own label stays possible, or a group would gain by the extractor's mistakes.
        rows[np.arange(len(chosen)), [example.label for example in chosen]] = True
        return rows

    training, held = split_by_sign(examples)
    if not held:
        raise InputError(f"{args.discover}: no label has two physical signs, so none can be held out")
    groups, checks = discover(certificates(training), args.groups or max(2, len(pack.families))), certificates(held)
    if args.write:
        write_atomically(args.write, with_feature(pack, args.name, groups).encode())
    return {
        "threat": str(threat),
        "groups": [[pack.labels[i] for i in np.flatnonzero(groups == group)] for group in dict.fromkeys(groups)],
        "ruled_out": round(ruled_out(checks, groups), 2),
        "ruled_out_by_families": round(ruled_out(checks, pack.family_of), 2),
    }


def _print(report: dict[str, Any]) -> None:
    rows = [["Feature", "values", "pairs separated", "by it alone", ""]]
    for name, row in report["features"].items():
        _listing(name, [f"{value}: {', '.join(labels)}" for value, labels in row["values"].items()])
        idle = "" if row["pairs_only_it"] else "adds nothing to the others"
        rows.append([name, str(len(row["values"])), row["pairs"], row["pairs_only_it"], idle])
    say_table(rows)
    say(f"Together they separate {report['separated']} of {report['pairs']} pairs of labels.")
    say()
    _listing("Still confusable", [", ".join(labels) for labels in report["confusable"]] or ["none"])
    if found := report.get("discovered"):
        _listing(f"Groups that {found['threat']} certificates keep apart", [", ".join(g) for g in found["groups"]])
        counts = f"{found['ruled_out']} by these groups, {found['ruled_out_by_families']} by colour and shape"
        say(f"Labels ruled out on a held-out sign, on average: {counts}.")
        say()
    head = report["head"]
    say(
        f"A yes-or-no linear head on {head['dimension'] - 1} features has adversarial VC dimension {head['dimension']}."
    )
    say(f"Trusting its certified accuracy to {head['margin']:.0%} takes {head['signs_needed']:,} independent signs.")
    if head["signs"]:
        verdict = "vacuous" if head["trusted_margin"] >= 1 else f"{head['trusted_margin']:.0%}"
        say(f"With {head['signs']:,} physical signs, the bound is {verdict}.")


def _listing(title: str, lines: list[str]) -> None:
    say(title)
    for line in lines:
        for part in textwrap.wrap(line, 110, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False):
            say(part)
    say()
