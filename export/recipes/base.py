"""What the training loop and the quantiser need to know about a network."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from signproof.pipeline.pack import Pack

from ..corpus import Corpus
from ..network import Network


class Recipe(ABC):
    #: The length of a full run on a GPU, in batches of `batch`, and on a CPU, in smaller ones.
    steps: int
    cpu_steps: int
    batch = 1024
    rate = 3e-3
    decay = 0.05
    needs_decoys = False

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        gpu = corpus.device.type == "cuda"
        self._bfloat16 = torch.cuda.is_bf16_supported(False) if gpu else torch.cpu._is_avx512_bf16_supported()

    @classmethod
    @abstractmethod
    def network(cls, pack: Pack) -> Network: ...

    @classmethod
    def outputs(cls, pack: Pack) -> Sequence[Hashable]:
        """A name for each output, by which it is inherited from another pack's network."""
        return range(cls.network(pack).plan[-1].channels)

    @abstractmethod
    def examples(self, count: int, network: Network | None = None) -> Sequence[Tensor]:
        """A fresh batch, which may aim at the network's weak spots."""

    @abstractmethod
    def inputs(self, count: int) -> Tensor:
        """Inputs like those of training, to choose the quantised ranges on."""

    @abstractmethod
    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        """With `examples`, it is recorded as a CUDA graph, so neither may read or make tensors on the host."""

    def precision(self) -> torch.autocast:
        """bfloat16 where the processor has it. For the network only: pixels need more digits."""
        return torch.autocast(self.corpus.device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False)
