"""From a trained torch network to integer layers."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.encoding import LEVELS, ZERO

from .integer import MAX_DIVISOR, MAX_WEIGHT, Layer
from .network import Network

#: The share of each channel's activations that is clipped, to spend the 255 levels on the rest.
_CLIPPED = 2e-5


@torch.no_grad()
def quantise(network: Network, samples: Tensor) -> list[Layer]:
    """Each channel's range comes from `samples`, and is folded into the weights on both sides of it."""
    layers, x = [], samples
    step_in = torch.ones(x.shape[1])
    for index, ((weight, bias), conv) in enumerate(zip(network.folded(), network.plan, strict=True)):
        mean_in = x.mean((0, 2, 3)) / step_in
        x = F.conv2d(x, weight, bias, conv.stride, conv.padding).relu()
        weight = (weight * step_in[:, None, None]).permute(0, 2, 3, 1)
        largest = weight.abs().amax((1, 2, 3)).clamp(min=1e-12)
        if index == len(network.plan) - 1:
            step, zero = torch.full_like(bias, 1 / LEVELS), ZERO
            divisors = (((MAX_WEIGHT * step / largest - 1) / 2).floor() * 2 + 1).clamp(1, MAX_DIVISOR)
        else:
            activations = x.transpose(0, 1).flatten(1)
            ceiling = activations.topk(1 + int(_CLIPPED * activations.shape[1])).values[:, -1]
            step, zero = (ceiling / 255).maximum(largest / MAX_WEIGHT), 0
            # Rounding the divisor up and widening the step to match keeps the weights' full range.
            divisors = (((MAX_WEIGHT * step / largest - 1) / 2).ceil() * 2 + 1).clamp(1, MAX_DIVISOR)
            step = step.maximum(largest * divisors / MAX_WEIGHT)
        exact = weight * (divisors / step)[:, None, None, None]
        whole = _round_keeping_sums(exact) if index == 0 else exact.round()
        whole = whole.clamp(-MAX_WEIGHT, MAX_WEIGHT)
        # The bias absorbs what rounding the weights does to the average input.
        offset = (bias / step + zero) * divisors + ((exact - whole) * mean_in).sum((1, 2, 3))
        integers = whole.numpy().astype(np.int8), offset.clamp(-(2**30), 2**30).round().int().numpy()
        layers.append(Layer(*integers, divisors.int().numpy(), conv.stride, conv.padding))
        step_in = step
    return layers


def _round_keeping_sums(weights: Tensor) -> Tensor:
    """Each filter keeps its sum per input channel, so that one that ignores brightness still does."""
    running = F.pad(weights.flatten(1, 2).cumsum(1).round(), (0, 0, 1, 0))
    return running.diff(dim=1).reshape(weights.shape)
