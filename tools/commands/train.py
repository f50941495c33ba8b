"""`signproof train`."""

from __future__ import annotations

from argparse import Namespace

from signproof.export.bundling import check_destination
from signproof.export.corpus import Sources
from signproof.export.recipes import RECIPES
from signproof.export.train import Run
from signproof.pipeline import InputError, Pack
from signproof.pipeline.bundle import PACK, SHIPPED, shipped_names

from ..console import say
from . import export


def main(args: Namespace) -> int:
    pack = Pack.load(SHIPPED / args.pack / PACK if args.pack in shipped_names() else args.pack)
    if args.bundle:
        if args.out.resolve().is_relative_to(args.bundle.resolve()):
            raise InputError("--out must not be, or lie inside, the folder given as --bundle")
        check_destination(args.bundle)
    Run(args.out, pack, Sources(args.crops, args.scenes, args.drawings), args.seed, args.length, args.harden).train(
        args.only or RECIPES
    )
    if args.bundle:
        return export.main(Namespace(run=args.out, out=args.bundle))
    say(f"The checkpoints are in {args.out}; `signproof export` turns them into a bundle.")
    return 0
