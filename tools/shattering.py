"""Shattering with an adversary (Cullina, Bhagoji and Mittal, 2018), and the sample sizes that follow from it.

A class of hypotheses is a table, hypotheses by points, of 1 and -1. Its corrupted class also holds 0, for undecided.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations, product
from numbers import Integral, Real
from typing import Any

import numpy as np

from signproof.pipeline.errors import InputError

UNDECIDED = 0
NORMS = ("l1", "l2", "linf")
#: The most steps, of about a nanosecond, in one search, and the most cells that halfspaces may have on the points.
MAX_WORK, MAX_CELLS = 10_000_000_000, 100_000
_MAX_SIGNS = 2**62

#: A cone's edges: whole (normal..., offset, dual norm of the normal), each with a bit for every plane it lies in.
_Cone = list[tuple[tuple[int, ...], int]]


def linear_head_dimension(features: int) -> int:
    """The adversarial VC dimension of one yes-or-no linear head, for any norm ball around the features."""
    return _whole("the number of features", features) + 1


def trusted_margin(dimension: int, signs: int, failure: float = 0.05) -> float:
    """How far certified accuracy on independent signs may be from the true one. 1 or more is vacuous.

    Except with probability `failure`, this holds for all heads of the class at once, so also for one fitted to
    those very signs.
    """
    dimension, signs, failure = (
        _whole("the dimension", dimension),
        _whole("the number of signs", signs),
        _share(failure),
    )
    if not signs:
        return math.inf
    # Sauer's lemma bounds the loss patterns, Massart's the expected gap, and McDiarmid's inequality its spread.
    patterns = signs * math.log(2) if signs < dimension else dimension * (1 + math.log(signs / max(dimension, 1)))
    return math.sqrt(2 * patterns / signs) + math.sqrt(math.log(2 / failure) / (2 * signs))


def signs_needed(dimension: int, margin: float, failure: float = 0.05) -> int:
    """The fewest independent signs whose `trusted_margin` is within `margin`."""
    margin = _share(margin, "the margin")
    signs = bisect_left(range(_MAX_SIGNS), True, key=lambda n: trusted_margin(dimension, n, failure) <= margin)
    if signs == _MAX_SIGNS:
        raise InputError(f"a margin of {margin:g} needs more than {_MAX_SIGNS:.0e} signs")
    return signs


def corrupted(hypotheses: Any, near: Any) -> np.ndarray:
    """Each answer where all the point's neighbours share it, and `UNDECIDED` elsewhere.

    `near[x][y]` says that the adversary may turn x into y. It need be neither symmetric nor reflexive.
    """
    table, near = _table(hypotheses, (-1, 1)), _numbers("the nearness relation", near)
    if near.shape != (table.shape[1],) * 2 or not np.isin(near, (0, 1)).all():
        raise InputError(f"the nearness relation must be {table.shape[1]} by {table.shape[1]}, of 0 and 1")
    if not near.any(1).all():
        raise InputError(f"point {near.any(1).argmin() + 1} has no neighbour; a point is usually its own")
    sums = table @ near.T
    return np.where(abs(sums) == near.sum(1), np.sign(sums), UNDECIDED).astype(np.int8)


def shattering_coefficient(hypotheses: Any, size: int) -> int:
    """The most patterns of right and wrong on any `size` labelled points. Undecided counts as wrong."""
    losses = _losses(hypotheses)
    rows, columns = losses.shape
    size = min(_whole("the size", size), columns)
    _afford(math.comb(columns, size) * 50 * size * max(rows, 500))
    most = 1
    for chosen in combinations(range(columns), size):
        most = max(most, _patterns(losses, chosen))
        if most == min(rows, 2**size):
            break
    return most


def vc_dimension(hypotheses: Any) -> int:
    """The most labelled points with every pattern of right and wrong: adversarial, if the class is corrupted."""
    losses = _losses(hypotheses)
    rows, columns = losses.shape
    best, work, by_column = 0, 0, np.ascontiguousarray(losses.T, np.float32)

    def grow(groups: np.ndarray, size: int, candidates: np.ndarray) -> None:
        nonlocal best, work
        best = max(best, size)
        work = _afford(work + max(rows, 500) * (len(candidates) + 10) * max(1, 2**size // 8))
        # Hypotheses are far fewer than 2 ** 24, so float32 counts them exactly.
        counts = (groups == np.arange(2**size)[:, None]).astype(np.float32) @ by_column[candidates].T
        # A further point must split the hypotheses of every pattern so far, finely enough to beat the record.
        smaller = np.minimum(counts, np.bincount(groups)[:, None] - counts).min(0)
        candidates, smaller = candidates[smaller > 0], smaller[smaller > 0]
        for index, column in enumerate(candidates):
            if size + len(candidates) - index > best and smaller[index] >= 2 ** (best - size):
                grow(2 * groups + losses[:, column], size + 1, candidates[index + 1 :])

    grow(np.zeros(rows, np.int64), 0, np.arange(columns))
    return best


def halfspaces(points: Any, radius: float = 0, norm: str = "linf") -> np.ndarray:
    """Every way that halfspaces answer on these points, when each point may move by up to `radius`.

    A halfspace answers 1 where `a @ x > b`. So it keeps that answer where `a @ x - b > radius * t`, and -1 where
    `a @ x - b <= -radius * t`, with t the dual norm of a. Those planes cut the space of (a, b, t) into cones, and
    the ones that count are those in which t can equal that norm. The cuts are made in whole numbers.
    """
    given = _numbers("the points", points)
    if norm not in NORMS:
        raise InputError(f"the norm must be one of {', '.join(NORMS)}, not {norm!r}")
    if not isinstance(radius, Real) or not 0 <= float(radius) < math.inf:
        raise InputError(f"the radius must be a number of at least 0, not {radius!r}")
    count, space = given.shape
    cuts = (2 * count if radius else count) + space + 1
    if space > 16 or 2 * sum(math.comb(cuts - 1, k) for k in range(space + 1 + bool(radius))) > MAX_CELLS:
        raise InputError(f"{count} points in {space} dimensions may make over {MAX_CELLS} cells; give fewer")
    # By their decimals, so that points typed on a line are on one.
    exact = np.array([[Fraction(repr(float(v))) for v in (*point, radius)] for point in given])
    exact[:, :-1] -= exact[0, :-1].copy()
    unit = math.lcm(*(v.denominator for v in exact.flat))
    planes = [(*(int(v * unit) for v in x), -unit, int(side * r * unit)) for *x, r in exact for side in (-1, 1)]
    cells: list[tuple[_Cone, tuple[int, ...]]] = [(cone, ()) for cone in _orthants(space + 1)]
    for bit, plane in enumerate(planes, space + 2):
        cells = [
            (part, (*sides, side))
            for cone, sides in cells
            for side in (1, -1)
            if (part := _cut(cone, [side * v for v in plane], bit)) and (part == cone or _met(part, norm, radius))
        ]
    return np.unique(np.array([sides for _, sides in cells], np.int8).reshape(-1, count, 2).sum(2) // 2, axis=0)


def _orthants(free: int) -> Iterator[_Cone]:
    axes = range(free + 1)
    for signs in product((1, -1), repeat=free):
        yield [(tuple(s * (i == k) for i in axes), 2 ** len(axes) - 1 - 2**k) for k, s in enumerate((*signs, 1))]


def _cut(cone: _Cone, plane: Sequence[int], bit: int) -> _Cone:
    """The part on the plane's positive side, by the double description method. Empty if it has no inside."""
    heights = [sum(p * v for p, v in zip(plane, edge, strict=True)) for edge, _ in cone]
    if max(heights) <= 0:
        return []
    part = [(edge, on | (not height) << bit) for (edge, on), height in zip(cone, heights, strict=True) if height >= 0]
    above, below = ([(*e, h) for e, h in zip(cone, heights, strict=True) if h * side > 0] for side in (1, -1))
    for (first, on_first, up), (second, on_second, down) in product(above, below):
        shared = on_first & on_second
        if shared.bit_count() >= len(plane) - 2 and sum(on & shared == shared for _, on in cone) == 2:
            edge = [up * v - down * u for u, v in zip(first, second, strict=True)]
            part.append((tuple(v // math.gcd(*edge) for v in edge), shared | 1 << bit))
    return part


def _met(cone: _Cone, norm: str, radius: float) -> bool:
    """Whether t can be the dual norm of a. A cone is connected, so it is enough that t can be less, and more."""
    if not radius:
        return True
    dual = {"linf": lambda a: sum(map(abs, a)) ** 2, "l1": lambda a: max(map(abs, a)) ** 2}
    squared = dual.get(norm, lambda a: sum(v * v for v in a))
    excesses = [squared(edge[:-2]) - edge[-1] ** 2 for edge, _ in cone]
    if max(excesses) <= 0 or min(excesses) < 0:
        return max(excesses) > 0
    if norm == "l2":
        from scipy.optimize import nnls

        # With q the least |a| / t in the cone, the squared distance from it to (0, 1) is q^2 / (1 + q^2).
        parts = [(*edge[:-2], edge[-1]) for edge, _ in cone]
        edges = np.array([[v / (max(map(abs, part)) or 1) for v in part] for part in parts]).T
        return bool(nnls(edges, np.eye(len(edges))[-1])[1] ** 2 < 0.5 - 1e-12)
    # The cone lies in one orthant, where the other norms' balls have few faces.
    signs = [(total > 0) - (total < 0) for total in map(sum, zip(*(edge[:-2] for edge, _ in cone), strict=True))]
    faces = [signs] if norm == "linf" else np.diag(signs).tolist()
    for bit, face in enumerate(faces, max(on for _, on in cone).bit_length()):
        if not (cone := _cut(cone, [*(-v for v in face), 0, 1], bit)):
            return False
    return True


def _losses(hypotheses: Any) -> np.ndarray:
    """Hypotheses by labelled points, without repeats of either."""
    table = _table(hypotheses, (-1, UNDECIDED, 1))
    losses = np.hstack([table != 1, table != -1])
    # A column and its opposite make the same patterns.
    return np.unique(np.unique(losses ^ losses[0], axis=0), axis=1)


def _patterns(losses: np.ndarray, chosen: Iterable[int]) -> int:
    packed = np.ascontiguousarray(np.packbits(losses[:, list(chosen)], axis=1))
    return len(np.unique(packed.view(f"V{packed.shape[1]}"))) if packed.size else 1


def _afford(work: int) -> int:
    if work > MAX_WORK:
        raise InputError(f"an exact count would take over {MAX_WORK:.0e} steps; give fewer points or a smaller size")
    return work


def _numbers(what: str, given: Any) -> np.ndarray:
    try:
        array = np.array(given, float)
    except (TypeError, ValueError):
        array = np.zeros(0)
    if array.ndim != 2 or not array.size or not np.isfinite(array).all():
        raise InputError(f"{what} must be rows of finite numbers, all of one length")
    return array


def _table(hypotheses: Any, answers: tuple[int, ...]) -> np.ndarray:
    table = _numbers("the hypotheses", hypotheses)
    if not np.isin(table, answers).all():
        raise InputError(f"a hypothesis answers with one of {answers}, not {table[~np.isin(table, answers)][0]:g}")
    return table


def _whole(what: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise InputError(f"{what} must be a whole number of at least 0, not {value!r}")
    return int(value)


def _share(value: Any, what: str = "the failure probability") -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{what} must be above 0 and below 1, not {value!r}")
    return float(value)
