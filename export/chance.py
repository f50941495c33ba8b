"""Random numbers shaped to broadcast over a batch of pictures. None of it waits for the GPU."""

from __future__ import annotations

import math

import torch
from torch import Tensor


class Chance:
    def __init__(self, count: int, device: torch.device) -> None:
        self.count, self.device = count, device

    def uniform(self, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        return torch.empty(self.count, channels, 1, 1, device=self.device).uniform_(low, high)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self, deviation: float, channels: int = 1) -> Tensor:
        return torch.empty(self.count, channels, 1, 1, device=self.device).normal_(0, deviation)

    def happens(self, probability: float | Tensor) -> Tensor:
        return self.uniform() < probability

    def choice(self, pool: Tensor) -> Tensor:
        return pool[torch.randint(len(pool), (self.count,), device=self.device)]

    def blotches(self, cells: int, side: int) -> Tensor:
        """Smooth noise, with about this many blotches across."""
        coarse = torch.randn(self.count, 1, cells, cells, device=self.device)
        steps = torch.arange(side, device=self.device)[:, None] * ((cells - 1) / (side - 1))
        spread = (1 - (steps - torch.arange(cells, device=self.device)).abs()).clamp(min=0)
        return spread @ coarse @ spread.T

    def grid(self, side: int) -> tuple[Tensor, Tensor]:
        """The x and y of pixel centres, from -1 to 1."""
        steps = (torch.arange(side, device=self.device) + 0.5) * (2 / side) - 1
        return steps.view(1, 1, 1, side), steps.view(1, 1, side, 1)
