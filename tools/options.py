"""From the options that several commands share to a recognizer."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

import cv2

from signproof.pipeline import Pack, Recognizer
from signproof.pipeline.bundle import PACK, SHIPPED
from signproof.pipeline.proof.threats import parse_threat


def pack(given: str) -> Pack:
    """From a shipped bundle's name, a bundle's folder, or a pack's own file."""
    folder = SHIPPED / given if given in os.listdir(SHIPPED) else Path(given)
    return Pack.load(folder / PACK if folder.is_dir() else folder)


def recognizer(args: Namespace, backend: str | None = None) -> Recognizer:
    texts = [part for given in args.threat or args.default_threats for part in given.split(",")]
    threats = dict.fromkeys(parse_threat(text) for text in texts if text != "none")
    cv2.setNumThreads(args.threads)
    options = {"classifier": args.classifier, "features": args.features, "context": args.context, "threats": threats}
    return Recognizer.load(args.model, backend or args.backend, args.threads, **options)
