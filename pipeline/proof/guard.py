"""The extractors composed through G: the labels that a picture allows, and those that an attack could."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import BackendError, InputError
from ..frames.pictures import cut, extent
from ..pack import COMMON_COLOUR, UNKNOWN, Pack
from .common_colour import CommonColour
from .noise import NoiseExtractor
from .resample import resample
from .sticker import FULL_VOTE, StickerExtractor
from .threats import Certificate, Noise, Norm, Sticker, Threat


class View(NamedTuple):
    """One box of one picture: what reading and certifying share."""

    pixels: np.ndarray
    extent: tuple[float, float]
    crop: np.ndarray
    #: The sticker extractor's, where the bundle has one.
    votes: np.ndarray = np.empty(0)
    totals: np.ndarray = np.empty(0)


class Guard(ABC):
    default_threats: tuple[Threat, ...]
    failure_probability: float = 0

    def __init__(self, pack: Pack, features: Iterable[str]) -> None:
        """Only `features` constrain the labels."""
        self.pack, self.features = pack, tuple(features)
        self.unused = ~pack.columns(set(self.features) - {COMMON_COLOUR})

    def view(self, picture: np.ndarray, box: Sequence[float] | None) -> View:
        pixels = cut(picture, box)
        return View(pixels, extent(picture, box), resample(pixels))

    def certify(self, view: View, threat: Threat) -> Certificate:
        return Certificate(self.pack.named(self.possible(view, threat)) | {UNKNOWN}, threat, self.failure_probability)

    def proven_noise(self, view: View, label: str) -> int | None:
        return None

    @abstractmethod
    def kept(self, view: View) -> np.ndarray:
        """The values that no extractor rules out."""

    @abstractmethod
    def possible(self, view: View, threat: Threat) -> np.ndarray: ...

    @abstractmethod
    def assured(self, view: View, threat: Threat) -> np.ndarray: ...

    @abstractmethod
    def check(self, threat: Threat) -> None:
        """Raise unless the threat can be proven."""


class BoundedGuard(Guard):
    """Proves by exact bounds, with one extractor per threat."""

    default_threats = (Noise(4), Sticker(0.15))

    def __init__(
        self,
        pack: Pack,
        noise: NoiseExtractor,
        sticker: StickerExtractor,
        features: Iterable[str] | None = None,
        fault: str | None = None,
    ) -> None:
        """With a `fault` in the back end, nothing is certified."""
        super().__init__(pack, pack.feature_names if features is None else features)
        self.noise, self.sticker, self._fault = noise, sticker, fault
        self._colour = CommonColour(family[0] for family in pack.families) if COMMON_COLOUR in self.features else None

    def view(self, picture: np.ndarray, box: Sequence[float] | None) -> View:
        view = super().view(picture, box)
        votes = self.sticker.votes(view.crop)
        return View(*view[:3], votes, votes.sum(0).sum(0))

    def kept(self, view: View) -> np.ndarray:
        kept = self._kept(self.noise.evidence(view.crop), self.noise.limits)
        kept &= self._kept(view.totals, self.sticker.limits)
        return kept & self._coloured({self._colour.read(view.pixels)}) if self._colour else kept

    def possible(self, view: View, threat: Threat) -> np.ndarray:
        """The labels that the threat's own extractor may allow. The other counts as allowing all."""
        self.check(threat)
        assert isinstance(threat, Noise | Sticker)
        if isinstance(threat, Noise):
            kept = self._kept(self.noise.bounds(view.pixels, threat)[0], self.noise.limits)[None]
        else:
            least = view.totals - self.sticker.swayed(view.votes, view.pixels.shape, view.extent, threat)
            kept = self._kept(least, self.sticker.limits).reshape(-1, len(view.totals))
        if self._colour:
            kept &= self._coloured(self._colour.certify(view.pixels, threat, view.extent))
        return self.pack.allowed(kept).max(0)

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
        if label not in self.pack.entries:
            return None
        strangers = self.pack.family_of != self.pack.family_of[self.pack.labels.index(label)]
        # Bounds only widen with the noise, so the proven sizes are a prefix.
        first_open = bisect_left(range(256), True, key=lambda size: self.possible(view, Noise(size))[strangers].any())
        return first_open - 1 if first_open else None

    def check(self, threat: Threat) -> None:
        if isinstance(threat, Norm):
            raise InputError(f"bundle {self.pack.name} cannot prove {threat}: its extractors are not smoothed")
        if not isinstance(threat, Noise | Sticker):
            raise InputError(f"a threat must be Noise or Sticker, not {threat!r}")
        if self._fault:
            raise BackendError(self._fault)

    def _kept(self, evidence: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return (evidence <= limits) | self.unused

    def _coloured(self, colours: Collection[str]) -> np.ndarray:
        return np.array([name != "colour" or value in colours for name, value in self.pack.values])
