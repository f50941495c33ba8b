"""Projected gradient ascent over source pixels. Noise, patches and stencils differ only in each pixel's range."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from signproof.pipeline import Noise, Sticker

from .surrogate import Batch

#: From a batch of source pixels to each picture's gain.
Gain = Callable[[Tensor], Tensor]


def ascend(x: Tensor, low: Tensor, high: Tensor, gain: Gain, steps: int) -> Tensor:
    """Each picture's best whole-numbered iterate. Steps shrink from 0.4 of the range, with momentum."""
    best, record, velocity = x, torch.full((len(x),), -torch.inf), torch.zeros_like(x)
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


def attack(
    batch: Batch, threat: Noise | Sticker, gain: Gain, steps: int, random: np.random.Generator
) -> list[np.ndarray]:
    x = batch.pixels
    if isinstance(threat, Noise):
        low, high = (x - int(threat.size)).clamp(min=0), (x + int(threat.size)).clamp(max=255)
        return batch.unstacked(ascend(x, low, high, gain, steps))
    slope = torch.autograd.grad(gain(x.requires_grad_()).sum(), x)[0]
    x = x.requires_grad_(False)
    promise = torch.maximum(slope * (255 - x), -slope * x).sum(1).numpy()
    stencils = [
        _placed(p[: shape[0], : shape[1]], threat, random) for p, shape in zip(promise, batch.shapes, strict=True)
    ]
    return paint(batch, stencils, gain, steps)


def paint(batch: Batch, stencils: list[np.ndarray], gain: Gain, steps: int) -> list[np.ndarray]:
    """Optimise the pixels under each picture's stencil."""
    inside, x = batch.stacked([stencil[..., None].repeat(3, 2) for stencil in stencils]) > 0, batch.pixels
    return batch.unstacked(ascend(x, torch.where(inside, 0, x), torch.where(inside, 255, x), gain, steps))


def _placed(promise: np.ndarray, threat: Sticker, random: np.random.Generator) -> np.ndarray:
    """Stickers where, to first order and with some luck mixed in, they would gain most."""
    stencil = np.zeros(promise.shape, bool)
    height, width = (min(length, threat.pixels(length)) for length in promise.shape)
    for _ in range(threat.count if height else 0):
        sums = cv2.integral(promise * ~stencil)
        blocks = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
        top, left = np.unravel_index((blocks * random.uniform(0.7, 1, blocks.shape)).argmax(), blocks.shape)
        stencil[top : top + height, left : left + width] = True
    return stencil
