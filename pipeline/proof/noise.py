"""The noise extractor, and interval bounds on it from the decoded pixels onwards."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ..backends import Network
from .resample import resample
from .threats import Noise


class NoiseExtractor:
    """Each output is evidence against one feature value, which is kept unless that passes its limit."""

    def __init__(self, network: Network, twin: Network, limits: Sequence[int]) -> None:
        self._network, self._twin, self.limits = network, twin, np.array(limits)

    def evidence(self, crop: np.ndarray) -> np.ndarray:
        return self._network(crop[None]).ravel()

    def bounds(self, pixels: np.ndarray, noise: Noise) -> np.ndarray:
        """The least and the most evidence, over every picture that the noise can make from these pixels."""
        step = np.uint8(noise.size)
        darkest, brightest = np.maximum(pixels, step) - step, np.minimum(pixels, ~step) + step
        # Resampling is monotone, so the extreme pictures give the extreme crops.
        corners = resample(cv2.merge([darkest, brightest]))
        return self._twin(corners[None]).reshape(2, -1)
