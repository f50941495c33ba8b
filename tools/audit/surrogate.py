"""The whole reading as a differentiable function of the source pixels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from signproof.export.recipes.coded import EVIDENCE_SPAN
from signproof.export.recipes.sticker import VOTES
from signproof.export.render import standardised
from signproof.pipeline import Recognizer
from signproof.pipeline.codes import parsed
from signproof.pipeline.encoding import LEVELS, POSITIONS, ZERO
from signproof.pipeline.proof.guard import BoundedGuard, View
from signproof.pipeline.proof.smoothing import SmoothedGuard
from signproof.pipeline.proof.sticker import FULL_VOTE
from signproof.pipeline.reading.model_file import ModelFile

from .copies import Batch, SmoothNetwork
from .onnx_copy import NotCopied, OnnxCopy
from .smoothed import SmoothedExtractor


class Outputs(NamedTuple):
    #: V's, with `unknown` last.
    logits: Tensor
    #: Per value, how far each extractor's evidence is past its limit: above 0 rules the value out.
    noise: Tensor
    sticker: Tensor


class BoundedExtractors:
    def __init__(self, recognizer: Recognizer) -> None:
        assert isinstance(recognizer.guard, BoundedGuard)
        self._guard = guard = recognizer.guard
        self._noise, self._sticker = (SmoothNetwork(recognizer.bundle, name) for name in ("noise", "sticker"))
        self._positions = torch.from_numpy(POSITIONS).permute(2, 0, 1).float()
        self._limits = torch.tensor(guard.noise.limits), torch.tensor(guard.sticker.limits)
        self._words = None if guard.noise.words is None else torch.from_numpy(guard.noise.words).float()
        self._unit = LEVELS if self._words is None else FULL_VOTE * self._words.abs().sum(1) / EVIDENCE_SPAN

    def smooth(self, batch: Batch, x: Tensor) -> tuple[Tensor, Tensor]:
        crops = batch.crops(x)
        votes = self._sticker(torch.cat([crops, self._positions.expand(len(crops), -1, -1, -1)], 1)).sigmoid()
        outputs = self._noise(crops).flatten(1)
        if self._words is None:
            evidence = ZERO + LEVELS * outputs
        else:
            # The bits' true values, with the gradient that they have before they saturate.
            bits = (outputs.sigmoid() - outputs / 8).detach() + outputs / 8
            evidence = FULL_VOTE * ((self._words > 0).sum(1) - bits @ self._words.T)
        return self._excess(evidence, FULL_VOTE * votes.sum((2, 3)))

    def deployed(self, view: View) -> tuple[Tensor, Tensor]:
        return self._excess(
            *(torch.tensor(a).float()[None] for a in (self._guard.noise.evidence(view.crop), view.totals))
        )

    def _excess(self, evidence: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
        return (evidence - self._limits[0]) / self._unit, (totals - self._limits[1]) / (FULL_VOTE * VOTES)


class Surrogate:
    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer, guard = recognizer, recognizer.guard
        self._v = SmoothNetwork(recognizer.bundle, "classifier")
        code = recognizer.bundle.manifest["classifier"].get("code")
        self._words = torch.from_numpy(parsed(code)).float() if code else None
        self._extractors = (
            SmoothedExtractor(recognizer, guard) if isinstance(guard, SmoothedGuard) else BoundedExtractors(recognizer)
        )
        #: Why the bundle's V stands in for a user's, if it does.
        self.stand_in: str | None = None
        self._copy: OnnxCopy | None = None
        if isinstance(recognizer.classifier, ModelFile):
            try:
                self._copy = OnnxCopy(recognizer.classifier)
            except NotCopied as reason:
                self.stand_in = str(reason)
        self._unused = torch.from_numpy(guard.unused)

    def logits(self, batch: Batch, x: Tensor) -> Tensor:
        if self._copy:
            return self._copy([p[:, :height, :width] for p, (height, width, _) in zip(x, batch.shapes, strict=True)])
        outputs = self._v(standardised(batch.crops(x))).flatten(1)
        # Bits are correlated before they saturate, since saturation hides their gradients.
        return outputs if self._words is None else 2 * outputs @ self._words.T / outputs.shape[1]

    def __call__(self, batch: Batch, x: Tensor) -> Outputs:
        return self._outputs(self.logits(batch, x), self._extractors.smooth(batch, x))

    def deployed(self, pixels: np.ndarray) -> Outputs:
        """The same quantities from the int8 files and the real V, for one picture."""
        view = self._recognizer.guard.view(pixels, None)
        logits = torch.tensor(np.log(self._recognizer.classify(view) + 1e-30)).float()[None]
        return self._outputs(logits, self._extractors.deployed(view))

    def _outputs(self, logits: Tensor, excesses: tuple[Tensor, Tensor]) -> Outputs:
        return Outputs(logits, *(excess.masked_fill(self._unused, -99) for excess in excesses))
