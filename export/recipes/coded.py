"""V and the noise extractor with a head of error-correcting output codes, in place of one output per answer."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.codes import FLOOR, correlation, hadamard, spelt
from signproof.pipeline.pack import Pack
from signproof.pipeline.proof.sticker import FULL_VOTE

from ..corpus import Corpus
from ..network import Conv, Network
from .base import Design
from .classifier import Classifier
from .noise import NoiseExtractor

#: A value is ruled out once a quarter of its bits are wrong: half the code's distance. Evidence runs this many
#: units from no wrong bit to all.
EVIDENCE_SPAN = 32


def _with_bits(plan: Sequence[Conv], shared: int, bits: int, groups: int) -> Network:
    """After `shared` layers, each group of bits has layers of its own."""
    own = [*plan[shared:-1], plan[-1]._replace(channels=bits)]
    own = [conv._replace(groups=groups if index else 1) for index, conv in enumerate(own)]
    return Network(3, [*plan[:shared], *own])


def _leaky(logits: Tensor) -> Tensor:
    """A sigmoid that still has a gradient at 0, where wide bounds would otherwise leave a bit stuck."""
    tail = 0.05 * F.softplus(-logits).log1p()
    return logits.sigmoid() - tail + tail.detach()


class CodedClassifier(Classifier):
    def __init__(self, corpus: Corpus, design: Design) -> None:
        super().__init__(corpus, design)
        self.words = hadamard(len(corpus.pack.labels) + 1)
        *arrays, self._gain = correlation(self.words, design.bits)
        self._matrix, self._offset, self._targets = (
            torch.from_numpy(array).float().to(corpus.device) for array in (*arrays, self.words > 0)
        )

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        bits = hadamard(len(pack.labels) + 1).shape[1]
        return _with_bits(super().network(pack, design).plan, 5, bits, design.groups)

    @classmethod
    def outputs(cls, pack: Pack) -> Sequence[Hashable]:
        return ()

    def decoded(self, outputs: Tensor) -> Tensor:
        return (((self._gain * outputs.flatten(1)).tanh() @ self._matrix + self._offset).relu() + FLOOR).log()

    def cost(self, outputs: Tensor, labels: Tensor) -> Tensor:
        # Each bit learns alone, since the decoder has no gradient where a correlation is negative.
        targets = 0.002 + 0.996 * self._targets[labels]
        return 8 * F.binary_cross_entropy_with_logits(2 * self._gain * outputs.flatten(1), targets)

    def settings(self) -> dict[str, Any]:
        return {"code": spelt(self.words), "bits": self.design.bits}


class CodedNoiseExtractor(NoiseExtractor):
    """Each feature has a code of its own. The evidence against a value is the bits' distance from its word."""

    def __init__(self, corpus: Corpus, design: Design) -> None:
        super().__init__(corpus, design)
        self.words = self._words(corpus.pack)
        shares = torch.from_numpy(self.words / np.abs(self.words).sum(1, keepdims=True)).float().to(corpus.device)
        self._ones, self._zeros = shares.clamp(min=0).T, (-shares).clamp(min=0).T

    @staticmethod
    def _words(pack: Pack) -> np.ndarray:
        blocks = []
        for name in pack.feature_names:
            words = hadamard(int(pack.columns([name]).sum()))
            blocks.append(np.zeros((len(pack.values), words.shape[1]), int))
            blocks[-1][pack.columns([name])] = words
        return np.hstack(blocks)

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        return _with_bits(super().network(pack, design).plan, 2, cls._words(pack).shape[1], design.groups)

    @classmethod
    def outputs(cls, pack: Pack) -> Sequence[Hashable]:
        return ()

    def least(self, lower: Tensor, upper: Tensor) -> Tensor:
        wrong = _leaky(-upper.flatten(1)) @ self._ones + _leaky(lower.flatten(1)) @ self._zeros
        return EVIDENCE_SPAN * (wrong - 0.25)

    def limits(self, margins: np.ndarray) -> np.ndarray:
        return FULL_VOTE * np.abs(self.words).sum(1) * (0.25 + margins / EVIDENCE_SPAN)

    def settings(self) -> dict[str, Any]:
        return {"code": spelt(self.words)}
