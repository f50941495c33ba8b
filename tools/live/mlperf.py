"""MLPerf Inference's early-stopping rule: a bound on a percentile that holds with 99% confidence."""

from __future__ import annotations

import itertools
import math
from typing import Any

from signproof.pipeline.timing import SHARES, Times

_RISK = 0.01


def allowed_slow(count: int, share: float) -> int:
    """The largest t for which, were the percentile no better, t or fewer slow frames would be a 1% chance."""
    chance = 0.0
    for slow in range(count + 1):
        ways = math.lgamma(count + 1) - math.lgamma(slow + 1) - math.lgamma(count - slow + 1)
        chance += math.exp(ways + slow * math.log(1 - share) + (count - slow) * math.log(share))
        if chance > _RISK:
            break
    return slow - 1


def frames_needed(share: float) -> int:
    return next(count for count in itertools.count(1) if allowed_slow(count, share) >= 1)


def bounds(times: Times) -> dict[str, dict[str, Any]]:
    """The slowest t - 1 are set aside, and the slowest of the rest is the bound."""
    found = {}
    for name, share in SHARES.items():
        if share < 1:
            slow = allowed_slow(times.count, share)
            bound = times.ranked(times.count - slow) if slow >= 1 else None
            found[name] = {"frames_needed": frames_needed(share), "bound_ms": bound}
    return found
