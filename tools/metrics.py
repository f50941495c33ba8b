"""The measures that figures are given in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from signproof.pipeline.frames.pictures import Box, overlaps


def percent(outcomes: Iterable[bool]) -> float | None:
    given = list(outcomes)
    return round(100 * float(np.mean(given)), 2) if given else None


def match(found: Sequence[Box], truth: Sequence[Box]) -> list[int | None]:
    """For each found box, best first, the unclaimed true box that it overlaps most, by half or more."""
    matches: list[int | None] = []
    shares = overlaps(np.array(found), np.array(truth))
    for row in shares:
        best = int(row.argmax()) if len(row) and row.max() >= 0.5 else None
        matches.append(best)
        if best is not None:
            shares[:, best] = 0
    return matches


def average_precision(scores: Sequence[float], hits: Sequence[bool], signs: int) -> float:
    """The area under the interpolated precision-recall curve, as in Pascal VOC since 2010."""
    # Among equal scores, misses rank first, so that a tie earns nothing.
    ranked = np.array(hits, bool)[np.lexsort(np.array([hits, np.negative(scores)]))]
    precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum() / signs)


def calibration_error(confidences: Sequence[float], right: Sequence[bool], bins: int = 15) -> float:
    """Expected calibration error, over bins of equal width."""
    given = np.array(confidences)
    gaps = np.bincount(np.minimum(given * bins, bins - 1).astype(int), given - np.array(right))
    return float(np.abs(gaps).sum() / len(given))
