"""The detector's second stage: scores a proposal at full resolution and tightens its box."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.encoding import CONTEXT, REFINER_GAIN
from signproof.pipeline.pack import Pack
from signproof.pipeline.proof.resample import SIDE

from .. import render
from ..camera import photograph, vandalise
from ..chance import Chance
from ..network import Conv, Network
from .base import Design, Recipe


class Refiner(Recipe):
    """Gives a score, and each box edge's distance from the proposal's, in proposal sides."""

    steps, cpu_steps = 18_000, 18_000
    needs_decoys = True

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        return Network(3, [Conv(32, 4, 2), Conv(48, 3), Conv(64, 3, 2), Conv(64, 3), Conv(80, 4), Conv(5, 1)])

    def examples(self, count: int, network: Network | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Windows, whether each holds a sign, and the edge offsets of those that do."""
        real, false = max(1, count // 12) if len(self.corpus.scenes.signs) else 0, max(1, count * 2 // 5)
        parts = [self._pasted(count - real - false), *([self._real(real)] if real else [])]
        x, found, centre, half = (torch.cat(part) for part in zip(*parts, strict=True))
        offsets = torch.cat([(centre - half) * CONTEXT + 1, (centre + half) * CONTEXT - 1], 1).flatten(1) / 2
        x = torch.cat([x, self._decoys(false, network)])
        x = photograph(x, Chance(count, x.device).uniform(0, 0.8))
        x = render.standardised(render.toned(self.corpus, x))
        return x, F.pad(found.flatten().float(), (0, false)), F.pad(offsets, (0, 0, 0, false))

    @torch.no_grad()
    def _decoys(self, count: int, network: Network | None) -> Tensor:
        """Most decoys are soon easy, so a network gets those that mislead it most out of several times as many."""
        x = render.decoys(self.corpus, count * (4 if network else 1), CONTEXT)
        if network is None:
            return x
        with self.precision():
            scores = network.eval()(render.standardised(render.toned(self.corpus, x)))[:, 0].flatten()
        network.train()
        return x[(scores + torch.randn_like(scores)).topk(count).indices]

    @staticmethod
    def _proposal(chance: Chance) -> tuple[Tensor, Tensor, Tensor]:
        """Whether the window is well placed, and the sign's centre and half side in it, from -1 to 1."""
        astray, part = chance.happens(0.07), chance.happens(0.07)
        half = torch.where(part, chance.log_uniform(2.3, 5), chance.normal(0.16).clamp(-0.4, 0.4).exp()) / CONTEXT
        angle = chance.uniform(0, 2 * torch.pi)
        away = torch.cat([angle.cos(), angle.sin()], 1) * chance.uniform(1.2, 2.2)
        centre = half * torch.where(astray, away, chance.normal(0.17, 2) * (1 + 2 * part))
        return ~(astray | part), centre, half

    def _pasted(self, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        corpus, chance = self.corpus, Chance(count, self.corpus.device)
        ids = render.draw(count, (corpus.signs, 0.85), (corpus.unlike, 0.15))
        placed, centre, half = self._proposal(chance)
        aspect = corpus.aspects[ids].view(-1, 1, 1, 1) * torch.where(chance.happens(0.3), chance.uniform(0.55, 1.1), 1)
        half = half * torch.cat([aspect.clamp(max=1), (1 / aspect).clamp(max=1)], 1)
        signs = render.place(corpus, ids, centre, half, SIDE, tilt=0.6, cut_out=0.6)
        # Signs share poles, and a neighbour must not count against one.
        step = torch.where(chance.happens(0.5), 1, -1) * chance.uniform(1.9, 2.5) * half[:, 1:]
        beside = centre + torch.cat([chance.normal(0.05), step], 1)
        others = render.draw(count, (corpus.signs, 0.65), (corpus.unknown, 0.35))
        neighbours = render.place(corpus, others, beside, half, SIDE, tilt=0.6, cut_out=1.0)
        level = render.brightness(signs) / (render.brightness(neighbours) + 4)
        neighbours = torch.cat([neighbours[:, :3] * level.clamp(max=3), neighbours[:, 3:]], 1) * (
            placed & chance.happens(0.35)
        )
        x = render.over_background(corpus, neighbours + (1 - neighbours[:, 3:]) * signs)
        known = (corpus.labels[ids] < len(corpus.pack.labels)).view(-1, 1, 1, 1)
        return vandalise(x, chance.happens(0.12), 1 / CONTEXT), placed & known, centre, half

    def _real(self, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        scenes, chance = self.corpus.scenes, Chance(count, self.corpus.device)
        sign = chance.choice(scenes.signs)
        placed, centre, half = self._proposal(chance)
        size = sign[:, 3:] - sign[:, 1:3]
        extent = (size.amax(1, keepdim=True) / half.flatten(1)).expand(-1, 2)
        middle = (sign[:, 1:3] + sign[:, 3:]) / 2 - centre.flatten(1) * extent / 2
        return (
            scenes.windows(sign[:, 0].long(), middle, extent, SIDE),
            placed,
            centre,
            (size / extent)[..., None, None],
        )

    def inputs(self, count: int) -> Tensor:
        return self.examples(count)[0]

    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        x, found, offsets = batch
        with self.precision():
            outputs = network(x).flatten(1)
        error = F.smooth_l1_loss(outputs[:, 1:] / REFINER_GAIN, offsets, reduction="none", beta=0.02).sum(1)
        # Soft targets keep scores inside the int8 output's range, where they can still be ranked.
        return F.binary_cross_entropy_with_logits(outputs[:, 0], 0.002 + 0.996 * found) + 2 * (error * found).mean()
