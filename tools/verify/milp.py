"""The mixed-integer encoding (Bunel et al., 2018), with rounding as whole variables, solved by HiGHS."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import optimize, sparse

from .activations import TOP, Relu, Staircase
from .bounds import Bounds, Regions, pruned
from .network import Layer, Matrix
from .problem import BORDERLINE, PROVEN, Answer, Deadline, OutOfTime, Problem

#: How far every margin must stay from 0 for a real network to count as proven: ten times HiGHS's tolerance.
_CLEARANCE = 1e-5
_LIMIT, _INFEASIBLE = 1, 2


def mixed_integer(problem: Problem, deadline: Deadline) -> Answer:
    if not problem.whole or problem.cases.shape[1] < 2:
        return _all_at_once(problem, deadline)
    # One margin of an extractor reads few of its units, and often rules out many cases alone. So the nearest go first.
    region = Regions.boxes(problem.layers, problem.low[None], problem.high[None])
    least = Bounds(problem.layers, True, region, deadline).narrow(lines=False).regions.low[-1][0]
    cases = problem.cases[problem.safety(least) <= 0]
    while len(cases):
        margin = np.where(cases, least, -np.inf).argmax(1)[0]
        alone = _with_cases(problem, np.arange(len(least))[None] == margin)
        alone = replace(alone, replay=lambda inputs: problem.confirmed(inputs[None]) or Answer(BORDERLINE))
        answer = _all_at_once(alone, deadline)
        if answer.verdict == BORDERLINE:
            return _all_at_once(_with_cases(problem, cases), deadline)
        if answer.verdict != PROVEN:
            return answer
        cases = cases[~cases[:, margin]]
    return Answer(PROVEN)


def _with_cases(problem: Problem, cases: np.ndarray) -> Problem:
    *layers, last = problem.layers
    used = np.flatnonzero(cases.any(0))
    last = Layer({source: matrix[used] for source, matrix in last.weights.items()}, last.bias[used])
    return replace(problem, layers=[*layers, last], cases=cases[:, used])


def _all_at_once(problem: Problem, deadline: Deadline) -> Answer:
    problem = pruned(problem, deadline)
    region = Regions.boxes(problem.layers, problem.low[None], problem.high[None])
    # The encoding is only as strong as these ranges. The margins' own are left for the solver to find.
    Bounds(problem.layers, problem.whole, region, deadline).narrow()
    return solve_region(problem, region, deadline)


def solve_region(problem: Problem, region: Regions, deadline: Deadline) -> Answer:
    """One program for each case that the region's bounds leave open."""
    program = _Program()
    values = [program.variables(region.low[0][0], region.high[0][0], problem.whole)]
    for layer, (low,), (high,) in zip(problem.layers, region.low[1:], region.high[1:], strict=True):
        sums = program.variables(low, high)
        terms = [(values[source], -matrix) for source, matrix in layer.weights.items()]
        program.require([(sums, 1), *terms], layer.bias, layer.bias)
        if isinstance(layer.activation, Staircase):
            values.append(_staircase(program, layer.activation, sums, low, high))
        else:
            values.append(_relu(program, sums, low, high) if layer.activation else sums)
    least, verdict = region.low[-1][0], PROVEN
    # Whole margins are unsafe below a half. Real ones are pushed a little past 0, so that they survive float32.
    reach = (0.5, 0.5) if problem.whole else (1e-3 * min(least.min(initial=0), -1), _CLEARANCE)
    worst = program.variables(np.array(reach[:1]), np.array(reach[1:]))
    for case in problem.cases[problem.safety(least) <= 0]:
        trial = program.copy()
        trial.require([(values[-1][case], 1), (worst, -np.ones((case.sum(), 1)))], -np.inf, 0)
        result = trial.minimise(worst, deadline.left())
        if result.x is not None and (answer := problem.confirmed(result.x[None, values[0]])):
            return answer
        if result.status == _LIMIT:
            raise OutOfTime
        # scipy gives a model that HiGHS rejects the same status as an infeasible one.
        if result.status != _INFEASIBLE or "infeasible" not in result.message:
            verdict = BORDERLINE
    return Answer(verdict)


def _relu(program: _Program, sums: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    bent = Relu().bent(low, high)
    values = program.variables(np.maximum(low, 0), np.maximum(high, 0))
    program.require([(values, 1), (sums, -1)], 0, np.where(low >= 0, 0, np.inf))
    active = program.variables(np.zeros(bent.sum()), 1, True)
    program.require([(values[bent], 1), (active, -high[bent])], -np.inf, 0)
    program.require([(values[bent], 1), (sums[bent], -1), (active, -low[bent])], -np.inf, -low[bent])
    return values


def _staircase(program: _Program, stairs: Staircase, sums: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    first, last = stairs.level(low), stairs.level(high)
    under, over = np.maximum(stairs.start(first) - low, 0), np.maximum(high + 1 - stairs.start(last + 1), 0)
    levels = program.variables(first, last, True)
    # A sum lies on its level's step, unless it is clipped, and then the level is the least or the greatest.
    floored, capped = (program.variables(0 * room, room > 0, True) for room in (under, over))
    step, half = [(sums, 1), (levels, -stairs.divisors)], stairs.divisors // 2
    program.require([*step, (floored, under)], -half - 0.25, np.inf)
    program.require([*step, (capped, -over)], -np.inf, stairs.divisors - half - 0.75)
    program.require([(levels, 1), (floored, last)], -np.inf, last)
    program.require([(levels, 1), (capped, -TOP)], 0, np.inf)
    if stairs.table is None:
        return levels
    # One switch for each step up, in order.
    values = program.variables(stairs(low), stairs(high))
    steps = [first + step for step in range(int((last - first).max(initial=0)))]
    taken = [program.variables(0 * level, level < last, True) for level in steps]
    rises = [np.diff(stairs.table, append=0)[level.clip(0, TOP).astype(int)] for level in steps]
    for earlier, later in pairwise(taken):
        program.require([(earlier, 1), (later, -1)], 0, np.inf)
    program.require([(levels, 1), *((switch, -1) for switch in taken)], first, first)
    program.require([(values, 1), *zip(taken, -np.array(rises), strict=True)], stairs(low), stairs(low))
    return values


class _Program:
    def __init__(self) -> None:
        #: In blocks: each variable's limits and wholeness, each row's limits, and each entry's row, column and value.
        self._columns: list[np.ndarray] = []
        self._rows: list[np.ndarray] = []
        self._entries: list[np.ndarray] = []

    def copy(self) -> _Program:
        other = _Program()
        vars(other).update({name: list(blocks) for name, blocks in vars(self).items()})
        return other

    def variables(self, low: np.ndarray, high: Any, whole: bool = False) -> np.ndarray:
        start = sum(block.shape[1] for block in self._columns)
        self._columns.append(np.array(np.broadcast_arrays(low, high, whole), float))
        return start + np.arange(len(low))

    def require(self, terms: list[tuple[np.ndarray, Matrix]], low: Any, high: Any) -> None:
        """A row for each of the first term's variables. A term's weights are a matrix, or one for each row."""
        start, rows = sum(block.shape[1] for block in self._rows), np.arange(len(terms[0][0]))
        self._rows.append(np.array(np.broadcast_arrays(low, high, rows)[:2], float))
        for columns, weights in terms:
            if np.ndim(weights) == 2:
                matrix = sparse.coo_array(weights)
                self._entries.append(np.array([start + matrix.row, columns[matrix.col], matrix.data], float))
            else:
                self._entries.append(np.array(np.broadcast_arrays(start + rows, columns, weights), float))

    def minimise(self, variable: np.ndarray, seconds: float) -> Any:
        (low, high, whole), limits, (rows, columns, entries) = map(
            np.hstack, (self._columns, self._rows, self._entries)
        )
        matrix = sparse.csc_array(
            (entries, (rows.astype(np.int32), columns.astype(np.int32))), (limits.shape[1], len(low))
        )
        matrix.eliminate_zeros()
        cost = np.zeros(len(low))
        cost[variable] = 1
        constraints = optimize.LinearConstraint(matrix, *limits)
        return optimize.milp(
            cost, integrality=whole, bounds=(low, high), constraints=constraints, options={"time_limit": seconds}
        )
