"""What the two extractors share. Each output is evidence against one feature value; above 0 rules it out."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.pack import FAMILY_FEATURES, Pack

from .. import render
from ..chance import Chance
from ..corpus import Corpus
from ..network import Network
from .base import Design, Recipe

_NEVER = 1e4
#: The share of each batch that is badly photographed, where keeping the true values matters most.
_HARD_SHARE = 0.4


class Extractor(Recipe):
    #: The cost of ruling out a true value, against that of failing to rule out a false one.
    keep_weight: float
    #: Where the cost of ruling out a true value starts to flatten.
    keep_knee = 2.0
    #: The worst severity among the pictures that are not hard.
    mild: float
    #: The share of signs whose symbol is out of place, as on older designs.
    odd = 0.0

    def __init__(self, corpus: Corpus, design: Design) -> None:
        super().__init__(corpus, design)
        pack = corpus.pack
        outer = pack.columns(FAMILY_FEATURES)
        same = pack.family_of[:, None] == pack.family_of
        families = np.stack([pack.table[pack.family_of == index][0] & outer for index in range(len(pack.families))])
        self.true, self.outer, self.families, self.strangers, self.rivals = (
            torch.from_numpy(array).to(corpus.device)
            for array in (
                pack.table,
                outer,
                families,
                pack.family_of[:, None] != np.arange(len(pack.families)),
                (same @ pack.table) & ~pack.table,  # the values that tell a label from its own family
            )
        )

    @classmethod
    def outputs(cls, pack: Pack) -> Sequence[Hashable]:
        return pack.values

    def examples(self, count: int, network: Network | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Crops before the tone curve, their labels, and which are hard."""
        corpus, chance = self.corpus, Chance(count, self.corpus.device)
        ids = chance.choice(corpus.signs)
        hard = chance.happens(_HARD_SHARE)
        severity = torch.where(hard, chance.uniform(0.3, 1), chance.uniform(0, self.mild))
        return (
            render.crops(corpus, ids, severity, hard & chance.happens(0.3), self.odd),
            corpus.labels[ids],
            hard.flatten(),
        )

    def keep_loss(self, evidence: Tensor, labels: Tensor) -> Tensor:
        true = self.true[labels]
        # The second term makes each feature mean something alone, even where another decides the label.
        plain = (F.softplus(-evidence) * ~true).mean(1)
        return self.keep_weight * _cost(evidence, true, self.keep_knee) + plain

    def family_loss(self, least: Tensor, labels: Tensor) -> Tensor:
        """One of its colour and shape is enough to rule out a family."""
        against = torch.where(self.families, least[:, None], -_NEVER).logsumexp(2)
        return _cost(-against, self.strangers[labels], 1.5)

    def exact_loss(self, least: Tensor, labels: Tensor) -> Tensor:
        return _cost(-least, self.rivals[labels], 0.7)

    def refusal_loss(self, most: Tensor, labels: Tensor) -> Tensor:
        """Against an attack ruling out the true family, which turns the reading to `unknown`."""
        return _cost(most, self.true[labels] & self.outer, 2)


def _cost(excess: Tensor, counted: Tensor, knee: float) -> Tensor:
    """Of the worst counted excess. It flattens out, so that hopeless pictures do not take the capacity."""
    return knee * (F.softplus(torch.where(counted, excess, -_NEVER).logsumexp(1)) / knee).log1p()
