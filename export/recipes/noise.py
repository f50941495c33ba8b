"""The noise extractor, trained on its own interval bounds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from signproof.pipeline.encoding import LEVELS, ZERO
from signproof.pipeline.pack import Pack

from .. import render
from ..chance import Chance
from ..network import Conv, Network
from .base import Design
from .extractor import Extractor


class NoiseExtractor(Extractor):
    steps, cpu_steps = 56_000, 12_000
    rate = 7e-3
    decay = 0.02
    keep_weight = 6.0
    mild = 0.25

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        # Interval bounds are exact in the first layer and loosen with each further one: so wide and shallow.
        return Network(3, [Conv(design.filters, 8, 3), Conv(96, 3, 2), Conv(320, 4), Conv(len(pack.values), 1)])

    def inputs(self, count: int) -> Tensor:
        return render.toned(self.corpus, self.examples(count)[0])

    def least(self, lower: Tensor, upper: Tensor) -> Tensor:
        """The least evidence, given bounds on the outputs. Swapping them gives the most."""
        return lower.flatten(1)

    def decoded(self, outputs: Tensor) -> Tensor:
        return self.least(outputs, outputs)

    def limits(self, margins: np.ndarray) -> np.ndarray:
        return ZERO + LEVELS * margins

    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        x, labels, hard = batch
        chance = Chance(len(x), x.device)
        # Families are proven at large noise, and single labels at small noise.
        exact = chance.happens(0.28)
        noise = torch.where(exact, chance.uniform(1.5, 2.8), chance.uniform(3.5, 4.9) + 4 * chance.happens(0.5))
        # Noise near a crop's own contrast could paint any sign on it, and trying to prove otherwise teaches nothing.
        noise = noise.minimum(0.65 * x.std((1, 2, 3), keepdim=True)).round().clamp(min=1)
        clean, lower, upper = (render.toned(self.corpus, x + shift) for shift in (0, -noise, noise))
        # Bounds start out hopelessly wide, so the noise grows from nothing.
        ramp = (progress / 0.15).clamp(max=1) ** 2.5
        with self.precision():
            outputs, lower, upper = network.bounds(
                clean, torch.lerp(clean, lower, ramp), torch.lerp(clean, upper, ramp)
            )
        evidence, least, most = self.decoded(outputs), self.least(lower, upper), self.least(upper, lower)
        proof = self.family_loss(least, labels) + 1.2 * exact.flatten() * self.exact_loss(least, labels)
        proof = proof + 0.02 * self.refusal_loss(most, labels)
        return (self.keep_loss(evidence, labels) + torch.where(hard, 0.3, 1.0) * proof).mean()
