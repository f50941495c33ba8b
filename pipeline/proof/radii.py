"""From counts of votes to the size of attack that provably cannot change the winner."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

#: Any delta gives a valid bound, so the best of these is used.
_DELTAS = np.geomspace(1e-6, 0.5, 60)


def binomial_tail(count: int, draws: int, chance: float) -> float:
    """The probability of `count` successes or fewer."""
    k = np.arange(count + 1)
    ways = np.r_[0, np.log((draws - k[:-1]) / k[1:]).cumsum()]
    return float(np.exp(ways + k * math.log(chance) + (draws - k) * math.log1p(-chance)).sum())


@lru_cache(maxsize=16384)
def upper_chance(count: int, draws: int, failure: float) -> float:
    """Clopper and Pearson's bound: the true chance is higher with probability `failure` at most."""
    low, high = count / draws, 1.0
    for _ in range(32 if count < draws else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if binomial_tail(count, draws, middle) > failure else (low, middle)
    return high


def pixeldp(top: float, rival: float, mechanism: str) -> float:
    """Lecuyer et al. (2018), in units of the noise's scale: the largest size with
    `top > exp(2 eps) * rival + (1 + exp(eps)) * delta`."""
    if not top > rival > 0:
        return 0.0
    if mechanism == "laplace":
        return math.log(top / rival) / 2
    delta = _DELTAS[(top - rival) / 2 > _DELTAS]
    root = 2 * (top - delta) / (delta + np.sqrt(delta**2 + 4 * rival * (top - delta)))
    # The Gaussian mechanism's formula holds only for eps up to 1.
    return float((np.log(root).clip(max=1) / np.sqrt(2 * np.log(1.25 / delta))).max(initial=0))


def cohen(top: float, rival: float) -> float:
    """Cohen et al. (2019), for Gaussian noise, in units of its deviation."""
    from statistics import NormalDist

    return (NormalDist().inv_cdf(top) - NormalDist().inv_cdf(rival)) / 2 if 1 > top > rival > 0 else 0.0


@lru_cache(maxsize=16384)
def radius(top: int, rival: int, draws: int, failure: float, mechanism: str) -> float:
    """Within it the rival cannot come first, unless one of two bounds fails, each with probability `failure`."""
    return radius_from(1 - upper_chance(draws - top, draws, failure), upper_chance(rival, draws, failure), mechanism)


def radius_from(top: float, rival: float, mechanism: str) -> float:
    return max(pixeldp(top, rival, mechanism), cohen(top, rival) if mechanism == "gaussian" else 0)
