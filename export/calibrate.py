"""The settings that are chosen on validation signs after quantising: margins and V's temperature."""

from __future__ import annotations

import numpy as np

from signproof.pipeline.classifier import softmax
from signproof.pipeline.pack import Pack

#: The share of validation signs whose true value one feature of one extractor may rule out: as photographed,
#: and degraded.
MISS_RATES = (0.001, 0.006)
#: Within the range of an int8 output.
_MAX_MARGIN = 7.5


def margins(pack: Pack, evidence: list[np.ndarray], true: list[np.ndarray]) -> np.ndarray:
    """Per value, its feature's least margin that meets both miss rates, given each set's evidence and truth."""
    chosen = np.zeros(len(pack.values))
    for name in pack.feature_names:
        columns = pack.columns([name])
        for given, mask, rate in zip(evidence, true, MISS_RATES, strict=True):
            worst = np.where(mask & columns, given, -np.inf).max(1)
            chosen[columns] = np.maximum(chosen[columns], np.quantile(worst, 1 - rate, method="higher"))
    return chosen.clip(max=_MAX_MARGIN)


def temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The one with the least cross-entropy."""
    candidates = np.arange(0.3, 3, 0.02)
    costs = [-np.log(softmax(logits / t)[np.arange(len(labels)), labels]).mean() for t in candidates]
    return round(float(candidates[np.argmin(costs)]), 2)
