"""What the training loop and the quantiser need to know about a network."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from signproof.pipeline.pack import Pack

from ..corpus import Corpus
from ..network import Network


@dataclass(frozen=True)
class Design:
    """The choices that decide which networks a bundle has."""

    #: Whether V is trained adversarially.
    hardened: bool = False
    #: The networks whose head is an output code, the kind of V's bits, and the groups of bits with their own layers.
    codes: Sequence[str] = ()
    bits: str = "tanh"
    groups: int = 1
    #: Above 0, the scale of the noise of one smoothed extractor, which replaces the two bounded ones.
    smoothing: float = 0
    mechanism: str = "gaussian"
    layer: str = "first"
    #: In the noise extractor's first layer. About a quarter outlive training from nothing.
    filters: int = 224


class Recipe(ABC):
    #: The length of a full run on a GPU, in batches of `batch`, and on a CPU, in smaller ones.
    steps: int
    cpu_steps: int
    batch = 1024
    rate = 3e-3
    decay = 0.05
    needs_decoys = False

    def __init__(self, corpus: Corpus, design: Design) -> None:
        self.corpus, self.design = corpus, design
        gpu = corpus.device.type == "cuda"
        self._bfloat16 = torch.cuda.is_bf16_supported(False) if gpu else torch.cpu._is_avx512_bf16_supported()

    @classmethod
    @abstractmethod
    def network(cls, pack: Pack, design: Design) -> Network: ...

    @classmethod
    def outputs(cls, pack: Pack) -> Sequence[Hashable]:
        """A name for each output, by which it is inherited from another pack's network."""
        return range(cls.network(pack, Design()).plan[-1].channels)

    @abstractmethod
    def examples(self, count: int, network: Network | None = None) -> Sequence[Tensor]:
        """A fresh batch, which may aim at the network's weak spots."""

    @abstractmethod
    def inputs(self, count: int) -> Tensor:
        """Inputs like those of training, to choose the quantised ranges on."""

    @abstractmethod
    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        """With `examples`, it is recorded as a CUDA graph, so neither may read or make tensors on the host."""

    def decoded(self, outputs: Tensor) -> Tensor:
        """V's logits, or an extractor's evidence against each value."""
        return outputs.flatten(1)

    def settings(self) -> dict[str, Any]:
        """What the manifest must say for the outputs to be read."""
        return {}

    def precision(self) -> torch.autocast:
        """bfloat16 where the processor has it. For the network only: pixels need more digits."""
        return torch.autocast(self.corpus.device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False)
