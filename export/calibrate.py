"""The settings that are chosen on validation signs after quantising: margins and V's temperature."""

from __future__ import annotations

import numpy as np

from signproof.pipeline.classifier import softmax

#: The share of validation signs whose true label one extractor may mask: as photographed, and degraded.
MISS_RATES = (0.0015, 0.012)
_MAX_MARGIN = 6.0


def margin(evidence: list[np.ndarray], true: list[np.ndarray]) -> float:
    """The least margin that meets both miss rates, given each set's evidence and true values."""
    worst = [np.where(mask, given, -np.inf).max(1) for given, mask in zip(evidence, true, strict=True)]
    needed = max(np.quantile(w, 1 - rate, method="higher") for w, rate in zip(worst, MISS_RATES, strict=True))
    return float(np.clip(needed, 0, _MAX_MARGIN))


def temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The one with the least cross-entropy."""
    candidates = np.arange(0.3, 3, 0.02)
    costs = [-np.log(softmax(logits / t)[np.arange(len(labels)), labels]).mean() for t in candidates]
    return round(float(candidates[np.argmin(costs)]), 2)
