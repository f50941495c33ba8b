"""From a training run to a bundle: quantise, calibrate on validation signs, and compare with torch."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from signproof.pipeline.backends import open_network
from signproof.pipeline.encoding import LEVELS, ZERO, decode, standardise
from signproof.pipeline.errors import BundleError
from signproof.pipeline.proof.resample import resample
from signproof.pipeline.proof.sticker import FULL_VOTE, with_positions

from . import calibrate, render
from .bundling import write_bundle
from .chance import Chance
from .corpus import Corpus
from .onnx_file import to_onnx
from .quantise import quantise
from .recipes import RECIPES
from .recipes.finder import mine_decoys
from .recipes.sticker import VOTES, Voters
from .train import Run

#: The most guarded accuracy that quantising may cost, in points.
MAX_COST = 0.3
#: The largest mean distance of an int8 network's outputs from torch's, after a sigmoid.
MAX_ERROR = 0.03
_SAMPLES, _CHUNK = 2048, 256
#: The rendered pictures that stand in for a label's validation photographs, at least, and for a whole pack's.
_PER_LABEL, _PER_PACK = 40, 3000

Forward = Callable[[np.ndarray], np.ndarray]


@torch.no_grad()
def export(run: Run, folder: Path) -> dict[str, Any]:
    """Write the run's bundle, and return its model card."""
    networks = {name: run.network(name) for name in RECIPES}
    corpus = Corpus(run.pack, run.sources, torch.device("cpu"), validation=True)
    torch.manual_seed(run.seed)
    corpus.decoys = mine_decoys(networks["finder"], corpus)
    inputs = {
        name: recipe(corpus).inputs(min(_SAMPLES, 64 * len(run.pack.labels))).round()
        for name, recipe in RECIPES.items()
    }
    layers = {name: quantise(networks[name], inputs[name], bounded=name == "noise") for name in RECIPES}
    samples = {name: render.levels(inputs[name][:: len(inputs[name]) // 16 + 1]) for name in RECIPES}
    # ONNX stands for both files here; `write_bundle` then checks that both equal the same integers.
    int8 = {name: _int8(to_onnx(layers[name])) for name in RECIPES}
    floats = {name: _float(networks[name]) for name in RECIPES}
    for name in RECIPES:
        error = np.abs(_sigmoid(int8[name](samples[name])) - _sigmoid(floats[name](samples[name]))).mean()
        if not error <= MAX_ERROR:
            raise BundleError(f"the int8 {name} network disagrees with torch, by {error:.3f} on average")

    voters = networks["sticker"]
    assert isinstance(voters, Voters)
    quorum = voters.quorum.numpy().astype(np.float64)
    sets = _validation_sets(corpus)
    crops, labels = sets[0]
    outputs = [_outputs(int8, given, quorum) for given, _ in sets]
    true = [run.pack.table[given] for _, given in sets]
    margins = {name: calibrate.margins(run.pack, [o[name] for o in outputs], true) for name in ("noise", "sticker")}
    logits = np.concatenate([o["classifier"] for o in outputs])

    def accuracy(found: dict[str, np.ndarray]) -> float:
        allowed = run.pack.allowed((found["noise"] <= margins["noise"]) & (found["sticker"] <= margins["sticker"]))
        best = np.where(allowed, found["classifier"][:, :-1], -np.inf).argmax(1)
        known = found["classifier"].argmax(1) < len(run.pack.labels)
        return round(100 * float(np.mean((best == labels) & allowed.any(1) & known)), 2)

    before, after = accuracy(_outputs(floats, crops, quorum)), accuracy(outputs[0])
    # On a small set, one sign is worth more than the whole allowance.
    if before - after > max(MAX_COST, 100 / len(labels) + 0.01):
        raise BundleError(f"quantising lowers validation accuracy from {before}% to {after}%, by over {MAX_COST}")
    card = {
        "pack": run.pack.name,
        "trained_on": run.pack.credits,
        **run.choices,
        "validation": {
            "crops": len(labels),
            "photographs": len(corpus.exact),
            "accuracy_torch": before,
            "accuracy_int8": after,
        },
        "margins": {
            name: {feature: round(float(m), 2) for (feature, _), m in zip(run.pack.values, margin, strict=True)}
            for name, margin in margins.items()
        },
    }
    settings = {
        "card": card,
        "classifier": {"temperature": calibrate.temperature(logits, np.concatenate([y for _, y in sets]))},
        "noise": {"limits": (ZERO + LEVELS * margins["noise"]).astype(int).tolist()},
        "sticker": {"limits": np.ceil(FULL_VOTE * (quorum + VOTES * margins["sticker"])).astype(int).tolist()},
    }
    write_bundle(folder, run.pack, layers, samples, settings)
    return card


def _validation_sets(corpus: Corpus) -> list[tuple[np.ndarray, np.ndarray]]:
    """Crops and labels: the signs as photographed, and as a worse camera and a looser box might show them."""
    photographs, count = torch.tensor(list(corpus.exact), dtype=torch.long), len(corpus.pack.labels)
    drawn = Chance(max(_PER_PACK, _PER_LABEL * count), corpus.device).choice(corpus.signs)
    drawn = drawn[~torch.isin(corpus.labels[drawn], corpus.labels[photographs])]
    ids = torch.cat([photographs, drawn])
    clean = [resample(pixels)[None] for pixels in corpus.exact.values()] + _rendered(corpus, drawn, 0.25)
    return [(np.concatenate(crops), corpus.labels[ids].numpy()) for crops in (clean, _rendered(corpus, ids, 1))]


def _rendered(corpus: Corpus, ids: Tensor, worst: float) -> list[np.ndarray]:
    crops = []
    for chunk in ids.split(_CHUNK) if len(ids) else []:
        chance = Chance(len(chunk), corpus.device)
        x = render.crops(corpus, chunk, chance.uniform(0, worst), chance.happens(0.1 * (worst == 1)))
        crops.append(render.levels(render.toned(corpus, x)))
    return crops


def _outputs(forward: dict[str, Forward], crops: np.ndarray, quorum: np.ndarray) -> dict[str, np.ndarray]:
    """V's logits, and each extractor's evidence."""
    votes = _sigmoid(forward["sticker"](np.stack([with_positions(crop) for crop in crops])))
    return {
        "classifier": forward["classifier"](np.stack([standardise(crop) for crop in crops]))[:, 0, 0],
        "noise": forward["noise"](crops)[:, 0, 0],
        "sticker": (votes.sum((1, 2)) - quorum) / VOTES,
    }


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def _chunked(forward: Forward) -> Forward:
    return lambda x: np.concatenate([forward(x[i : i + _CHUNK]).astype(np.float32) for i in range(0, len(x), _CHUNK)])


def _int8(model: bytes) -> Forward:
    network = open_network(model, "onnx", 1)
    return _chunked(lambda x: decode(network(x)))


def _float(network: torch.nn.Module) -> Forward:
    return _chunked(lambda x: network(torch.from_numpy(x).permute(0, 3, 1, 2).float()).permute(0, 2, 3, 1).numpy())
