"""The smoothed extractor: names a sign's family from what the noise layer lets through."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.encoding import ZERO
from signproof.pipeline.pack import Pack
from signproof.pipeline.proof.smoothing import TILE, NoiseLayer

from .. import render
from ..chance import Chance
from ..corpus import Corpus
from ..network import Conv, Network
from .base import Design, Recipe

_DRAWS = 2


class TorchNoiseLayer:
    """`NoiseLayer`, for batches and with a gradient."""

    def __init__(self, layer: NoiseLayer, device: torch.device) -> None:
        self._layer = layer
        self._filters = torch.from_numpy(layer.matrix).float().view(-1, TILE, TILE, 3).permute(0, 3, 1, 2).to(device)

    def __call__(self, crops: Tensor) -> Tensor:
        projected = F.conv2d(crops / 255 - 0.5, self._filters, stride=TILE)
        noise = torch.randn_like(projected)
        if self._layer.mechanism == "laplace":
            noise = noise.sign() * torch.empty_like(noise).exponential_()
        return (ZERO + self._layer.gain * (projected + self._layer.scale * noise)).clamp(0, 255)


class SmoothedExtractor(Recipe):
    steps, cpu_steps = 20_000, 14_000
    rate = 4e-3

    def __init__(self, corpus: Corpus, design: Design) -> None:
        super().__init__(corpus, design)
        self.noise_layer = TorchNoiseLayer(NoiseLayer(**self.settings()), corpus.device)
        self._families = torch.from_numpy(corpus.pack.family_of).to(corpus.device)

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        plan = [Conv(64, 2), Conv(64, 3), Conv(96, 3), Conv(128, 3), Conv(len(pack.families), 1)]
        return Network(len(NoiseLayer(design.mechanism, design.smoothing, design.layer).matrix), plan)

    @classmethod
    def outputs(cls, pack: Pack) -> Sequence[Hashable]:
        return pack.families

    def examples(self, count: int, network: Network | None = None) -> tuple[Tensor, Tensor]:
        chance = Chance(count, self.corpus.device)
        ids, severity = chance.choice(self.corpus.signs), chance.uniform() ** 3
        return render.crops(self.corpus, ids, severity, chance.happens(0.03)), self._families[self.corpus.labels[ids]]

    def inputs(self, count: int) -> Tensor:
        return self.noise_layer(self.examples(count)[0])

    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        crops, families = batch
        x = self.noise_layer(crops.repeat(_DRAWS, 1, 1, 1))
        with self.precision():
            logits = network(x).flatten(1)
        # A radius grows with how seldom the draws disagree, so they are pulled together (Jeong and Shin, 2020).
        draws = logits.log_softmax(1).view(_DRAWS, len(crops), -1)
        mean = draws.exp().mean(0)
        disagreement = (mean * (mean.clamp(min=1e-8).log() - draws)).sum(2).mean()
        right = F.cross_entropy(logits, families.repeat(_DRAWS), label_smoothing=0.002)
        return right + 4 * (4 * progress).clamp(max=1) * disagreement + 0.01 * logits.mean(1).square().mean()

    def settings(self) -> dict[str, Any]:
        return {"mechanism": self.design.mechanism, "scale": self.design.smoothing, "layer": self.design.layer}
