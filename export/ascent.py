"""Projected gradient ascent on pictures, each pixel within a range of its own."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

#: From a batch of pictures to each picture's gain.
Gain = Callable[[Tensor], Tensor]


def ascend(x: Tensor, low: Tensor, high: Tensor, gain: Gain, steps: int) -> Tensor:
    """Each picture's best whole-numbered iterate. Steps shrink from 0.4 of the range, with momentum."""
    best, record, velocity = x, torch.full((len(x),), -torch.inf, device=x.device), torch.zeros_like(x)
    for step in range(steps + 1):
        whole = x.round().requires_grad_()
        gains = gain(whole)
        better = gains.detach() > record
        best, record = (torch.where(better.view(-1, 1, 1, 1), whole.detach(), best), record.maximum(gains.detach()))
        if step < steps:
            slope = torch.autograd.grad(gains.sum(), whole)[0]
            velocity = 0.6 * velocity + slope / (slope.abs().mean((1, 2, 3), keepdim=True) + 1e-20)
            x = (x + (high - low) * (0.03 + 0.37 * (1 - step / steps) ** 2) * velocity.sign()).clamp(low, high)
    return best
