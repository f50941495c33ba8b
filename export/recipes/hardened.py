"""V trained on attacks against itself (Madry et al., 2018): the uncertified defence, to compare with."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.proof.resample import SIDE

from .. import render
from ..ascent import ascend
from ..chance import Chance
from ..network import Network
from .classifier import Classifier

_STEPS = 3


class HardenedClassifier(Classifier):
    @torch.compiler.disable
    def perturbed(self, network: Network, x: Tensor, labels: Tensor) -> Tensor:
        """Half get noise of 2 to 8, and most of the rest a patch of side 0.15 to 0.3."""
        chance = Chance(len(x), x.device)
        noisy = chance.happens(0.5)
        noise = noisy * chance.uniform(2, 8).minimum(0.5 * x.std((1, 2, 3), keepdim=True)).round()
        side, patch = chance.uniform(0.15, 0.3), ~noisy & chance.happens(0.7)
        for axis in chance.grid(SIDE):
            patch = patch & ((axis - chance.uniform(-0.5, 0.5)).abs() < side)
        low, high = torch.where(patch, 0, x - noise).clamp(min=0), torch.where(patch, 255, x + noise).clamp(max=255)

        def error(pixels: Tensor) -> Tensor:
            given = render.standardised(render.smoothly_toned(pixels))
            with self.precision():
                return F.cross_entropy(network(given).flatten(1), labels, reduction="none")

        network.eval()
        x = ascend(torch.lerp(low, high, torch.rand_like(x)), low, high, error, _STEPS)
        network.train()
        return x
