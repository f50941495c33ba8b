"""A piecewise-linear network as matrices: the one form that the bounds and both solvers work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from .activations import Activation

#: A numpy array or a scipy sparse array, units by the units that they read.
Matrix = Any


@dataclass(frozen=True)
class Layer:
    #: By the layer that they read, where 0 is the input and 1 the first layer.
    weights: dict[int, Matrix]
    bias: np.ndarray
    #: None only in the last layer.
    activation: Activation | None = None

    @cached_property
    def magnitudes(self) -> dict[int, Matrix]:
        return {source: abs(matrix) for source, matrix in self.weights.items()}

    def sums(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return sum((times(values[source], matrix.T) for source, matrix in self.weights.items()), self.bias)

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        return self.activation(sums) if self.activation else sums


def run(layers: Sequence[Layer], inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs, then each layer's values. Leading axes are carried through."""
    values = [inputs]
    for layer in layers:
        values.append(layer(layer.sums(values)))
    return values


def times(rows: np.ndarray, matrix: Matrix) -> np.ndarray:
    """`rows @ matrix` as one product, whatever the leading axes."""
    leading = rows.shape[:-1]
    return (rows.reshape(int(np.prod(leading)), rows.shape[-1]) @ matrix).reshape(*leading, matrix.shape[1])


def dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def fastest(matrix: Matrix) -> Matrix:
    """Dense where that is faster: a dense product does about 25 times the work, while it fits in the cache."""
    size = int(np.prod(matrix.shape))
    return dense(matrix) if sparse.issparse(matrix) and size <= matrix.nnz * (25 if size < 2**19 else 5) else matrix


def windows(
    shape: Sequence[int], kernel: Sequence[int], strides: Sequence[int], pads: Sequence[int], dilations: Sequence[int]
) -> np.ndarray:
    """Channels by places by taps: the index of each element that a kernel sees, or -1 for padding.

    `shape` starts with the channels, and `pads` holds every axis's start and then every axis's end.
    """
    axes = len(kernel)
    index = np.arange(np.prod(shape)).reshape(shape)
    index = np.pad(index, [(0, 0), *zip(pads[:axes], pads[axes:], strict=True)], constant_values=-1)
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilations, strict=True)]
    seen = sliding_window_view(index, spans, tuple(range(1, axes + 1)))  # type: ignore[call-overload, unused-ignore]
    seen = seen[tuple(slice(None, None, step) for step in (1, *strides, *dilations))]
    return seen.reshape(*seen.shape[: axes + 1], -1)


def convolution(seen: np.ndarray, kernels: np.ndarray, size: int) -> Matrix:
    """From `size` elements to outputs by places, for `windows` and kernels of outputs by channels by taps."""
    outputs, channels = kernels.shape[:2]
    groups, places = len(seen) // channels, int(np.prod(seen.shape[1:-1]))
    columns = seen.reshape(groups, channels, places, -1).transpose(0, 2, 1, 3).reshape(groups, 1, places, -1)
    columns, weights = np.broadcast_arrays(columns, kernels.reshape(groups, outputs // groups, 1, -1))
    used = (columns >= 0) & (weights != 0)
    starts = np.r_[0, used.sum(-1).cumsum()]
    return sparse.csr_array((weights[used].astype(float), columns[used], starts), (outputs * places, size))
