"""The search for a picture that reads as a rival label: the audit's attacks, aimed at each rival in turn."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.export.ascent import ascend
from signproof.pipeline import Noise, Recognizer, Sticker

from ..audit import gradient
from ..audit.copies import Batch
from ..audit.search import search
from ..audit.surrogate import Outputs, Surrogate
from .problem import Deadline

_AIMS, _QUERIES = 4, 400


class Attack:
    def __init__(self, recognizer: Recognizer) -> None:
        self._surrogate, self._pack = Surrogate(recognizer), recognizer.pack
        self._needs = torch.from_numpy(recognizer.pack.table)

    def pictures(
        self, pixels: np.ndarray, threat: Noise | Sticker, rivals: np.ndarray, deadline: Deadline
    ) -> Iterator[list[np.ndarray]]:
        """Round after round of pictures that the threat can make, each worth a replay."""
        random, wanted = np.random.default_rng(0), torch.from_numpy(rivals)
        # Each rival's best gain so far, and how often it has been the aim.
        records, tries = self._gains(self._surrogate.deployed(pixels), wanted)[0].numpy(), np.zeros(len(rivals))
        for turn in count():
            # The first round goes for whichever rival is nearest.
            order = np.argsort(-records + 0.7 * tries)
            aims = np.eye(len(rivals), dtype=bool)[order[rivals[order]][:_AIMS]] if turn else rivals[None]
            tries += aims.sum(0) * bool(turn)
            batch, aimed = Batch([pixels] * len(aims)), torch.from_numpy(aims)

            def gain(x: Tensor, batch: Batch = batch, aimed: Tensor = aimed) -> Tensor:
                deadline.left()
                return self._gains(self._surrogate(batch, x), wanted).masked_fill(~aimed, -1e4).logsumexp(1)

            steps = min(40 + 20 * turn, 120)
            if isinstance(threat, Noise):
                low, high = ((batch.pixels + sign * int(threat.size)).clamp(0, 255) for sign in (-1, 1))
                start = low.lerp(high, torch.from_numpy(random.random(low.shape, np.float32))) if turn else batch.pixels
                found = batch.unstacked(ascend(start, low, high, gain, steps))
            else:
                found = gradient.attack(batch, threat, gain, steps, random)
            yield found
            gains = np.stack([self._gains(self._surrogate.deployed(picture), wanted)[0].numpy() for picture in found])
            records = np.maximum(records, gains.max(0))
            yield [self._searched(pixels, found[gains.max(1).argmax()], threat, wanted, random, deadline)]

    def _gains(self, outputs: Outputs, wanted: Tensor) -> Tensor:
        """Per label, minus how far the picture is from reading as it: about 0 once it does."""
        excesses = torch.stack([outputs.noise, outputs.sticker])
        masked = F.softplus(excesses + 0.15, 6).sum(0) @ self._needs.float().T
        # The label must beat those that are not wanted, unless the mask removes them.
        logits, stranger = outputs.logits[:, :-1], outputs.logits[:, -1:]
        removed = F.softplus(excesses - 0.15, 6).sum(0) @ self._needs.float().T
        others = (logits - 8 * removed).masked_fill(wanted, -1e4).logsumexp(1, keepdim=True)
        refusal = F.softplus(stranger - logits.logsumexp(1, keepdim=True) + 0.3, 3)
        return (-masked - 0.5 * F.softplus(others - logits + 0.3, 3) - 0.5 * refusal).masked_fill(~wanted, -1e4)

    def _searched(
        self,
        pixels: np.ndarray,
        start: np.ndarray,
        threat: Noise | Sticker,
        wanted: Tensor,
        random: np.random.Generator,
        deadline: Deadline,
    ) -> np.ndarray:
        """Gradients know nothing of rounding, so the last stretch is made on the deployed files."""

        def within(picture: np.ndarray) -> np.ndarray:
            if isinstance(threat, Sticker):
                return picture
            return (pixels + (picture.astype(int) - pixels).clip(-int(threat.size), int(threat.size))).astype(np.uint8)

        def gain(picture: np.ndarray) -> float:
            deadline.left()
            return float(self._gains(self._surrogate.deployed(within(picture)), wanted).max())

        if isinstance(threat, Sticker):
            return search(pixels, threat, gain, _QUERIES, random, -0.05)
        return within(search(start, Noise(1), gain, _QUERIES, random, -0.05))
