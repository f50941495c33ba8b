"""A bundle's deployed integers and its resizing, as differentiable torch functions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.export.onnx_file import layers_of
from signproof.export.render import smoothly_toned
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.encoding import LEVELS, ZERO
from signproof.pipeline.proof.resample import taps


class SmoothNetwork:
    """Without the rounding, and with the last layer unclipped, since both would hide gradients."""

    def __init__(self, bundle: Bundle, name: str) -> None:
        self._layers = []
        for layer in layers_of(bundle, name):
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

    def resized(self, x: Tensor) -> Tensor:
        return self._rows[:, None] @ x @ self._columns[:, None].mT

    def crops(self, x: Tensor) -> Tensor:
        return smoothly_toned(self.resized(x))
