"""Figures for a labelled set, from the deployed files."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from signproof.export.datasets import UNNAMED, Example
from signproof.pipeline import UNDECIDED, UNKNOWN, Reading, Recognizer
from signproof.pipeline.frames.pictures import read_picture
from signproof.pipeline.proof.guard import View
from signproof.pipeline.proof.threats import Threat
from signproof.pipeline.reading.model_file import ModelFile

from .metrics import average_precision, calibration_error, match, percent

_LOWEST_SCORE, _THRESHOLD = 0.01, 0.5


class Proof(NamedTuple):
    family: bool
    exact: bool
    #: Family-certified, and no attack can make the reading `unknown`.
    no_refusal: bool
    #: Whether the certificate holds the reading's family alone, right or wrong.
    robust: bool
    ruled_out: int


def certified(recognizer: Recognizer, view: View, label: str, truth: int, threat: Threat) -> Proof:
    pack, possible = recognizer.pack, recognizer.guard.possible(view, threat)
    family = pack.family_of == pack.family_of[truth]
    alone = not possible[~family].any()
    return Proof(
        alone and label in pack.named(family),
        label == pack.labels[truth] and possible.sum() == 1,
        alone and bool(recognizer.guard.assured(view, threat)[family].any()),
        label in pack.entries and not possible[pack.family_of != pack.family_of[pack.labels.index(label)]].any(),
        int((~possible).sum()),
    )


def _certified_shares(proofs: Sequence[Proof]) -> dict[str, float | None]:
    return {
        **{kind: percent(getattr(proof, kind) for proof in proofs) for kind in ("family", "exact", "no_refusal")},
        "precision": percent(proof.family for proof in proofs if proof.robust),
        "ruled_out": round(sum(proof.ruled_out for proof in proofs) / max(1, len(proofs)), 2),
    }


def evaluate_crops(
    recognizer: Recognizer, examples: Iterable[Example], other: Recognizer | None = None, jitter: float = 0
) -> dict[str, Any]:
    """`other` is the same bundle on the other back end."""
    names, random = (*recognizer.labels, UNKNOWN), np.random.default_rng(0)
    rows, proofs, agreed = [], [], []
    for example in examples:
        picture = read_picture(example.path)
        box = np.array(example.box_in(picture), float)
        box += np.tile(box[2:] - box[:2], 2) * random.uniform(-jitter, jitter, 4)
        view = recognizer.guard.view(picture, box.round().tolist())
        reading = recognizer.read_view(view)
        rows.append((names[example.label], reading))
        if names[example.label] != UNKNOWN:
            proofs.append([certified(recognizer, view, reading.label, example.label, t) for t in recognizer.threats])
        if other:
            agreed.append(other.read(picture, box.round().tolist()).label == reading.label)

    known = [(truth, reading) for truth, reading in rows if truth != UNKNOWN]
    spoiled = Counter(truth for truth, r in known if r.base_label == truth and r.label != truth)
    return {
        "signs": len(known),
        "accuracy": percent(r.label == truth for truth, r in known),
        "accuracy_v_alone": percent(r.base_label == truth for truth, r in known),
        "read_as_unknown": percent(r.label == UNKNOWN for _, r in known),
        "undecided": percent(r.label == UNDECIDED for _, r in known) if recognizer.require_proof else None,
        "alarms": percent(r.overruled for _, r in known),
        "calibration_error": round(
            100 * calibration_error([r.confidence for _, r in rows], [r.label == t for t, r in rows]), 2
        ),
        "backends_agree": percent(agreed),
        "strangers": len(rows) - len(known),
        "strangers_read_as_unknown": percent(r.label == UNKNOWN for truth, r in rows if truth == UNKNOWN),
        "certified": {str(t): _certified_shares([p[i] for p in proofs]) for i, t in enumerate(recognizer.threats)},
        "right_answers_overruled": dict(spoiled.most_common()),
        "unreachable": _unreachable(recognizer, known),
    }


def _unreachable(recognizer: Recognizer, known: list[tuple[str, Any]]) -> list[str]:
    """V's labels that the mask never allowed, on any of the set's signs of that label."""
    own = recognizer.classifier.outputs if isinstance(recognizer.classifier, ModelFile) else recognizer.labels
    shown, reached = ({truth for truth, _ in known}, {truth for truth, reading in known if truth in reading.allowed})
    return sorted((set(own) & shown) - reached)


def evaluate_scenes(recognizer: Recognizer, scenes: Iterable[tuple[Path, list[Example]]]) -> dict[str, Any]:
    """Precision and recall need every box to have a class."""
    truths: list[int] = []
    scores, hits, right, count = [], [], [], 0
    for path, examples in scenes:
        picture = read_picture(path)
        found = recognizer.detect(picture, _LOWEST_SCORE)
        truths += [example.label for example in examples]
        count += 1
        for detection, index in zip(
            found, match([d.box for d in found], [e.box_in(picture) for e in examples]), strict=True
        ):
            scores.append(detection.score)
            hits.append(index is not None)
            if (
                detection.score >= _THRESHOLD
                and (label := recognizer.read(picture, detection.box).label) in recognizer.labels
            ):
                right.append(index is not None and recognizer.labels.index(label) == examples[index].label)
    known = sum(truth < len(recognizer.labels) for truth in truths)
    named = {"precision": percent(right), "recall": round(100 * sum(right) / max(known, 1), 2)}
    return {
        "scenes": count,
        "signs": len(truths),
        "found": round(100 * sum(h and s >= _THRESHOLD for h, s in zip(hits, scores, strict=True)) / len(truths), 2),
        "ap50": round(100 * average_precision(scores, hits, len(truths)), 2),
        **({} if UNNAMED in truths else named),
    }


def evaluate_strangers(recognizer: Recognizer, drawings: list[np.ndarray]) -> dict[str, Any]:
    """Drawings of signs outside the pack, each on plain grounds at several sizes and exposures."""
    random, readings = np.random.default_rng(0), []
    for drawing, side in itertools.product(drawings, (20, 28, 40, 64)):
        sign = cv2.resize(drawing, (side, side), interpolation=cv2.INTER_AREA)
        picture = sign[..., :3] + (1 - sign[..., 3:] / 255) * (random.uniform(40, 200) + random.uniform(-30, 30, 3))
        picture = cv2.GaussianBlur(picture, (0, 0), 0.6) * random.uniform(0.25, 0.9) + random.normal(
            15, 2, picture.shape
        )
        readings.append(recognizer.read(picture.clip(0, 255).astype(np.uint8)))
    static = [recognizer.read(random.integers(0, 256, (32, 32, 3), np.uint8)) for _ in range(200)]
    return {
        "strangers": len(readings),
        "strangers_read_as_unknown": percent(reading.label == UNKNOWN for reading in readings),
        "strangers_confidence": _confidence_in_a_label(readings),
        "static_confidence": _confidence_in_a_label(static),
    }


def _confidence_in_a_label(readings: list[Reading]) -> float:
    """The mean confidence, counting `unknown` as none."""
    return round(100 * sum(r.confidence for r in readings if r.label != UNKNOWN) / max(1, len(readings)), 2)
