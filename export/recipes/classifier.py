"""V: ranks the labels, with one more output for pictures that are none of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.pack import UNKNOWN, Pack

from .. import render
from ..camera import photograph
from ..chance import Chance
from ..network import Conv, Network
from .base import Design, Recipe


class Classifier(Recipe):
    steps, cpu_steps = 26_000, 16_000
    needs_decoys = True

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        plan = [Conv(32, 3), Conv(64, 3, 2, 1), Conv(64, 3, 1, 1), Conv(96, 3, 2, 1), Conv(96, 3, 1, 1)]
        return Network(3, [*plan, Conv(80, 3, 2, 1), Conv(96, 4), Conv(len(pack.labels) + 1, 1)])

    @classmethod
    def outputs(cls, pack: Pack) -> Sequence[Hashable]:
        return (*pack.labels, UNKNOWN)

    def examples(self, count: int, network: Network | None = None) -> tuple[Tensor, Tensor]:
        corpus, clutter = self.corpus, max(2, count // 12)
        chance = Chance(count - clutter, corpus.device)
        ids = render.draw(chance.count, (corpus.signs, 0.8), (corpus.unknown, 0.2))
        signs = render.crops(corpus, ids, chance.uniform(0, 1.3).clamp(max=1), chance.happens(0.12))

        chance = Chance(clutter, corpus.device)
        other = torch.where(chance.happens(0.8), render.decoys(corpus, clutter, 1), render.backgrounds(corpus, clutter))
        static = chance.uniform(0, 255, 3) + torch.randn_like(other) * chance.log_uniform(0.3, 150)
        other = photograph(torch.where(chance.happens(0.06), static.clamp(0, 255), other), chance.uniform())
        labels = F.pad(corpus.labels[ids], (0, clutter), value=len(corpus.pack.labels))
        return torch.cat([signs, other]), labels

    def perturbed(self, network: Network, x: Tensor, labels: Tensor) -> Tensor:
        return x

    def inputs(self, count: int) -> Tensor:
        return render.standardised(render.toned(self.corpus, self.examples(count)[0]))

    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        x, labels = batch
        x = render.standardised(render.toned(self.corpus, self.perturbed(network, x, labels)))
        with self.precision():
            outputs = network(x)
        return self.cost(outputs, labels)

    def cost(self, outputs: Tensor, labels: Tensor) -> Tensor:
        logits = outputs.flatten(1)
        # The second term centres the logits in the range of the int8 output.
        return F.cross_entropy(logits, labels, label_smoothing=0.05) + 0.01 * (logits.mean(1) + 1).square().mean()
