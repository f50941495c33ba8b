"""Projected gradient ascent over source pixels. Noise, patches and stencils differ only in each pixel's range."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from signproof.export.ascent import Gain, ascend
from signproof.pipeline import L2, Noise, Sticker

from .copies import Batch
from .smoothed import within_ball

Attackable = Noise | Sticker | L2


def attack(batch: Batch, threat: Attackable, gain: Gain, steps: int, random: np.random.Generator) -> list[np.ndarray]:
    x = batch.pixels
    if isinstance(threat, L2):
        return batch.unstacked(within_ball(x, threat, gain, steps))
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
