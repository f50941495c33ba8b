"""The deployed integer arithmetic as layers, from the source pixels onwards. Channels come first throughout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from signproof.pipeline.proof import integer
from signproof.pipeline.proof.resample import TONE, taps
from signproof.pipeline.proof.sticker import FULL_VOTE, VOTE

from .activations import TOP, Staircase
from .network import Layer, Matrix, convolution, windows
from .problem import Answer, Problem

#: A layer that reads only the one before it: weights, bias, and activation.
Stage = tuple[Matrix, np.ndarray, Staircase]


def flat(picture: np.ndarray) -> np.ndarray:
    return picture.transpose(2, 0, 1).ravel().astype(float)


def unflat(inputs: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    return np.ascontiguousarray(inputs.reshape(shape[2], *shape[:2]).transpose(1, 2, 0), np.uint8)


def resampling(height: int, width: int) -> Stage:
    """`resample`: one weighted sum, one rounding, and the tone curve."""
    rows, columns = (sparse.csr_array(taps(length).astype(float)) for length in (height, width))
    weights = sparse.csr_array(sparse.kron(sparse.identity(3), sparse.kron(rows, columns, "csr"), "csr"))
    return weights, np.zeros(weights.shape[0]), Staircase(weights @ np.ones(weights.shape[1]), TONE.astype(float))


def convolutions(layers: Sequence[integer.Layer], height: int, width: int) -> list[Stage]:
    stages, shape = [], (layers[0].weights.shape[3], height, width)
    for layer in layers:
        seen = windows(shape, layer.weights.shape[1:3], [layer.stride] * 2, [layer.padding] * 4, (1, 1))
        weights = convolution(seen, layer.weights.transpose(0, 3, 1, 2), int(np.prod(shape)))
        shape = (len(layer.bias), seen.shape[1], seen.shape[2])
        bias, divisors = (part.repeat(shape[1] * shape[2]).astype(float) for part in (layer.bias, layer.divisors))
        stages.append((weights, bias, Staircase(divisors)))
    return stages


def within_limits(
    stages: Sequence[Stage],
    limits: np.ndarray,
    cases: np.ndarray,
    box: tuple[np.ndarray, np.ndarray],
    replay: Callable[[np.ndarray], Answer | None],
    words: np.ndarray | None = None,
) -> Problem:
    """Can a picture in the box keep all the evidence that some case marks at or below its limits?

    The evidence is the outputs themselves or, given code `words`, the outputs' distance from each.
    """
    layers = [Layer({index: weights}, bias, stairs) for index, (weights, bias, stairs) in enumerate(stages[:-1])]
    weights, bias, stairs = stages[-1]
    used = np.flatnonzero(cases.any(0))
    if words is None:
        # An output passes its limit once its sum reaches the next step. A limit off the scale decides by itself.
        off_scale = (limits < 0) | (limits >= TOP)
        bias = np.where(off_scale, limits < 0, bias - stairs.start(limits + 1) + 1)
        weights = sparse.csr_array(weights.multiply(~off_scale[:, None]))
    else:
        layers.append(Layer({len(layers): weights}, bias, replace(stairs, table=VOTE.astype(float))))
        weights, bias = -np.sign(words).astype(float), FULL_VOTE * (words > 0).sum(1, dtype=float) - limits
    layers.append(Layer({len(layers): weights[used]}, bias[used]))
    return Problem(layers, flat(box[0]), flat(box[1]), cases[:, used], replay, whole=True)
