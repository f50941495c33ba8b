"""The sticker extractor: a grid of voters that each see a few pixels, trained with their best votes removed."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from signproof.pipeline.encoding import POSITIONS
from signproof.pipeline.pack import FAMILY_FEATURES, Pack

from .. import render
from ..corpus import Corpus
from ..network import Conv, Network
from .base import Design
from .extractor import Extractor

#: Votes per unit of evidence.
VOTES = 2.0
#: The side of the block of voters that a sticker of side 0.15, and of 0.25, reaches on a typical sign.
_REACHES = (6, 8)


class Voters(Network):
    """Outputs a vote's logit per position and value. `quorum` votes against a value rule it out."""

    def __init__(self, pack: Pack, plan: list[Conv]) -> None:
        super().__init__(3 + POSITIONS.shape[2], plan)
        self.log_quorum = nn.Parameter(torch.where(torch.from_numpy(pack.columns(FAMILY_FEATURES)), 30.0, 12.0).log())

    @property
    def quorum(self) -> Tensor:
        return self.log_quorum.exp()


class StickerExtractor(Extractor):
    steps, cpu_steps = 16_000, 9_000
    rate = 6e-3
    keep_weight = 12.0
    keep_knee = 6.0
    mild = 0.8
    odd = 0.1

    def __init__(self, corpus: Corpus, design: Design) -> None:
        super().__init__(corpus, design)
        self.positions = torch.from_numpy(POSITIONS).permute(2, 0, 1).float().to(corpus.device)

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        return Voters(pack, [Conv(32, 4), Conv(96, 3, 2), Conv(128, 1), Conv(128, 1), Conv(len(pack.values), 1)])

    def with_positions(self, crops: Tensor) -> Tensor:
        return torch.cat([crops, self.positions.expand(len(crops), -1, -1, -1)], 1)

    def inputs(self, count: int) -> Tensor:
        return self.with_positions(render.toned(self.corpus, self.examples(count)[0]))

    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        assert isinstance(network, Voters)
        x, labels, hard = batch
        with self.precision():
            logits = network(self.with_positions(render.toned(self.corpus, x)))
        votes = logits.sigmoid()
        evidence = (votes.sum((2, 3)) - network.quorum) / VOTES
        ramp = (progress / 0.15).clamp(max=1) / VOTES
        near, far = (_block_sums(votes, reach) for reach in _REACHES)
        least = evidence - ramp * near.amax(2)
        most = evidence + ramp * (_REACHES[0] ** 2 - near.amin(2))
        proof = self.family_loss(least, labels) + 0.5 * self.family_loss(evidence - ramp * far.amax(2), labels)
        proof = proof + 1.6 * self.exact_loss(least, labels)
        proof = proof + 0.1 * self.refusal_loss(most, labels)
        # A saturated vote stops learning.
        saturation = 0.02 * F.relu(logits.abs() - 6).mean()
        return (self.keep_loss(evidence, labels) + torch.where(hard, 0.3, 1.0) * proof).mean() + saturation


def _block_sums(votes: Tensor, side: int) -> Tensor:
    index = torch.arange(votes.shape[-1], device=votes.device)
    offsets = index - index[: len(index) - side + 1, None]
    bands = ((offsets >= 0) & (offsets < side)).float()
    return votes.flatten(2) @ torch.kron(bands, bands).T
