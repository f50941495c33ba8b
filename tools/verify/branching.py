"""Branch and bound (Bunel et al., 2018): split the inputs where they are few, and the units otherwise."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from .activations import Relu
from .bounds import FEW_INPUTS, ROOM, Bounds, Pass, Regions, pruned
from .milp import solve_region
from .network import run, times
from .problem import BORDERLINE, COUNTEREXAMPLE, PROVEN, Answer, Deadline, OutOfTime, Problem

#: Steps of fitting slopes, and how many units of each layer have their ranges fitted.
_STEPS, _FITTED_UNITS = 20, 32


def branch_and_bound(problem: Problem, deadline: Deadline) -> Answer:
    problem = pruned(problem, deadline)
    layers, whole, few = problem.layers, problem.whole, len(problem.low) <= FEW_INPUTS
    random, verdict = np.random.default_rng(0), PROVEN
    root = Regions.boxes(layers, problem.low[None], problem.high[None])
    if (problem.safety(Bounds(layers, whole, root, deadline).narrow().regions.low[-1]) > 0).all():
        return Answer(PROVEN)
    units = sum(part.size for part in root.low)
    starts = random.uniform(problem.low, problem.high, (np.clip(ROOM // units // 4, 1, 500), len(problem.low)))
    if answer := _descend(problem, starts, problem.low, problem.high, deadline):
        return answer
    batch = int(np.clip(ROOM // units // (32 if few else 16), 1, 256))
    # Depth first, so that memory stays small.
    stack, rounds, turn = [root[np.arange(1)]], 0, deadline.spent + 0.5
    while stack:
        if not whole and deadline.spent > turn:
            # Splitting is slow to find what HiGHS sees at once in a small network, so HiGHS gets a tenth of the time.
            with suppress(OutOfTime):
                answer = solve_region(problem, root, Deadline(min(turn / 4, deadline.left())))
                if answer.verdict != BORDERLINE:
                    return answer
            turn = 4 * deadline.spent
        regions = stack.pop()
        while stack and len(regions) < batch:
            regions = stack.pop() + regions
        if len(regions) > batch:
            stack.append(regions[np.arange(len(regions) - batch)])
            regions = regions[-batch:]
        bounds = Bounds(layers, whole, regions, deadline)
        margins = _open_margins(problem, bounds.narrow(few).regions, few or not rounds)
        found = bounds.margins(margins, 0 if few else _STEPS)
        cases = problem.safety(regions.low[-1])
        left = np.flatnonzero((cases <= 0).any(1) & ~bounds.empty)
        if not len(left):
            continue
        # Of the case that is furthest from proven, the margin that is nearest.
        needed = np.take_along_axis(problem.cases[cases.argmin(1)], margins, 1)
        row = np.arange(len(regions)), np.where(needed, found.bound, -np.inf).argmax(1)
        low, high = regions.low[0][left], regions.high[0][left]
        corners = np.where(found.weights[0][row][left] > 0, low, high)
        rounds += 1
        if answer := _descend(problem, corners, low, high, deadline, 10 * (rounds % 8 == 1)):
            return answer
        scores = _scores(bounds, {index: weight[row] for index, weight in found.weights.items()}, few)
        if not few and rounds == 1:
            # Before any split, fit the ranges of the units that matter most.
            weighty = [score >= np.sort(score)[:, -_FITTED_UNITS:].min(initial=np.inf) for score in scores]
            Bounds(layers, whole, regions, deadline).narrow(steps=_STEPS, only=weighty)
            stack.append(regions)
            continue
        stuck = np.hstack(scores)[left].max(1) <= 0
        for index in left[stuck]:
            # A single whole input has just been tried. In a real network nothing is bent, so the program is linear.
            answer = Answer(BORDERLINE) if whole else solve_region(problem, regions[index : index + 1], deadline)
            if answer.verdict == COUNTEREXAMPLE:
                return answer
            verdict = verdict if answer.verdict == PROVEN else BORDERLINE
        left = left[~stuck]
        if few:
            left = left[_shrink(problem, regions, found, margins, cases <= 0)[left]]
        if len(left):
            left = left[np.argsort(-cases.min(1)[left])]
            stack.append(_split(problem, regions[left.repeat(2)], [score[left] for score in scores]))
    return Answer(verdict)


def _open_margins(problem: Problem, regions: Regions, every: bool) -> np.ndarray:
    """Regions by margins: every one of each open case, or only its greatest; then others to fill the row."""
    least = regions.low[-1]
    cases = problem.safety(least)
    wanted = (cases <= 0) @ problem.cases
    if not every:
        wanted &= (problem.cases & (least[:, None] == cases[:, :, None]) & (cases <= 0)[:, :, None]).any(1)
    return np.argsort(~wanted, 1, kind="stable")[:, : max(1, wanted.sum(1).max())]


def _descend(
    problem: Problem, inputs: np.ndarray, low: np.ndarray, high: np.ndarray, deadline: Deadline, steps: int = 30
) -> Answer | None:
    """Look for a counterexample by gradient descent on each row's nearest case."""
    best, record = inputs, np.full(len(inputs), np.inf)
    for step in range(steps):
        deadline.left()
        values = run(problem.layers, np.rint(inputs) if problem.whole else inputs)
        cases = problem.safety(values[-1])
        best, record = np.where((cases.min(1) < record)[:, None], inputs, best), np.minimum(record, cases.min(1))
        worst = np.where(problem.cases[cases.argmin(1)], values[-1], -np.inf).argmax(1)
        slopes = {len(problem.layers): 1.0 * (worst[:, None] == np.arange(values[-1].shape[1]))}
        for index, layer in reversed(list(enumerate(problem.layers, 1))):
            slope = slopes.get(index, 0 * values[index])
            if layer.activation:
                slope = slope * (values[index] > 0) / getattr(layer.activation, "divisors", 1)
            for source, matrix in layer.weights.items():
                slopes[source] = slopes.get(source, 0) + times(slope, matrix)
        inputs = (inputs - (high - low) * 0.25 * 0.01 ** (step / steps) * np.sign(slopes.get(0, 0))).clip(low, high)
    return problem.confirmed(np.vstack([best, inputs]))


def _scores(bounds: Bounds, weights: dict[int, np.ndarray], few: bool) -> list[np.ndarray]:
    """For the inputs and each layer, regions by units: about what a split would gain. 0 where none can be made."""
    regions, scores = bounds.regions, []
    for index, layer in enumerate(bounds.layers[:-1], 1):
        assert layer.activation
        lines, weight = bounds.relax(index), weights.get(index, np.zeros(1))
        slope = np.where(weight > 0, lines.slopes.below, lines.slopes.above)
        if isinstance(layer.activation, Relu):
            slope = lines.slopes.above
        gap = np.ptp(lines.values - slope * lines.corners, axis=0)
        worth = abs(weight) * np.where(weight > 0, 1 if few else 0.3, 1) + 1e-9
        scores.append(layer.activation.bent(regions.low[index], regions.high[index]) * (worth * gap + 1e-30))
    widths = regions.high[0] - regions.low[0]
    if not few:
        return [1e-40 * widths * bounds.whole, *scores]
    blame = sum(np.einsum("ru,rui->ri", score, bounds.shares[index]) for index, score in enumerate(scores, 1))
    blame = blame + 1e-30 * widths
    if bounds.whole:
        return [(blame + abs(weights[0]) * widths) * (widths > 0)]
    bent = sum((score.any(1) for score in scores), np.zeros(len(regions)))
    # Along a kink, halving never ends; so a region far finer than float32 goes to the solver.
    return [blame * (bent[:, None] > 0) * (widths > 1e-9 * (1 + abs(regions.low[0])))]


def _shrink(problem: Problem, regions: Regions, found: Pass, margins: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Trim each box to where the lines below its margins leave some case open. Returns whether anything is left."""
    low, high, weights = regions.low[0][:, None], regions.high[0][:, None], found.weights[0]
    reach = -found.bound[:, :, None] * (1 + 1e-9) / np.maximum(abs(weights), 1e-200)
    lows = np.where(weights < 0, np.nextafter(high - reach, -np.inf), low).clip(low)
    highs = np.where(weights > 0, np.nextafter(low + reach, np.inf), high).clip(None, high)
    least, most = np.full_like(regions.low[0], np.inf), np.full_like(regions.low[0], -np.inf)
    for case, still in zip(problem.cases, cases.T, strict=True):
        needed = case[margins][:, :, None]
        start, end = np.where(needed, lows, low).max(1), np.where(needed, highs, high).min(1)
        start, end = (np.ceil(start), np.floor(end)) if problem.whole else (start, end)
        still = (still & ~(start > end).any(1))[:, None]
        least, most = np.where(still, np.minimum(least, start), least), np.where(still, np.maximum(most, end), most)
    regions.low[0], regions.high[0] = least, most
    return np.asarray(~(least > most).any(1))


def _split(problem: Problem, pairs: Regions, scores: list[np.ndarray]) -> Regions:
    """Given two copies of each region, leave one half of its best unit's range in each."""
    best = np.stack([score.max(1, initial=0) for score in scores]).argmax(0)
    for index in np.unique(best):
        chosen = np.flatnonzero(best == index)
        units, lower, upper = scores[index][chosen].argmax(1), 2 * chosen, 2 * chosen + 1
        low, high = pairs.low[index][lower], pairs.high[index][lower]
        if index and (activation := problem.layers[index - 1].activation):
            ends, starts = activation.halves(low, high)
        else:
            ends = (low + high) // 2 if problem.whole else (low + high) / 2
            starts = np.minimum(ends + problem.whole, high)
        rows = np.arange(len(chosen))
        pairs.high[index][lower, units], pairs.low[index][upper, units] = ends[rows, units], starts[rows, units]
        pairs.sides[index][lower, units], pairs.sides[index][upper, units] = -1, 1
    return pairs
