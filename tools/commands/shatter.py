"""`signproof shatter`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from signproof.pipeline import InputError
from signproof.pipeline.files import read_text
from signproof.pipeline.settings import parse_toml, table_of

from .. import shattering
from ..console import note, say, say_json, say_table

FORMAT_VERSION = 1
_FINITE = {"hypotheses": Sequence, "near": Sequence}
_HALFSPACES = {"points": Sequence, "radius": float, "norm": str}


def main(args: Namespace) -> int:
    if (args.file is None) == (args.linear is None):
        raise InputError("give either a FILE or --linear N")
    if args.file:
        classes = dict(zip(("standard", "adversarial"), _classes(args.file), strict=True))
        found = {name: {"dimension": shattering.vc_dimension(table)} for name, table in classes.items()}
        size = max(row["dimension"] for row in found.values()) + 1 if args.size is None else args.size
        figures: dict[str, Any] = {
            name: row | {"coefficients": _coefficients(classes[name], size)} for name, row in found.items()
        }
    else:
        linear = {"dimension": shattering.linear_head_dimension(args.linear)}
        figures = {"standard": dict(linear), "adversarial": dict(linear)}
    for row in figures.values():
        row["signs_needed"] = shattering.signs_needed(row["dimension"], args.margin, args.failure)
        if args.signs:
            row["trusted_margin"] = shattering.trusted_margin(row["dimension"], args.signs, args.failure)
            row["vacuous"] = row["trusted_margin"] >= 1
    if args.json:
        given = {"margin": args.margin, "failure": args.failure, "signs": args.signs}
        say_json({"type": "shattering", "format_version": FORMAT_VERSION, **given, **figures})
    else:
        _print(list(figures.values()), args)
    return 0


def _classes(path: Path) -> tuple[Any, np.ndarray]:
    text = read_text(path, InputError)
    try:
        table = parse_toml(text)
        if (version := table.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise InputError(f"format_version is {version!r}, and this release reads {FORMAT_VERSION}")
        if table.keys() not in (_FINITE.keys(), _HALFSPACES.keys()):
            wanted = "hypotheses and near, or points, radius and norm"
            raise InputError(f"it must give {wanted}; it gives {', '.join(table) or 'nothing'}")
        table_of(table, "the file", _FINITE | _HALFSPACES)
        if "near" in table:
            return table["hypotheses"], shattering.corrupted(**table)
        attacked = shattering.halfspaces(table["points"], table["radius"], table["norm"].lower())
        return shattering.halfspaces(table["points"]), attacked
    except InputError as fault:
        raise InputError(f"{path}: {fault}") from None


def _coefficients(table: Any, size: int) -> list[int]:
    """For 1 to `size` points, or as far as the limit on work allows."""
    counts = []
    for points in range(1, size + 1):
        try:
            counts.append(shattering.shattering_coefficient(table, points))
        except InputError as fault:
            note(f"Patterns on {points} or more points are left out: {fault}")
            break
    return counts


def _print(columns: list[dict[str, Any]], args: Namespace) -> None:
    rows: list[list[Any]] = [["", "standard", "adversarial"], ["VC dimension", *(c["dimension"] for c in columns)]]
    for points, counts in enumerate(zip(*(c.get("coefficients", ()) for c in columns), strict=False), 1):
        rows.append([f"Patterns on {points} point{'s' * (points > 1)}", *counts])
    rows.append([f"Signs needed for a margin of {args.margin:g}", *(f"{c['signs_needed']:,}" for c in columns)])
    if args.signs:
        margins = ("vacuous" if c["vacuous"] else f"{c['trusted_margin']:.3g}" for c in columns)
        rows.append([f"Margin with {args.signs:,} signs", *margins])
    say_table(rows)
    if args.file:
        say("These hold for signs drawn from the file's points.")
