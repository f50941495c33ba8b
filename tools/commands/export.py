"""`signproof export`."""

from __future__ import annotations

from argparse import Namespace

from signproof.export.bundling import check_destination
from signproof.export.convert import export
from signproof.export.train import Run

from ..console import say


def main(args: Namespace) -> int:
    check_destination(args.out)
    found = export(Run.open(args.run), args.out)["validation"]
    accuracies = f"{found['accuracy_torch']}% in torch, {found['accuracy_int8']}% in int8"
    say(f"Wrote {args.out}. Guarded accuracy on {found['crops']} validation crops: {accuracies}.")
    return 0
