"""A bundle's deployed integers as differentiable torch functions, from the source pixels onwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.export.onnx_file import from_onnx
from signproof.export.recipes.sticker import VOTES
from signproof.export.render import smoothly_toned, standardised
from signproof.pipeline import Recognizer
from signproof.pipeline.bundle import Bundle, file_name
from signproof.pipeline.encoding import LEVELS, POSITIONS, ZERO
from signproof.pipeline.model_file import ModelFile
from signproof.pipeline.proof.resample import taps
from signproof.pipeline.proof.sticker import FULL_VOTE

from .onnx_copy import NotCopied, OnnxCopy


class Outputs(NamedTuple):
    #: V's, with `unknown` last.
    logits: Tensor
    #: Per value, how far each extractor's evidence is past its limit: above 0 rules the value out.
    noise: Tensor
    sticker: Tensor


class SmoothNetwork:
    """Without the rounding, and with the last layer unclipped, since both would hide gradients."""

    def __init__(self, bundle: Bundle, name: str) -> None:
        self._layers = []
        for layer in from_onnx(bundle.read(file_name(name, "onnx"))):
            weights = torch.tensor(layer.weights / layer.divisors[:, None, None, None]).float().permute(0, 3, 1, 2)
            bias = torch.tensor(layer.bias / layer.divisors).float()
            self._layers.append((weights, bias, layer.stride, layer.padding))

    def __call__(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        for layer in self._layers[:-1]:
            x = F.hardtanh(F.conv2d(x, *layer), 0, 255)
        return (F.conv2d(x, *self._layers[-1]) - ZERO) / LEVELS


class Batch:
    """Pictures of any sizes, padded to one. The padding has no weight in the crops."""

    def __init__(self, pictures: Sequence[np.ndarray]) -> None:
        self.shapes = [picture.shape for picture in pictures]
        self._size = np.max(self.shapes, 0)
        self.pixels = self.stacked(pictures)
        self._rows, self._columns = (
            torch.from_numpy(
                np.stack([np.pad(taps(s[axis]), ((0, 0), (0, self._size[axis] - s[axis]))) for s in self.shapes])
            )
            / 256
            for axis in (0, 1)
        )

    def stacked(self, pictures: Sequence[np.ndarray]) -> Tensor:
        padded = [np.pad(picture, [(0, room) for room in self._size - picture.shape]) for picture in pictures]
        return torch.from_numpy(np.stack(padded)).permute(0, 3, 1, 2).float().contiguous()

    def unstacked(self, x: Tensor) -> list[np.ndarray]:
        whole = x.detach().round().to(torch.uint8).permute(0, 2, 3, 1).numpy()
        return [picture[:height, :width].copy() for picture, (height, width, _) in zip(whole, self.shapes, strict=True)]

    def crops(self, x: Tensor) -> Tensor:
        return smoothly_toned(self._rows[:, None] @ x @ self._columns[:, None].mT)


class Surrogate:
    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._v, self._noise, self._sticker = (
            SmoothNetwork(recognizer.bundle, n) for n in ("classifier", "noise", "sticker")
        )
        #: Why the bundle's V stands in for a user's, if it does.
        self.stand_in: str | None = None
        self._copy: OnnxCopy | None = None
        if isinstance(recognizer.classifier, ModelFile):
            try:
                self._copy = OnnxCopy(recognizer.classifier)
            except NotCopied as reason:
                self.stand_in = str(reason)
        self._positions = torch.from_numpy(POSITIONS).permute(2, 0, 1).float()
        guard = recognizer.guard
        self._unused = torch.from_numpy(~recognizer.pack.columns(guard.features))
        self._limits = torch.tensor(guard.noise.limits), torch.tensor(guard.sticker.limits)

    def __call__(self, batch: Batch, x: Tensor) -> Outputs:
        crops = batch.crops(x)
        if self._copy:
            logits = self._copy([p[:, :height, :width] for p, (height, width, _) in zip(x, batch.shapes, strict=True)])
        else:
            logits = self._v(standardised(crops)).flatten(1)
        votes = self._sticker(torch.cat([crops, self._positions.expand(len(crops), -1, -1, -1)], 1)).sigmoid()
        levels = ZERO + LEVELS * self._noise(crops).flatten(1)
        return self._outputs(logits, levels, FULL_VOTE * votes.sum((2, 3)))

    def deployed(self, pixels: np.ndarray) -> Outputs:
        """The same quantities from the int8 files and the real V, for one picture."""
        guard = self._recognizer.guard
        view = guard.view(pixels, None)
        given = np.log(self._recognizer.classify(view) + 1e-30), guard.noise.evidence(view.crop), view.totals
        return self._outputs(*(torch.from_numpy(array.astype(np.float32))[None] for array in given))

    def _outputs(self, logits: Tensor, levels: Tensor, totals: Tensor) -> Outputs:
        noise, sticker = (levels - self._limits[0]) / LEVELS, (totals - self._limits[1]) / (FULL_VOTE * VOTES)
        return Outputs(logits, noise.masked_fill(self._unused, -99), sticker.masked_fill(self._unused, -99))
