"""The validation signs, on which margins and V's temperature are chosen after quantising."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from signproof.pipeline.encoding import standardise
from signproof.pipeline.pack import FAMILY_FEATURES, Pack
from signproof.pipeline.proof.resample import TONE, resized
from signproof.pipeline.proof.smoothing import NoiseLayer
from signproof.pipeline.proof.sticker import FULL_VOTE, with_positions
from signproof.pipeline.reading.classifier import softmax

from . import render
from .chance import Chance
from .corpus import Corpus
from .network import Network
from .recipes import Recipe
from .recipes.noise import NoiseExtractor
from .recipes.sticker import VOTES, Voters

#: The share of validation signs whose true value one feature of one extractor may rule out: as photographed,
#: and degraded.
MISS_RATES = (0.001, 0.006)
#: Within the range of an int8 output.
_MAX_MARGIN = 7.5
#: The rendered pictures that stand in for a label's photographs, at least, and for a whole pack's.
_PER_LABEL, _PER_PACK = 60, 3000
#: Rendered signs cannot show how far real makers stray from a drawing. GTSRB's photographs call for about 5.
_UNSEEN_MARGIN = 4.0
_CHUNK = 256

Forward = Callable[[np.ndarray], np.ndarray]


class Validation:
    """Of the trained networks. One that was kept from another bundle keeps its settings too, and is left out."""

    def __init__(
        self, corpus: Corpus, recipes: dict[str, Recipe], networks: dict[str, Network], int8: dict[str, Forward]
    ) -> None:
        self._pack, self._recipes, self._networks = corpus.pack, recipes, networks
        self._sets, self._labels = _sets(corpus)
        self.count = len(self._labels)
        self._found = [self._outputs(int8, crops) for crops in self._sets]
        true = [self._pack.table[self._labels]] * len(self._sets)
        rendered = len(corpus.exact) < self.count / 2
        # Even a mild rendering is sometimes past reading, and a few such pictures must not set the margins.
        rates = (MISS_RATES[1],) * 2 if rendered else MISS_RATES
        self.margins = {
            name: _margins(self._pack, [found[name] for found in self._found], true, rates)
            for name in ("noise", "sticker")
            if name in networks
        }
        if "sticker" in self.margins and rendered:
            details = ~self._pack.columns(FAMILY_FEATURES)
            self.margins["sticker"] = np.maximum(self.margins["sticker"], _UNSEEN_MARGIN * details)

    def accuracy(self, forward: Mapping[str, Forward]) -> float:
        """Guarded, on the signs as photographed. A smoothed extractor gets one draw."""
        found, pack, signs = self._outputs(forward, self._sets[0]), self._pack, np.arange(self.count)
        allowed = np.ones((self.count, len(pack.labels)), bool)
        for name, margin in self.margins.items():
            allowed &= pack.allowed(found[name] <= margin)
        if "smoothed" in found:
            allowed &= found["smoothed"].argmax(1)[:, None] == pack.family_of
        right = allowed[signs, self._labels]
        if "classifier" in found:
            right &= np.where(allowed, found["classifier"][:, :-1], -np.inf).argmax(1) == self._labels
            right &= found["classifier"].argmax(1) < len(pack.labels)
        return round(100 * float(right.mean()), 2)

    def settings(self) -> dict[str, Any]:
        """Each network's part of the manifest."""
        settings = {name: self._recipes[name].settings() for name in self._found[0]}
        if "classifier" in settings:
            logits = np.concatenate([found["classifier"] for found in self._found])
            settings["classifier"]["temperature"] = _temperature(logits, np.tile(self._labels, len(self._sets)))
        if "noise" in settings and isinstance(recipe := self._recipes["noise"], NoiseExtractor):
            settings["noise"]["limits"] = recipe.limits(self.margins["noise"]).astype(int).tolist()
        if "sticker" in settings:
            limits = FULL_VOTE * (self._quorum() + VOTES * self.margins["sticker"])
            settings["sticker"]["limits"] = np.ceil(limits).astype(int).tolist()
        return settings

    def _quorum(self) -> np.ndarray:
        voters = self._networks["sticker"]
        assert isinstance(voters, Voters)
        return voters.quorum.numpy().astype(np.float64)

    def _outputs(self, forward: Mapping[str, Forward], crops: np.ndarray) -> dict[str, np.ndarray]:
        """V's logits, and each extractor's evidence."""
        found, random = {}, np.random.default_rng(0)
        prepare: dict[str, Forward] = {
            "classifier": lambda crop: standardise(TONE[crop]),
            "noise": lambda crop: TONE[crop],
            "sticker": lambda crop: with_positions(TONE[crop]),
        }
        if "smoothed" in forward:
            layer = NoiseLayer(**self._recipes["smoothed"].settings())
            prepare["smoothed"] = lambda crop: layer.draws(layer.project(crop), 1, random)[0]
        for name in (name for name in prepare if name in forward):
            parts = []
            for start in range(0, len(crops), _CHUNK):
                outputs = torch.from_numpy(
                    forward[name](np.stack([*map(prepare[name], crops[start : start + _CHUNK])]))
                )
                parts.append(
                    outputs.sigmoid().sum((1, 2)) if name == "sticker" else self._recipes[name].decoded(outputs)
                )
            found[name] = torch.cat(parts).numpy()
        return found | ({"sticker": (found["sticker"] - self._quorum()) / VOTES} if "sticker" in found else {})


def _sets(corpus: Corpus) -> tuple[list[np.ndarray], np.ndarray]:
    """Crops as photographed, and as a worse camera and a looser box might show them; and their labels."""
    photographs, count = torch.tensor(list(corpus.exact), dtype=torch.long), len(corpus.pack.labels)
    drawn = Chance(max(_PER_PACK, _PER_LABEL * count), corpus.device).choice(corpus.signs)
    drawn = drawn[~torch.isin(corpus.labels[drawn], corpus.labels[photographs])]
    ids = torch.cat([photographs, drawn])
    clean = [resized(pixels)[None] for pixels in corpus.exact.values()] + _rendered(corpus, drawn, 0.25)
    return [np.concatenate(clean), np.concatenate(_rendered(corpus, ids, 1))], corpus.labels[ids].numpy()


def _rendered(corpus: Corpus, ids: Tensor, worst: float) -> list[np.ndarray]:
    crops = []
    for chunk in ids.split(_CHUNK) if len(ids) else []:
        chance = Chance(len(chunk), corpus.device)
        stickers = chance.happens(0.1 * (worst == 1))
        crops.append(render.levels(render.crops(corpus, chunk, chance.uniform(0, worst), stickers)))
    return crops


def _margins(pack: Pack, evidence: list[np.ndarray], true: list[np.ndarray], rates: Sequence[float]) -> np.ndarray:
    """Per value, its feature's least margin that meets both miss rates, given each set's evidence and truth."""
    chosen = np.zeros(len(pack.values))
    for name in pack.feature_names:
        columns = pack.columns([name])
        for given, mask, rate in zip(evidence, true, rates, strict=True):
            worst = np.where(mask & columns, given, -np.inf).max(1)
            chosen[columns] = np.maximum(chosen[columns], np.quantile(worst, 1 - rate, method="higher"))
    return chosen.clip(max=_MAX_MARGIN)


def _temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The one with the least cross-entropy."""
    candidates = np.geomspace(0.01, 3, 150)
    costs = [-np.log(softmax(logits / t)[np.arange(len(labels)), labels] + 1e-30).mean() for t in candidates]
    return round(float(candidates[np.argmin(costs)]), 3)
