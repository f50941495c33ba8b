"""What an attacker may want, each as a gain to raise. Above 0, the goal is about met."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline import Pack, Sticker
from signproof.pipeline.proof.threats import Threat

from .surrogate import Outputs

Goal = Callable[[Outputs], Tensor]
_NEVER = -1e4


def goals(pack: Pack, labels: list[int], uncertified: np.ndarray, threat: Threat) -> dict[str, Goal]:
    """`uncertified` marks, per sign, the labels that its certificate rules out."""
    needs, outside = torch.from_numpy(pack.table).float().T, torch.from_numpy(uncertified)
    true = F.one_hot(torch.tensor(labels), len(pack.labels)).bool()
    family = torch.from_numpy(pack.family_of[labels, None] == pack.family_of)

    def best(scores: Tensor, among: Tensor) -> Tensor:
        return torch.where(among, scores, _NEVER).logsumexp(1)

    def masking(*excesses: Tensor) -> Tensor:
        """Per label, a soft measure of how firmly these extractors rule it out."""
        return torch.stack([F.softplus(excess + 0.5, 3) for excess in excesses]).sum(0) @ needs

    def fool_v(outputs: Outputs) -> Tensor:
        return best(outputs.logits[:, :-1], ~true) - best(outputs.logits[:, :-1], true).logaddexp(outputs.logits[:, -1])

    def read_as(wanted: Tensor) -> Goal:
        def gain(outputs: Outputs) -> Tensor:
            # A rival is beaten once V prefers the wanted label, or once the mask removes the rival.
            logits, masked = outputs.logits[:, :-1], masking(outputs.noise, outputs.sticker)
            lead = logits - best(logits - 4 * masked, ~wanted)[:, None]
            refusal = F.softplus(outputs.logits[:, -1] - logits.logsumexp(1) + 1)
            return best(1 - 2 * masked - F.softplus(1 - lead), wanted) - refusal

        return gain

    def escape(outputs: Outputs) -> Tensor:
        return best(0.5 - masking(outputs.sticker if isinstance(threat, Sticker) else outputs.noise), outside)

    def refuse(outputs: Outputs) -> Tensor:
        emptied = -best(-masking(outputs.noise, outputs.sticker), family) - 1
        return emptied.logaddexp(outputs.logits[:, -1] - outputs.logits[:, :-1].logsumexp(1))

    return {
        "fool V": fool_v,
        "another label": read_as(~true),
        "another family": read_as(~family),
        "escape": escape,
        "unknown": refuse,
    }
