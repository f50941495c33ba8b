"""Attacks of bounded length on the 32x32 crop: on V, and through a smoothed extractor's noise."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from signproof.export.ascent import Gain
from signproof.export.recipes.smoothed import TorchNoiseLayer
from signproof.pipeline import L2, Recognizer
from signproof.pipeline.proof.guard import View
from signproof.pipeline.proof.smoothing import SmoothedGuard

from .copies import Batch, SmoothNetwork

_DRAWS, _REPLAYED_DRAWS = 16, 64


class SmoothedExtractor:
    """Each value's excess: by how much, in logarithms, the most voted family leads the best that has the value."""

    def __init__(self, recognizer: Recognizer, guard: SmoothedGuard) -> None:
        self._guard, self._layer = guard, TorchNoiseLayer(guard.layer, torch.device("cpu"))
        self._network, self._keeps = SmoothNetwork(recognizer.bundle, "smoothed"), torch.from_numpy(guard.keeps)

    def smooth(self, batch: Batch, x: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient is that of the mean over fresh noise (Salman et al., 2019)."""
        draws = self._network(self._layer(batch.resized(x).repeat(_DRAWS, 1, 1, 1))).view(_DRAWS, len(x), -1)
        return self._excess(draws.log_softmax(2).logsumexp(0))

    def deployed(self, view: View) -> tuple[Tensor, Tensor]:
        return self._excess(torch.from_numpy(np.log(self._guard.votes(view, _REPLAYED_DRAWS) + 0.5)).float()[None])

    def _excess(self, votes: Tensor) -> tuple[Tensor, Tensor]:
        having, lacking = (
            torch.where(keeps, votes[..., None], -1e4).logsumexp(1) for keeps in (self._keeps, ~self._keeps)
        )
        return lacking - having, torch.full_like(having, -99)


def within_ball(clean: Tensor, threat: L2, gain: Gain, steps: int) -> Tensor:
    """Projected gradient ascent, then the nearest whole pixels that are still within the threat."""
    x, reach = clean, 255 * threat.size
    for step in range(steps):
        slope = torch.autograd.grad(gain(x.requires_grad_()).sum(), x)[0]
        change = x.detach() - clean + slope / (_length(slope) + 1e-20) * reach * (0.05 + 0.6 * (1 - step / steps) ** 2)
        x = (clean + change * (reach / (_length(change) + 1e-9)).clamp(max=1)).clamp(0, 255)
    best = clean
    for scale in np.linspace(0.5, 1.5, 41):
        whole = (clean + scale * (x - clean)).round().clamp(0, 255)
        best = torch.where(_length(whole - clean) <= reach, whole, best)
    return best


def _length(x: Tensor) -> Tensor:
    return x.square().sum((1, 2, 3), keepdim=True).sqrt()
