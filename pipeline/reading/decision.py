"""The mask multiplied into V's scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..frames.pictures import Box
from ..pack import COMMON_COLOUR, UNKNOWN, Pack
from ..proof.threats import Certificate


@dataclass(frozen=True, eq=False)
class Reading:
    label: str
    #: The chance that `label` is right: its probability, times V's that the picture is in the pack at all.
    confidence: float
    #: One per label, exactly 0 where masked. They sum to 1 unless every label is masked.
    probabilities: np.ndarray
    #: What V alone would have answered.
    base_label: str
    #: Whether the mask forbade that answer: the attack alarm.
    overruled: bool
    allowed: frozenset[str]
    features: dict[str, frozenset[str]]

    @property
    def abstained(self) -> bool:
        """Whether the extractors allow no label at all, as when a smoothed one's votes are too close to call."""
        return not self.allowed


@dataclass(frozen=True, eq=False)
class Sign(Reading):
    """A detection with its reading, and a certificate per threat."""

    box: Box
    score: float
    certificates: tuple[Certificate, ...]


def decide(pack: Pack, scores: np.ndarray, kept: np.ndarray, used: Sequence[str], weights: np.ndarray) -> Reading:
    """`scores` are finite and not negative, with a last one for `unknown`."""
    allowed = pack.allowed(kept)
    scores = _normalised(scores)
    mask = _normalised(allowed * weights)
    probabilities = _normalised(mask * _normalised(scores[:-1] * allowed))
    if not probabilities.any():
        probabilities = mask
    stranger = float(scores[-1])
    best, base = int(probabilities.argmax()), int(scores[:-1].argmax())
    base_label = pack.labels[base] if scores[base] and stranger <= 0.5 else UNKNOWN
    if stranger > 0.5 or not probabilities[best]:
        label, confidence = UNKNOWN, stranger
    else:
        label, confidence = pack.labels[best], float(probabilities[best]) * (1 - stranger)
    features: dict[str, list[str]] = {name: [] for name in used}
    for name, value in compress(pack.values, kept.tolist()):
        if name in features:
            features[name].append(value)
        if name == "colour" and COMMON_COLOUR in features:
            features[COMMON_COLOUR].append(value)
    named = pack.named(allowed)
    overruled = label != base_label and base_label not in named
    return Reading(
        label, confidence, probabilities, base_label, overruled, named, {k: frozenset(v) for k, v in features.items()}
    )


def _normalised(values: np.ndarray) -> np.ndarray:
    # Scaled first, so that the sum cannot overflow.
    top = values.max()
    if not top:
        return values
    values = values / top
    return values / values.sum()
