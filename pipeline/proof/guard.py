"""The extractors composed through G: the labels that a picture allows, and those that an attack could."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import BackendError, InputError
from ..pack import UNKNOWN, Pack
from ..pictures import cut, extent
from .noise import NoiseExtractor
from .resample import resample
from .sticker import FULL_VOTE, StickerExtractor
from .threats import L2, Certificate, Noise, Sticker, Threat


class View(NamedTuple):
    """One box of one picture: what reading and certifying share."""

    pixels: np.ndarray
    extent: tuple[float, float]
    crop: np.ndarray
    votes: np.ndarray
    totals: np.ndarray


class Guard:
    def __init__(
        self,
        pack: Pack,
        noise: NoiseExtractor,
        sticker: StickerExtractor,
        features: Iterable[str] | None = None,
        fault: str | None = None,
    ) -> None:
        """Only `features` constrain the labels. With a `fault` in the back end, nothing is certified."""
        self.pack, self.noise, self.sticker, self._fault = pack, noise, sticker, fault
        self.features = pack.feature_names if features is None else tuple(features)
        self._unused = ~pack.columns(self.features)

    def view(self, picture: np.ndarray, box: Sequence[float] | None) -> View:
        pixels = cut(picture, box)
        crop = resample(pixels)
        votes = self.sticker.votes(crop)
        return View(pixels, extent(picture, box), crop, votes, votes.sum(0).sum(0))

    def kept(self, view: View) -> np.ndarray:
        """The values that neither extractor rules out."""
        by_noise = self._kept(self.noise.evidence(view.crop), self.noise.limits)
        return by_noise & self._kept(view.totals, self.sticker.limits)

    def certify(self, view: View, threat: Threat) -> Certificate:
        return Certificate(self.pack.named(self.possible(view, threat)) | {UNKNOWN}, threat)

    def possible(self, view: View, threat: Threat) -> np.ndarray:
        """The labels that the threat's own extractor may allow. The other counts as allowing all."""
        self.check(threat)
        if isinstance(threat, Noise):
            return self.pack.allowed(self._kept(self.noise.bounds(view.pixels, threat)[0], self.noise.limits))
        assert isinstance(threat, Sticker)
        least = view.totals - self.sticker.swayed(view.votes, view.pixels.shape, view.extent, threat)
        return self.pack.allowed(self._kept(least, self.sticker.limits)).max((0, 1))

    def assured(self, view: View, threat: Threat) -> np.ndarray:
        """The labels that the threat's own extractor allows whatever the attack."""
        self.check(threat)
        if isinstance(threat, Noise):
            return self.pack.allowed(self._kept(self.noise.bounds(view.pixels, threat)[1], self.noise.limits))
        assert isinstance(threat, Sticker)
        most = view.totals + self.sticker.swayed(FULL_VOTE - view.votes, view.pixels.shape, view.extent, threat)
        return self.pack.allowed(self._kept(most, self.sticker.limits)).min((0, 1))

    def proven_noise(self, view: View, label: str) -> int | None:
        """The largest noise whose certificate holds no label outside this one's family."""
        if label == UNKNOWN:
            return None
        strangers = self.pack.family_of != self.pack.family_of[self.pack.labels.index(label)]
        # Bounds only widen with the noise, so the proven sizes are a prefix.
        first_open = bisect_left(range(256), True, key=lambda size: self.possible(view, Noise(size))[strangers].any())
        return first_open - 1 if first_open else None

    def check(self, threat: Threat) -> None:
        if isinstance(threat, L2):
            raise InputError(f"bundle {self.pack.name} cannot prove {threat}: its extractors are not smoothed")
        if not isinstance(threat, Noise | Sticker):
            raise InputError(f"a threat must be Noise or Sticker, not {threat!r}")
        if self._fault:
            raise BackendError(self._fault)

    def _kept(self, evidence: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return (evidence <= limits) | self._unused
