"""Bounds on every sum of a network, over a batch of regions: intervals, then lines, then lines with fitted slopes.

Any slope gives a true line, since its intercept is read off the corners of the unit's graph. So fitting can only
make a bound loose, never false. Each bound also gives way by the most that float64's own error could be.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .activations import Relu, Slopes
from .network import Layer, dense, fastest, times
from .problem import Deadline, Problem

#: Numbers in the largest array of one pass.
ROOM = 2**21
#: With no more free inputs than this, it pays to split them instead of units.
FEW_INPUTS = 16


@dataclass
class Regions:
    """For the inputs and then each layer, regions by units: the range of the sums."""

    low: list[np.ndarray]
    high: list[np.ndarray]
    #: 1 where a split last raised the unit's least sum, and -1 where one lowered its greatest.
    sides: list[np.ndarray]

    @classmethod
    def boxes(cls, layers: list[Layer], low: np.ndarray, high: np.ndarray) -> Regions:
        unknown = [np.full((len(low), len(layer.bias)), np.inf) for layer in layers]
        sides = [np.zeros(part.shape, np.int8) for part in (low, *unknown)]
        return cls([low.astype(float), *(-part for part in unknown)], [high.astype(float), *unknown], sides)

    def __len__(self) -> int:
        return len(self.low[0])

    def __getitem__(self, chosen: np.ndarray | slice) -> Regions:
        return Regions(*([part[chosen] for part in parts] for parts in (self.low, self.high, self.sides)))

    def __add__(self, other: Regions) -> Regions:
        pairs = (self.low, other.low), (self.high, other.high), (self.sides, other.sides)
        return Regions(*([np.concatenate(both) for both in zip(*pair, strict=True)] for pair in pairs))


class Relaxed(NamedTuple):
    """One layer's units over each region."""

    corners: np.ndarray
    values: np.ndarray
    slopes: Slopes
    #: The intercepts of the lines with the guessed slopes.
    below: np.ndarray
    above: np.ndarray


@dataclass
class Pass:
    """Regions by rows: for each row, `weights[0] @ inputs + offset` is below it, and so is `bound`."""

    offset: np.ndarray
    #: By layer, the weight of each unit's value in each row.
    weights: dict[int, np.ndarray]
    bound: np.ndarray = field(init=False)


class Bounds:
    """Narrows the regions in place. With `steps`, slopes are fitted, and splits count as constraints."""

    def __init__(self, layers: list[Layer], whole: bool, regions: Regions, deadline: Deadline) -> None:
        self.layers, self.regions, self.whole, self._deadline = layers, regions, whole, deadline
        self.relaxed: dict[int, Relaxed] = {}
        #: By layer, regions by units by inputs: each input's share in the range of a bent unit.
        self.shares: dict[int, np.ndarray] = {}
        #: Whether a region has turned out to hold no input.
        self.empty = np.zeros(len(regions), bool)
        # No result passes through more roundings than there are units, each of 2 ** -53 of the magnitudes summed.
        self._roundoff = 2.0**-50 * (8 + sum(part.shape[1] for part in regions.low))
        self._errors: dict[int, np.ndarray] = {}

    def narrow(self, lines: bool = True, steps: int = 0, only: list[np.ndarray] | None = None) -> Bounds:
        """Every layer in turn. Lines are for bent units, or `only` those marked; `margins` does the last layer's."""
        low, high = self.regions.low, self.regions.high
        middles, radii = [(low[0] + high[0]) / 2], [(high[0] - low[0]) / 2]
        for index, layer in enumerate(self.layers, 1):
            size = sum(times(abs(middles[s]) + radii[s], m.T) for s, m in layer.magnitudes.items()) + abs(layer.bias)
            self._errors[index] = self._roundoff * size
            reach = sum(times(radii[s], m.T) for s, m in layer.magnitudes.items()) + self._errors[index]
            centre = layer.sums(middles)
            self._keep(index, centre - reach, centre + reach)
            if lines and layer.activation:
                self._narrow_bent(index, steps, only[index] if only else True)
            least, most = layer(low[index]), layer(high[index])
            middles.append((least + most) / 2)
            radii.append((most - least) / 2)
        return self

    def margins(self, chosen: np.ndarray, steps: int = 0) -> Pass:
        """Raise the least of the margins chosen for each region."""
        last = len(self.layers)
        found = self._least(last, chosen, np.ones(chosen.shape[1]), steps)
        least = np.full_like(self.regions.low[last], -np.inf)
        np.put_along_axis(least, chosen, found.bound, 1)
        self._keep(last, least, np.inf)
        return found

    def _keep(self, index: int, least: np.ndarray, most: np.ndarray | float) -> None:
        low, high = self.regions.low, self.regions.high
        # These two ignore a bound that has overflowed to NaN.
        low[index] = np.fmax(low[index], np.ceil(least) if self.whole else least)
        high[index] = np.fmin(high[index], np.floor(most) if self.whole else most)
        self.empty |= (low[index] > high[index]).any(1)
        high[index] = np.maximum(low[index], high[index])

    def _narrow_bent(self, index: int, steps: int, marked: np.ndarray | bool) -> None:
        low, high, activation = self.regions.low, self.regions.high, self.layers[index - 1].activation
        assert activation
        bent = activation.bent(low[index], high[index]) & marked
        units = np.argsort(~bent, 1, kind="stable")[:, : bent.sum(1).max()]
        few = low[0].shape[1] <= FEW_INPUTS
        if few:
            self.shares[index] = np.zeros((*bent.shape, low[0].shape[1]))
        elif index == 1:
            return
        least, most = np.full(bent.shape, -np.inf), np.full(bent.shape, np.inf)
        regions = np.arange(len(bent))[:, None]
        count = max(1, ROOM // max(part.size for part in low[:index]) // (16 if steps else 2))
        for start in range(0, units.shape[1], count):
            part = units[:, start : start + count]
            found = self._least(index, np.hstack([part, part]), np.repeat([1.0, -1.0], part.shape[1]), steps)
            least[regions, part], most[regions, part] = np.split(found.bound, 2, 1) * np.array([[[1]], [[-1]]])
            if few:
                spans = sum(np.split(abs(found.weights[0]), 2, 1)) * (high[0] - low[0])[:, None]
                self.shares[index][regions, part] = spans / (spans.sum(2, keepdims=True) + 1e-300)
        self._keep(index, least, most)

    def relax(self, index: int) -> Relaxed:
        if index not in self.relaxed:
            low, high, activation = self.regions.low[index], self.regions.high[index], self.layers[index - 1].activation
            assert activation
            corners, slopes = activation.corners(low, high), activation.slopes(low, high)
            values = activation(corners)
            error = 2 * slopes.most * self._errors[index] + self._roundoff * abs(values).max(0)
            below, above = (values - slopes.below * corners).min(0), (values - slopes.above * corners).max(0)
            self.relaxed[index] = Relaxed(corners, values, slopes, below - error, above + error)
        return self.relaxed[index]

    def _least(self, index: int, units: np.ndarray, signs: np.ndarray, steps: int) -> Pass:
        """A lower bound on each sign times the sum of each unit."""
        self._deadline.left()
        layer = self.layers[index - 1]
        weights = {
            source: dense(matrix[units.ravel()]).reshape(*units.shape, matrix.shape[1]) * signs[:, None]
            for source, matrix in layer.weights.items()
        }
        start = Pass(layer.bias[units] * signs - np.take_along_axis(self._errors[index], units, 1), weights)
        if steps:
            return self._fitted(start, steps)
        for earlier in range(index - 1, 0, -1):
            if (weight := start.weights.get(earlier)) is not None:
                lines, rising = self.relax(earlier), np.maximum(weight, 0)
                start.offset = start.offset + _dot(rising, lines.below - lines.above) + _dot(weight, lines.above)
                rising *= (lines.slopes.below - lines.slopes.above)[:, None]
                rising += weight * lines.slopes.above[:, None]
                self._hand_back(start, earlier, rising)
        return self._finish(start)

    def _hand_back(self, found: Pass, index: int, on_sums: np.ndarray) -> None:
        layer = self.layers[index - 1]
        found.offset = found.offset + on_sums @ layer.bias
        for source, matrix in layer.weights.items():
            weight = times(on_sums, matrix)
            found.weights[source] = weight + found.weights[source] if source in found.weights else weight

    def _finish(self, found: Pass) -> Pass:
        low, high = self.regions.low[0], self.regions.high[0]
        weight = found.weights.setdefault(0, np.zeros((*found.offset.shape, low.shape[1])))
        found.bound = found.offset + _dot(weight, (low + high) / 2) - _dot(abs(weight), (high - low) / 2)
        return found

    def _fitted(self, start: Pass, steps: int) -> Pass:
        """Ascent on the Lagrangian dual: a slope for each row and unit, and a price for each split."""
        top = max(start.weights)
        below, above, prices = ({k: _Ascent() for k in range(1, top + 1)} for _ in range(3))
        best = np.full(start.offset.shape, -np.inf)
        for step in range(steps + 1):
            self._deadline.left()
            found, chosen = Pass(start.offset, dict(start.weights)), {}
            for index in range(top, 0, -1):
                lines, sides = self.relax(index), self.regions.sides[index][:, None]
                weight = found.weights.setdefault(index, np.zeros((*best.shape, sides.shape[2])))
                if not step:
                    below[index].value, above[index].value = lines.slopes.below[:, None], lines.slopes.above[:, None]
                slope = np.where(weight > 0, below[index].value, above[index].value)
                on_sums = slope * weight - sides * prices[index].value
                least, corner = _lowest_corner(lines, weight, on_sums)
                errors = (
                    _dot(abs(on_sums), 2 * self._errors[index])
                    + _dot(abs(weight), lines.values.max(0)) * self._roundoff
                )
                found.offset = found.offset + least.sum(2) - errors
                chosen[index] = slope, corner
                self._hand_back(found, index, on_sums)
            best = np.fmax(best, self._finish(found).bound)
            if step == steps:
                break
            # The gradient is a forward pass along the lines, from the corner of the inputs that meets the bound.
            rate = 0.35 * 0.06 ** (step / steps)
            values = [np.where(found.weights[0] > 0, self.regions.low[0][:, None], self.regions.high[0][:, None])]
            for index, layer in enumerate(self.layers[:top], 1):
                (slope, corner), weight, slopes = chosen[index], found.weights[index], self.relax(index).slopes
                miss = layer.sums(values) - corner
                values.append(layer(corner) + slope * miss)
                least, most = slopes.least[:, None], slopes.most[:, None]
                below[index].step(np.maximum(weight, 0) * miss, rate * (most - least), least, most)
                if not isinstance(layer.activation, Relu):  # above a ReLU, the chord is best
                    above[index].step(np.minimum(weight, 0) * miss, rate * (most - least), least, most)
                if (sides := self.regions.sides[index][:, None]).any():
                    usual = (abs(weight) * most).mean(2, keepdims=True)
                    prices[index].step(-sides * miss, 2 * rate * usual, 0, np.inf)
        found.bound = best
        return found


class _Ascent:
    """Adam, kept within limits."""

    def __init__(self) -> None:
        self.value: np.ndarray = np.zeros(1)
        self._mean, self._square, self._steps = self.value, self.value, 0

    def step(self, slope: np.ndarray, rate: np.ndarray, least: np.ndarray | float, most: np.ndarray | float) -> None:
        self._mean, self._square = 0.6 * self._mean + 0.4 * slope, 0.9 * self._square + 0.1 * slope * slope
        self._steps += 1
        rate = rate * (1 - 0.9**self._steps) ** 0.5 / (1 - 0.6**self._steps)
        self.value = np.minimum(
            np.maximum(self.value + rate * self._mean / (np.sqrt(self._square) + 1e-30), least), most
        )


def _lowest_corner(lines: Relaxed, on_values: np.ndarray, on_sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least of `on_values * value - on_sums * sum` over each unit's graph, and the sum that gives it."""
    least, where = np.full(on_sums.shape, np.inf), np.zeros(on_sums.shape)
    for sums, values in zip(lines.corners[:, :, None], lines.values[:, :, None], strict=True):
        height = on_values * values
        height -= on_sums * sums
        where += (height < least) * (sums - where)
        np.minimum(least, height, out=least)
    return least, where


def _dot(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (rows @ vectors[:, :, None])[:, :, 0]


def pruned(problem: Problem, deadline: Deadline) -> Problem:
    """Without the units that no margin reads, or that are 0 throughout: in a trained extractor, most of them."""
    regions = Regions.boxes(problem.layers, problem.low[None], problem.high[None])
    Bounds(problem.layers, problem.whole, regions, deadline).narrow(lines=False)
    read = [np.zeros(high.shape[1], bool) for high in regions.high]
    read[0][:] = read[-1][:] = True
    for index, layer in reversed(list(enumerate(problem.layers, 1))):
        if layer.activation:
            read[index] &= layer(regions.high[index][0]) != 0
        for source, matrix in layer.magnitudes.items():
            read[source] |= (1.0 * read[index]) @ matrix > 0
    kept, layers = [np.flatnonzero(units) for units in read], []
    for layer, units in zip(problem.layers, kept[1:], strict=True):
        weights = {source: fastest(matrix[units][:, kept[source]]) for source, matrix in layer.weights.items()}
        layers.append(Layer(weights, layer.bias[units], layer.activation and layer.activation.only(units)))
    return replace(problem, layers=layers)
