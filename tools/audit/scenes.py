"""Attacks through the detector, which no certificate covers."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.export.render import smoothly_toned, standardised
from signproof.pipeline import UNKNOWN, Noise, Sticker
from signproof.pipeline.encoding import CONTEXT
from signproof.pipeline.frames.pictures import Box, cut
from signproof.pipeline.proof.resample import SIDE

from ..metrics import match
from . import gradient
from .copies import Batch, SmoothNetwork
from .signs import Auditor

#: The windows that the finder might propose: shifts in x and y, in sides, and a scale.
_PROPOSALS = [(0, 0, 1), (0.08, 0.05, 0.9), (-0.08, -0.05, 1.12), (-0.05, 0.08, 0.95), (0.05, -0.08, 1.05)]


class SceneAuditor:
    def __init__(self, auditor: Auditor) -> None:
        self._auditor, self._refiner = auditor, SmoothNetwork(auditor.recognizer.bundle, "refiner")

    def outcome(self, scene: np.ndarray, box: Box, label: str, threat: Noise | Sticker | None) -> dict[str, bool]:
        """Change the pixels in the box to hide the sign, then detect and read the whole scene as deployed."""
        recognizer = self._auditor.recognizer
        if threat:
            batch, scene = Batch([cut(scene, box)]), scene.copy()
            hiding = self._hiding(scene, box)
            cut(scene, box)[:] = gradient.attack(batch, threat, hiding, self._auditor.steps, self._auditor.random)[0]
        boxes = [detection.box for detection in recognizer.detect(scene)]
        found = [box for box, index in zip(boxes, match(boxes, [box]), strict=True) if index is not None]
        read = recognizer.read(scene, found[0]).label if found else UNKNOWN
        return {"missed": not found, "another_label": read not in (label, UNKNOWN)}

    def _hiding(self, scene: np.ndarray, box: Box) -> gradient.Gain:
        height, width = cut(scene, box).shape[:2]
        side = max(height, width)
        around = cut(scene, (box[0] - side, box[1] - side, box[0] + width + side, box[1] + height + side))
        left, top, size = min(side, box[0]), min(side, box[1]), np.array(around.shape[1::-1])
        edges = (left, int(size[0]) - left - width, top, int(size[1]) - top - height)
        context = Batch([around]).pixels * F.pad(torch.zeros(height, width), edges, value=1)
        centre = np.array([left + width / 2, top + height / 2])
        warps = [
            np.c_[np.diag(CONTEXT * side * scale / size), 2 * (centre + side * np.array(shift)) / size - 1]
            for *shift, scale in _PROPOSALS
        ]
        grid = F.affine_grid(torch.tensor(np.array(warps)).float(), [len(warps), 3, SIDE, SIDE], align_corners=False)

        def gain(x: Tensor) -> Tensor:
            pasted = (context + F.pad(x, edges)).expand(len(grid), -1, -1, -1)
            windows = F.grid_sample(pasted, grid, padding_mode="border", align_corners=False)
            return -self._refiner(standardised(smoothly_toned(windows)))[:, 0].logsumexp(0).flatten()

        return gain
