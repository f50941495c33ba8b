"""From the options that several commands share to a recognizer."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

import cv2

from signproof.pipeline import Pack, Recognizer
from signproof.pipeline.bundle import PACK, SHIPPED, Bundle
from signproof.pipeline.proof.threats import parse_threat

from .arguments.common import SMOOTHED_THREATS


def pack(given: str) -> Pack:
    """From a shipped bundle's name, a bundle's folder, or a pack's own file."""
    folder = SHIPPED / given if given in os.listdir(SHIPPED) else Path(given)
    return Pack.load(folder / PACK if folder.is_dir() else folder)


def recognizer(args: Namespace, backend: str | None = None) -> Recognizer:
    usual = (
        SMOOTHED_THREATS[args.default_threats] if "smoothed" in Bundle(args.model).manifest else args.default_threats
    )
    texts = [part for given in args.threat or usual.split() for part in given.split(",")]
    cv2.setNumThreads(args.threads)
    return Recognizer.load(
        args.model,
        backend or args.backend,
        args.threads,
        provider=getattr(args, "provider", None) or "cpu",
        classifier=args.classifier,
        features=args.features,
        context=args.context,
        threats=dict.fromkeys(parse_threat(text) for text in texts if text != "none"),
        require_proof=parse_threat(args.require_proof) if args.require_proof else None,
    )
