"""The deployed arithmetic, as plain integers: what both file formats are written from and checked against."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

#: AVX2 kernels add pairs of products in 16 bits, and 2 * 255 * 63 is the most that fits.
MAX_WEIGHT = 63
#: A quotient is at least 1 / (2 * divisor) from a tie, which this keeps well above float32's error.
MAX_DIVISOR = 1023


@dataclass(frozen=True)
class Layer:
    """A convolution from uint8 to uint8: `clip(round((weights * x + bias) / divisors), 0, 255)`.

    Divisors are odd, so no result lies halfway between two integers, and a kernel's rule for ties is moot.
    """

    weights: np.ndarray  # int8: outputs, rows, columns, inputs
    bias: np.ndarray  # int32, per output
    divisors: np.ndarray  # int32, per output
    stride: int = 1
    padding: int = 0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        edge = (self.padding, self.padding)
        windows = sliding_window_view(np.pad(x, ((0, 0), edge, edge, (0, 0))), self.weights.shape[1:3], (1, 2))
        windows = windows[:, :: self.stride, :: self.stride].astype(np.float64)
        sums = np.tensordot(windows, self.weights.astype(np.float64), ((4, 5, 3), (1, 2, 3))) + self.bias
        return np.clip(np.rint(sums / self.divisors), 0, 255).astype(np.uint8)


def run(layers: Sequence[Layer], x: np.ndarray) -> np.ndarray:
    for layer in layers:
        x = layer(x)
    return x


def twin(layers: Sequence[Layer]) -> list[Layer]:
    """The network that maps stacked lower and upper bounds of the input to those of the output.

    A sum is least where positive weights meet lower bounds and negative weights meet upper bounds. Rounding
    and clipping are monotone, and the same as in the original, so the bounds hold with no slack added.
    """
    return [_twin(layer) for layer in layers]


def _twin(layer: Layer) -> Layer:
    rising, falling = np.maximum(layer.weights, 0), np.minimum(layer.weights, 0)
    lower, upper = np.concatenate([rising, falling], 3), np.concatenate([falling, rising], 3)
    return replace(
        layer, weights=np.concatenate([lower, upper]), bias=np.tile(layer.bias, 2), divisors=np.tile(layer.divisors, 2)
    )
