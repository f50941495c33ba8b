"""What light, lenses, sensors, codecs and vandals do to a picture. Batches are BGR floats from 0 to 255."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .chance import Chance


def blur(x: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """Gaussian, with each picture's own two deviations in pixels."""
    steps = torch.arange(x.shape[-1], device=x.device)
    distances = -0.5 * (steps[:, None] - steps) ** 2
    rows, columns = ((distances / (deviation + 0.05) ** 2).softmax(-1) for deviation in (down, across))
    # Denormal weights would slow a CPU's products many times over.
    return (rows * (rows > 1e-5)) @ x @ (columns * (columns > 1e-5)).mT


def photograph(x: Tensor, severity: Tensor, blurring: float = 1.0) -> Tensor:
    """Each effect strikes with a probability in proportion to the picture's severity, from 0 to 1."""
    chance = Chance(len(x), x.device)

    def strikes(probability: float) -> Tensor:
        return chance.happens(probability * severity)

    across, down = chance.grid(x.shape[-1])
    slope = chance.normal(4) * across + chance.normal(4) * down + chance.normal(2)
    shadow = 1 - strikes(0.3) * chance.uniform(0.2, 0.75) * slope.sigmoid()
    dapple = chance.blotches(6, x.shape[-1])
    x = x * (shadow * (dapple * strikes(0.25) * chance.uniform(0, 0.45)).exp())

    grey = x.mean(1, keepdim=True)
    monochrome = strikes(0.1)
    x = torch.lerp(grey, x, (chance.normal(0.4) * strikes(0.8) + chance.normal(0.08)).exp())
    x = torch.lerp(x, x.roll(1, 1), chance.normal(0.1) * strikes(0.4))
    level = grey.mean((2, 3), keepdim=True) + 1
    exposure = torch.where(strikes(0.6), chance.log_uniform(18, 300) / level, chance.normal(0.2).exp()).clamp(max=5)
    x = x * (exposure * (chance.normal(0.14, 3) * strikes(0.7) + chance.normal(0.025, 3)).exp())
    glare = (-((across - chance.uniform(-1, 1)) ** 2 + (down - chance.uniform(-1, 1)) ** 2) * 3).exp()
    veil = strikes(0.25) * chance.uniform(0, 0.7) + strikes(0.12) * chance.uniform(0, 0.7) * glare
    x = torch.lerp(x, (level * exposure * chance.uniform(1, 2.5)).clamp(max=255), veil.clamp(max=0.8))

    soft = strikes(0.4) * chance.uniform(0.3, 1.1)
    motion = strikes(0.15) * chance.uniform(0, 1.3), strikes(0.1) * chance.uniform(0, 1.0)
    x = blur(x, blurring * (soft + motion[0]), blurring * (soft + motion[1]))
    x = 255 * ((x / 255).clamp(1e-4, 1).log() * (chance.normal(0.25) * strikes(0.6)).exp()).exp()
    # Cameras sharpen luminance and smear colour.
    smooth = blur(x, *[torch.full((1, 1), 0.8, device=x.device)] * 2)
    detail = x - smooth
    edges = detail.mean(1, keepdim=True)
    x = x + edges * (strikes(0.3) * chance.uniform(0, 2)) - (detail - edges) * strikes(0.5)
    x = x + torch.randn_like(x) * (strikes(0.4) * chance.uniform(0, 1) * (1 + 0.06 * x.std((1, 2, 3), keepdim=True)))
    x = _compress(x, strikes(0.4) * chance.uniform(0, 0.5) * x.std((1, 2, 3), keepdim=True) + 0.01)
    # A monochrome sensor has its own mix of the colours, and an infrared one sees red paint as pale.
    mix = (chance.normal(0.7, 3) + 0.3 * torch.arange(3, device=x.device)[:, None, None]).softmax(1)
    return torch.where(monochrome, (x * mix).sum(1, keepdim=True), x).clamp(0, 255).round()


def _compress(x: Tensor, step: Tensor) -> Tensor:
    """Quantise the cosine transform of 8x8 blocks, as JPEG and H.264 do."""
    index = torch.arange(x.shape[-1], device=x.device)
    frequency = index[:, None] % 8
    basis = torch.cos(math.pi / 8 * (index % 8 + 0.5) * frequency) * (0.25 - 0.125 * (frequency == 0)).sqrt()
    basis = basis * (index[:, None] // 8 == index // 8)
    steps = step * (0.4 + (frequency + frequency.T) / 5)
    return basis.T @ ((basis @ x @ basis.T / steps).round() * steps) @ basis


def vandalise(x: Tensor, struck: Tensor, scale: float = 1.0) -> Tensor:
    """Up to four stickers on the struck pictures. `scale` is the share of the picture that the sign spans."""
    chance = Chance(len(x), x.device)
    across, down = chance.grid(x.shape[-1])
    white = x.amax((1, 2, 3), keepdim=True)
    texture = (torch.rand_like(x) - 0.5) * chance.happens(0.25) * chance.uniform(0, 2)
    for probability in (1.0, 0.5, 0.4, 0.3):
        side, aspect = scale * chance.uniform(0.08, 0.25), chance.normal(0.4).exp()
        inside = ((across - scale * chance.uniform(-0.7, 0.7)).abs() < side * aspect) & struck
        inside = inside & ((down - scale * chance.uniform(-0.7, 0.7)).abs() < side / aspect)
        paint = torch.where(chance.happens(0.5), chance.uniform(-0.5, 1.5), chance.uniform(-0.2, 1.2, 3))
        x = torch.where(inside & chance.happens(probability), (paint + texture).clamp(0.03, 1) * white, x)
    return x
