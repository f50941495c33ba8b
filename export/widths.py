"""Narrowing and widening integer layers without changing what they compute."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from signproof.pipeline.proof.integer import Layer

#: The fast kernels need a multiple of this many channels.
_CHANNEL_STEP = 16


def pruned(layers: Sequence[Layer]) -> list[Layer]:
    """The same function without the units that nothing reads. Training on bounds leaves most of a wide layer so."""
    layers = list(layers)
    for index in reversed(range(len(layers) - 1)):
        layer, reader = layers[index : index + 2]
        read = reader.weights.any((0, 1, 2))
        count = _CHANNEL_STEP * math.ceil(max(1, read.sum()) / _CHANNEL_STEP)
        kept = np.sort(np.argsort(~read, kind="stable")[:count])
        layers[index] = replace(
            layer, weights=layer.weights[kept], bias=layer.bias[kept], divisors=layer.divisors[kept]
        )
        layers[index + 1] = replace(reader, weights=reader.weights[..., kept])
    return layers


def widened(layers: Sequence[Layer], widths: Sequence[int]) -> list[Layer]:
    """The same function with silent units added, until each hidden layer is at least this wide."""
    layers = list(layers)
    for index, width in zip(range(len(layers) - 1), widths, strict=False):
        layer, reader = layers[index : index + 2]
        more, same = (0, max(0, width - len(layer.bias))), [(0, 0)] * 3
        bias, divisors = np.pad(layer.bias, more), np.pad(layer.divisors, more, constant_values=1)
        layers[index] = replace(layer, weights=np.pad(layer.weights, [more, *same]), bias=bias, divisors=divisors)
        layers[index + 1] = replace(reader, weights=np.pad(reader.weights, [*same, more]))
    return layers
