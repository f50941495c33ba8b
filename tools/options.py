"""From the options that several commands share to a recognizer."""

from __future__ import annotations

from argparse import Namespace

import cv2

from signproof.pipeline import Recognizer
from signproof.pipeline.proof.threats import parse_threat


def recognizer(args: Namespace, backend: str | None = None) -> Recognizer:
    texts = [part for given in args.threat or args.default_threats for part in given.split(",")]
    threats = dict.fromkeys(parse_threat(text) for text in texts if text != "none")
    cv2.setNumThreads(args.threads)
    options = {"classifier": args.classifier, "features": args.features, "context": args.context, "threats": threats}
    return Recognizer.load(args.model, backend or args.backend, args.threads, **options)
