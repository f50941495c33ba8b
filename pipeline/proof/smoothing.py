"""PixelDP: an extractor that sees the crop only through noise, and votes for a family many times over."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ..backends import Network
from ..encoding import ZERO
from ..errors import InputError
from ..pack import FAMILY_FEATURES, Pack
from .guard import Guard, View
from .radii import binomial_tail, radius, radius_from, upper_chance
from .resample import SIDE, resized
from .threats import L0, L1, L2, Norm, Threat

TILE = 4
FAILURE = 0.001
#: The draws of a first try, and of a second where that settles nothing. Reading's two tries and certifying's two
#: each get a quarter of the failure probability.
_READ_DRAWS, _PROOF_DRAWS = (24, 512), (160, 2048)
_CHUNK = 256


class NoiseLayer:
    """A linear map of each tile of the crop, scaled to 0-1, with noise added. What follows cannot undo the noise."""

    def __init__(self, mechanism: str, scale: float, layer: str) -> None:
        self.mechanism, self.scale = mechanism, scale
        #: Outputs by a tile's rows, columns and channels.
        self.matrix = _cosines() if layer == "first" else np.eye(3 * TILE**2)
        #: Levels per unit, so that outputs and their noise fill a byte.
        self.gain = 127 / (np.abs(self.matrix).sum(1).max() / 2 + 2.5 * scale)

    def project(self, crop: np.ndarray) -> np.ndarray:
        tiles = crop.reshape(SIDE // TILE, TILE, -1, TILE, 3).swapaxes(1, 2).reshape(SIDE // TILE, SIDE // TILE, -1)
        return (tiles / 255 - 0.5) @ self.matrix.T

    def draws(self, projected: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        draw = random.normal if self.mechanism == "gaussian" else random.laplace
        noisy = draw(0, self.scale * self.gain, (count, *projected.shape))
        noisy += projected * self.gain + (ZERO + 0.5)
        return noisy.clip(0, 255, out=noisy).astype(np.uint8)

    def shift(self, threat: Norm) -> float:
        """How far the threat can move the layer's outputs, in the mechanism's norm and in units of its scale."""
        order, outputs = (2, 1) if self.mechanism == "gaussian" else (1, len(self.matrix) * (SIDE // TILE) ** 2)
        # Tiles do not overlap, so the whole layer's norms are those of one tile's matrix.
        per_l1 = float(np.linalg.norm(self.matrix, order, axis=0).max())
        per_l2 = float(np.linalg.norm(self.matrix, 2)) * math.sqrt(outputs)
        if isinstance(threat, L0):
            # Each pixel has three channels that move by 1 at most.
            moved = min(3 * threat.size * per_l1, math.sqrt(3 * threat.size) * per_l2)
        else:
            moved = threat.size * (per_l1 if isinstance(threat, L1) else per_l2)
        return moved / self.scale * (1 + 1e-9)


class SmoothedGuard(Guard):
    """Allows the family with the most votes, or none when the lead could be luck."""

    default_threats = (L2(0.25),)
    failure_probability = FAILURE

    def __init__(self, pack: Pack, network: Network, layer: NoiseLayer, features: Iterable[str] | None = None) -> None:
        super().__init__(pack, FAMILY_FEATURES if features is None else features)
        for name in sorted(set(self.features) - set(FAMILY_FEATURES)):
            raise InputError(f"a smoothed bundle extracts colour and shape, and not {name}")
        self.layer, self._network = layer, network
        #: Families by values: what a win for each keeps.
        self.keeps = np.stack([pack.table[pack.family_of == i][0] for i in range(len(pack.families))]) | self.unused

    def votes(self, view: View, count: int) -> np.ndarray:
        # Seeded by the system on each call: an attacker who knew the noise could aim at it.
        projected, random = self.layer.project(resized(view.pixels)), np.random.default_rng()
        chunks = (self.layer.draws(projected, min(_CHUNK, count - done), random) for done in range(0, count, _CHUNK))
        winners = np.concatenate([self._network(chunk)[:, 0, 0].argmax(1) for chunk in chunks])
        return np.bincount(winners, minlength=len(self.keeps))

    def kept(self, view: View) -> np.ndarray:
        for draws in _READ_DRAWS:
            votes = self.votes(view, draws)
            second, first = np.sort(np.r_[0, votes])[-2:].tolist()
            # Testing the first two against each other verifies the winner among all (Hung and Fithian, 2019).
            if 2 * binomial_tail(second, first + second, 0.5) <= FAILURE / 4:
                return self.keeps[votes.argmax()]
        return self.unused

    def possible(self, view: View, threat: Threat) -> np.ndarray:
        self.check(threat)
        assert isinstance(threat, Norm)
        open_families = np.ones(len(self.keeps), bool)
        for draws in _PROOF_DRAWS:
            # A try that could not prove this much even with a unanimous vote is not made.
            if open_families.sum() > 1 and self._radius(draws, 0, draws) > self.layer.shift(threat):
                open_families &= self._radii(view, draws) <= self.layer.shift(threat)
        return self.pack.allowed(self.keeps[open_families]).max(0)

    def assured(self, view: View, threat: Threat) -> np.ndarray:
        """None: any reading may abstain."""
        return np.zeros(len(self.pack.labels), bool)

    def proven_size(self, view: View, label: str, norm: type[Norm] = L2) -> float:
        """The largest size of this threat whose certificate holds no label outside this one's family."""
        if label not in self.pack.entries:
            return 0.0
        strangers = self.pack.family_of != self.pack.family_of[self.pack.labels.index(label)]
        rivals = self.pack.allowed(self.keeps)[:, strangers].any(1)
        least = self._radii(view, _PROOF_DRAWS[-1])[rivals].min(initial=np.inf)
        if norm is L0:
            return sum(self.layer.shift(L0(count)) < least for count in range(1, SIDE**2 + 1))
        return float(least / self.layer.shift(norm(1)))

    def refutes(self, view: View, threat: Threat, labels: Iterable[str]) -> bool:
        """Whether fresh votes show, beyond luck, that some family left out of these labels could not be proven out."""
        self.check(threat)
        assert isinstance(threat, Norm)
        draws, failure = _PROOF_DRAWS[-1], FAILURE / (4 * len(self.keeps))
        votes = self.votes(view, draws).tolist()
        top = upper_chance(max(votes), draws, failure)
        for count, allowed in zip(votes, self.pack.allowed(self.keeps), strict=True):
            rival = 1 - upper_chance(draws - count, draws, failure)
            # No proof from these draws could have bounds nearer to 1 and 0 than unanimous votes give.
            floor = upper_chance(0, draws, 0.5)
            best = radius_from(min(top, 1 - floor), max(rival, floor), self.layer.mechanism)
            if not self.pack.named(allowed) <= set(labels) and best <= self.layer.shift(threat):
                return True
        return False

    def check(self, threat: Threat) -> None:
        if not isinstance(threat, Norm):
            raise InputError(f"a smoothed bundle cannot prove {threat}; it proves L2, L1 and L0, as in l2:0.25")

    def _radii(self, view: View, draws: int) -> np.ndarray:
        votes = self.votes(view, draws).tolist()
        return np.array([self._radius(max(votes), count, draws) for count in votes])

    def _radius(self, top: int, rival: int, draws: int) -> float:
        # Every family has two bounds, which all hold together, so it is no matter that the winner is chosen by them.
        return radius(top, rival, draws, FAILURE / 4 / (2 * len(self.keeps)), self.layer.mechanism)


def _cosines() -> np.ndarray:
    """Orthonormal: a tile's ten lowest frequencies of brightness, and three each of two colour differences."""
    waves = np.cos(math.pi / TILE * np.arange(TILE)[:, None] * (np.arange(TILE) + 0.5))
    rows = [
        np.einsum("y,x,c->yxc", waves[down], waves[across], colour).ravel()
        for colour, highest in (((1, 1, 1), 3), ((1, 0, -1), 1), ((1, -2, 1), 1))
        for down in range(highest + 1)
        for across in range(highest + 1 - down)
    ]
    return np.array(rows) / np.linalg.norm(rows, axis=1, keepdims=True)
