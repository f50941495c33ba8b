"""`signproof train`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import cv2
import torch

from signproof.export.bundling import check_destination
from signproof.export.corpus import Corpus, Sources
from signproof.export.recipes import NETWORKS, Design
from signproof.export.sheet import contact_sheet
from signproof.export.train import QUICK_LENGTH, Run
from signproof.export.transfer import nearest_bundle
from signproof.pipeline import InputError
from signproof.pipeline.files import write_atomically

from .. import options
from ..console import say
from . import export


def main(args: Namespace) -> int:
    pack = options.pack(args.pack)
    sources = Sources(args.drawings or Path(pack.origin).parent, args.crops, args.scenes, args.backgrounds)
    if args.sheet:
        if args.sheet.suffix.lower() not in (".png", ".jpg", ".jpeg") or args.sheet.exists():
            raise InputError(f"--sheet must be a new .png or .jpg file, not {args.sheet}")
        torch.manual_seed(args.seed)
        sheet = contact_sheet(Corpus(pack, sources, torch.device("cpu")))
        write_atomically(args.sheet, cv2.imencode(args.sheet.suffix, sheet)[1].tobytes())
        say(f"The contact sheet is in {args.sheet}")
        return 0
    folder = args.out or Path("runs", Path(pack.name).name)
    if args.bundle:
        if folder.resolve().is_relative_to(args.bundle.resolve()):
            raise InputError("--out must not be, or lie inside, the folder given as --bundle")
        check_destination(args.bundle)
    length = args.length * (QUICK_LENGTH if args.quick else 1)
    start = args.start or (nearest_bundle(pack) if args.quick else None)
    design = Design(args.harden, args.codes or (), args.bits, args.groups, args.smooth, args.mechanism, args.noise_at)
    if (design.hardened and "classifier" in design.codes) or (design.smoothing and "noise" in design.codes):
        raise InputError("--codes classifier does not go with --harden, nor --codes noise with --smooth")
    keep = args.keep.split(",") if args.keep else ()
    Run(folder, pack, sources, args.seed, length, start, keep, design).train(args.only or NETWORKS)
    if args.bundle:
        return export.main(Namespace(run=folder, out=args.bundle))
    say(f"The checkpoints are in {folder}; `signproof export` turns them into a bundle.")
    return 0
