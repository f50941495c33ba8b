"""From a trained torch network to integer layers."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.encoding import LEVELS, ZERO
from signproof.pipeline.proof.integer import MAX_DIVISOR, MAX_WEIGHT, Layer

from .network import Conv, Network

#: The share of each channel's activations that is clipped, to spend the 255 levels on the rest.
_CLIPPED = 8e-5
_DAMPING = 0.01
_PATCH_VALUES = 40_000_000


@torch.no_grad()
def quantise(network: Network, samples: Tensor, *, bounded: bool = False) -> list[Layer]:
    """Each channel's range comes from `samples`, and is folded into the weights on both sides of it.

    A `bounded` network's weights are rounded plainly: compensating turns zeros into ones, which widens bounds.
    It would also join groups.
    """
    layers, x = [], samples
    step_in = torch.ones(x.shape[1])
    for index, ((weight, bias), conv) in enumerate(zip(network.folded(), network.plan, strict=True)):
        mean, covariance = _patch_statistics(x / step_in[:, None, None], conv)
        x = F.conv2d(x, weight, bias, conv.stride, conv.padding).relu()
        weight = weight * step_in[:, None, None]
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
        exact = weight.flatten(1) * (divisors / step)[:, None]
        plain = bounded or conv.groups > 1
        whole = exact.round().clamp(-MAX_WEIGHT, MAX_WEIGHT) if plain else _round_compensating(exact, covariance)
        # The bias absorbs what rounding the weights does to the average input.
        offset = ((bias / step + zero) * divisors + (exact - whole) @ mean).clamp(-(2**30), 2**30).round()
        integers = whole.view(weight.shape).permute(0, 2, 3, 1).numpy().astype(np.int8), offset.int().numpy()
        layers.append(Layer(*integers, divisors.int().numpy(), conv.stride, conv.padding))
        step_in = step
    return layers


def _patch_statistics(x: Tensor, conv: Conv) -> tuple[Tensor, Tensor]:
    """The mean and covariance of the patches that a filter sees."""
    stride = 1 + x.numel() * conv.kernel**2 // conv.stride**2 // _PATCH_VALUES
    patches = F.unfold(x[::stride], conv.kernel, 1, conv.padding, conv.stride).transpose(0, 1).flatten(1)
    return patches.mean(1), patches.cov(correction=0).double()


def _round_compensating(weights: Tensor, covariance: Tensor) -> Tensor:
    """Round one input's weights at a time, and let correlated later ones make up the error (as in GPTQ)."""
    damped = covariance + (_DAMPING * covariance.diag().mean() + 1) * torch.eye(len(covariance))
    factor = torch.linalg.cholesky(damped.inverse(), upper=True).float()
    weights = weights.T.clone()
    for index, row in enumerate(weights):
        whole = row.round().clamp(-MAX_WEIGHT, MAX_WEIGHT)
        weights[index + 1 :] -= factor[index, index + 1 :, None] * (row - whole) / factor[index, index]
        row.copy_(whole)
    return weights.T.contiguous()
