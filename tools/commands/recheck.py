"""`signproof recheck`: a reviewer's own computation of a run's certificates, from the pixels that it kept."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from signproof.pipeline import L2, UNDECIDED, UNKNOWN, InputError, Recognizer, SourceError
from signproof.pipeline.bundle import Bundle, shipped_names
from signproof.pipeline.files import read_text
from signproof.pipeline.frames.pictures import read_picture
from signproof.pipeline.proof.smoothing import SmoothedGuard
from signproof.pipeline.proof.threats import threat_from_json
from signproof.pipeline.records import FORMAT_VERSION

from ..console import complain, say
from ..results import RECORDS


def main(args: Namespace) -> int:
    bundles = [Bundle(model) for model in ([args.model] if args.model else shipped_names())]

    @cache
    def load(checksum: str, backend: str, features: tuple[str, ...]) -> Recognizer:
        for bundle in bundles:
            if checksum in bundle.same_proofs:
                return Recognizer.load(bundle.folder, args.backend or backend, features=features)
        raise SourceError("the sign was read with another bundle; name that one with --model")

    path, signs, faults = args.folder / RECORDS, 0, 0
    for number, line in enumerate(read_text(path, SourceError).splitlines(), 1):
        try:
            record = json.loads(line) if line.strip() else {"type": None}
            if record["type"] == "sign":
                signs += 1
                _recheck(record, args.folder, load)
            continue
        except (SourceError, InputError) as fault:
            complain(f"{path}, line {number}: {fault}")
        except (ValueError, KeyError, TypeError):
            complain(f"{path}, line {number}: not a whole record")
        faults += 1
    say(f"{signs} signs rechecked, {faults} faults")
    return int(faults > 0)


def _recheck(record: dict[str, Any], folder: Path, load: Callable[..., Recognizer]) -> None:
    if record["format_version"] != FORMAT_VERSION:
        raise SourceError(f"format version {record['format_version']!r} needs a later release of signproof")
    recognizer = load(record["bundle"], record["backend"], tuple(record["features"]))
    pixels = read_picture(folder / "crops" / Path(record["crop"]).name)
    x0, y0, x1, y1 = record["box"]
    if not np.array_equal(pixels.shape[:2], (y1 - y0, x1 - x0)):
        raise SourceError("the crop is not the size of the box")
    view = recognizer.guard.view(pixels, None)
    if isinstance(recognizer.guard, SmoothedGuard):
        for stored in record["certificates"]:
            if recognizer.guard.refutes(view, threat_from_json(stored), stored["labels"]):
                raise SourceError(f"the pixels contradict the {threat_from_json(stored)} certificate")
        if record["label"] not in recognizer.certify(pixels, L2(0)) | {UNDECIDED}:
            raise SourceError(f"the pixels do not allow {record['label']}")
        return
    if record["label"] not in recognizer.read_view(view).allowed | {UNKNOWN, UNDECIDED}:
        raise SourceError(f"the pixels do not allow {record['label']}")
    for stored in record["certificates"]:
        threat = threat_from_json(stored)
        if recognizer.guard.certify(view, threat).to_json() != stored:
            raise SourceError(f"the {threat} certificate is not what the pixels give")
    if record["proven_noise"] not in (None, recognizer.guard.proven_noise(view, record["label"])):
        raise SourceError("proven_noise is not what the pixels give")
