"""`signproof verify`."""

from __future__ import annotations

import json
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from signproof.export.datasets import read_crops
from signproof.pipeline import UNKNOWN, InputError, Recognizer, SourceError
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.files import write_atomically
from signproof.pipeline.frames.pictures import Box, read_picture, whole_box
from signproof.pipeline.proof.threats import Threat

from .. import options
from ..console import note, say, say_json
from ..results import refuse_if_any
from ..verify import COUNTEREXAMPLE, PROVEN, TIMED_OUT, Verification, Verifier, verify_property
from ..verify.signs import refuse_smoothed

FORMAT_VERSION = 1
_FOLDER = "counterexamples"
_SHOWN = 20


class Question(NamedTuple):
    path: Path
    picture: np.ndarray
    box: Box
    threat: Threat


def main(args: Namespace) -> int:
    if args.out:
        refuse_if_any(args.out, (_FOLDER,))
    if args.property or args.source.suffix.lower() in (".onnx", ".vnnlib"):
        return _property(args)
    refuse_smoothed(Bundle(args.model))
    recognizer = options.recognizer(args)
    verifier = Verifier(recognizer)
    if not recognizer.threats:
        raise InputError("verify needs a threat; --threat none gives it nothing to settle")
    labelled = args.source.is_dir() or args.source.suffix.lower() == ".csv"
    if labelled and args.box:
        raise InputError("--box is for one picture; a labelled set has its own boxes")
    verdicts = Counter({PROVEN: 0, COUNTEREXAMPLE: 0, TIMED_OUT: 0})
    questions = islice(_open_signs(verifier, args), args.signs) if labelled else _in_picture(recognizer, args)
    for number, (path, picture, box, threat) in enumerate(questions, 1):
        result = verifier(picture, threat, box, claim=args.claim, timeout=args.timeout, method=args.method)
        verdicts[result.verdict] += 1
        file = None
        if args.out and result.counterexample is not None:
            file = _save(args.out, f"{number:04}.png", cv2.imencode(".png", result.counterexample)[1].tobytes())
        if args.json:
            origin = {"source": str(path), "box": box, "bundle": recognizer.bundle.checksum, "backend": args.backend}
            asked = {"threat": str(threat), "claim": args.claim, "label": result.label, "open": sorted(result.open)}
            found = {"verdict": result.verdict, "read_as": result.read_as, "allowed": sorted(result.allowed)}
            _record("verification", **origin, **asked, **found, seconds=round(result.seconds, 3), file=file)
        else:
            where = f"{path} {','.join(map(str, box))}"
            say(f"{where}  {result.label}  {threat}  {_told(result)} ({result.seconds:.1f} s)  {file or ''}".rstrip())
    if args.json:
        _record("summary", source=str(args.source), verdicts=dict(verdicts))
    elif labelled:
        counts = ", ".join(f"{verdict} {count}" for verdict, count in verdicts.items())
        say(f"Settled {verdicts.total() - verdicts[TIMED_OUT]} of {verdicts.total()} open signs: {counts}")
    if verdicts[COUNTEREXAMPLE] and not args.out:
        note("To keep the counterexamples, add --out DIR.")
    return 0


def _property(args: Namespace) -> int:
    if not args.property or args.source.suffix.lower() == ".vnnlib":
        raise InputError("give the network and then its property: signproof verify NETWORK.onnx PROPERTY.vnnlib")
    if args.box or args.threat:
        raise InputError("--box and --threat are for signs; a property states its own bounds")
    start = time.monotonic()
    answer = verify_property(args.source, args.property, args.timeout, args.method)
    inputs, outputs = (None if values is None else values.tolist() for values in (answer.inputs, answer.outputs))
    record: dict[str, Any] = {"network": str(args.source), "property": str(args.property), "verdict": answer.verdict}
    record |= {"seconds": round(time.monotonic() - start, 3), "inputs": inputs, "outputs": outputs}
    if args.out and inputs:
        text = json.dumps({"type": "property", "format_version": FORMAT_VERSION, **record})
        note(f"Wrote {_save(args.out, '0001.json', text.encode())}")
    if args.json:
        _record("property", **record)
        return 0
    say(f"{answer.verdict} ({record['seconds']:.1f} s)")
    for letter, values in (("X", inputs or []), ("Y", outputs or [])):
        for index, value in enumerate(values[:_SHOWN]):
            say(f"{letter}_{index} {value!r}")
        if values[_SHOWN:]:
            say(f"and {len(values) - _SHOWN} more, which --json and --out give")
    return 0


def _in_picture(recognizer: Recognizer, args: Namespace) -> list[Question]:
    picture = read_picture(args.source)
    if args.box is None:
        boxes = [found.box for found in recognizer.detect(picture)]
    elif args.box.lower() == "all":
        boxes = [(0, 0, picture.shape[1], picture.shape[0])]
    else:
        boxes = [whole_box(args.box.strip("()[] ").replace(",", " ").split())]
    if not boxes:
        raise SourceError(f"{args.source}: no sign detected; give --box X0,Y0,X1,Y1, or --box all for a crop")
    return [Question(args.source, picture, box, threat) for box in boxes for threat in recognizer.threats]


def _open_signs(verifier: Verifier, args: Namespace) -> Iterator[Question]:
    """Signs at random, each under the first threat that leaves it open. One that reads as unknown has no claim."""
    recognizer = verifier.recognizer
    examples = read_crops(args.source, recognizer.pack, test=True)
    for index in np.random.default_rng(args.seed).permutation(len(examples)):
        example = examples[index]
        picture = read_picture(example.path)
        view = recognizer.guard.view(picture, box := example.box_in(picture))
        for threat in recognizer.threats:
            label, rivals = verifier.rivals(view, threat, args.claim)
            if label != UNKNOWN and rivals.any():
                yield Question(example.path, picture, box, threat)
                break


def _told(result: Verification) -> str:
    if result.verdict == COUNTEREXAMPLE:
        return f"counterexample: reads as {result.read_as}"
    if result.allowed:
        return f"timed out: {min(result.allowed)} can be allowed, but was never read"
    return result.verdict if result.open else "proven by the certificate"


def _save(out: Path, name: str, data: bytes) -> str:
    (out / _FOLDER).mkdir(parents=True, exist_ok=True)
    write_atomically(out / _FOLDER / name, data)
    return str(out / _FOLDER / name)


def _record(kind: str, **fields: Any) -> None:
    say_json({"type": kind, "format_version": FORMAT_VERSION, **fields})
