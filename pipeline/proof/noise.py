"""The noise extractor, and interval bounds on it from the decoded pixels onwards."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ..backends import Network
from ..codes import parsed
from .resample import resample
from .sticker import FULL_VOTE, VOTE
from .threats import Noise


class NoiseExtractor:
    """A value is kept unless the evidence against it passes its limit.

    The evidence is one output per value or, with a `code`, the output bits' distance from the value's code word.
    """

    def __init__(self, network: Network, twin: Network, limits: Sequence[int], code: Sequence[str] = ()) -> None:
        self._network, self._twin, self.limits = network, twin, np.array(limits)
        self.words = parsed(code) if code else None

    def evidence(self, crop: np.ndarray) -> np.ndarray:
        outputs = self._network(crop[None]).ravel()
        return self._least(outputs, outputs)

    def bounds(self, pixels: np.ndarray, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most evidence, over every picture that the noise can make from these pixels."""
        # Resampling is monotone, so the extreme pictures give the extreme crops.
        corners = resample(cv2.merge(noise.extremes(pixels)))
        lower, upper = self._twin(corners[None]).reshape(2, -1)
        return self._least(lower, upper), self._least(upper, lower)

    def _least(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Bits that may flip count in the value's favour, so the others must keep it far enough away alone."""
        if self.words is None:
            return lower
        return (self.words > 0) @ (FULL_VOTE - VOTE[upper].astype(int)) + (self.words < 0) @ VOTE[lower].astype(int)
