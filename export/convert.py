"""From a training run to a bundle: quantise, calibrate on validation signs, and compare with torch."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch

from signproof.pipeline.backends import open_network
from signproof.pipeline.encoding import decode
from signproof.pipeline.errors import BundleError
from signproof.pipeline.providers import UNPROVEN

from . import render
from .bundling import write_bundle
from .corpus import Corpus
from .onnx_file import layers_of, to_onnx
from .quantise import quantise
from .recipes import recipes
from .train import Run
from .validation import Forward, Validation
from .widths import pruned

#: The most guarded accuracy that quantising may cost, in points.
MAX_COST = 0.3
#: The largest mean distance of an int8 network's outputs from torch's, after a sigmoid.
MAX_ERROR = 0.03
_SAMPLES, _CHUNK = 2048, 256


@torch.no_grad()
def export(run: Run, folder: Path) -> dict[str, Any]:
    """Write the run's bundle, and return its model card."""
    run.check_kept()
    networks = {name: run.network(name) for name in recipes(run.design) if name not in run.keep}
    corpus = Corpus(run.pack, run.sources, torch.device("cpu"), validation=True)
    run.mine(corpus)
    torch.manual_seed(run.seed)
    layers, samples, int8, floats, chosen = {}, {}, {}, {}, run.recipes(corpus)
    for name, recipe in chosen.items():
        inputs = recipe.inputs(min(_SAMPLES, 200 * len(run.pack.labels)) if name in networks else 16).round()
        samples[name] = render.levels(inputs[:: len(inputs) // 16 + 1])
        if run.origin and name in run.keep:
            layers[name] = pruned(layers_of(run.origin, name))
            continue
        layers[name] = pruned(quantise(networks[name], inputs, bounded=name == "noise"))
        # ONNX stands for both files here; `write_bundle` then checks that both equal the same integers.
        int8[name], floats[name] = _int8(to_onnx(layers[name])), _float(networks[name])
        error = np.abs(_sigmoid(int8[name](samples[name])) - _sigmoid(floats[name](samples[name]))).mean()
        if not error <= MAX_ERROR:
            raise BundleError(f"the int8 {name} network disagrees with torch, by {error:.3f} on average")

    validation = Validation(corpus, chosen, networks, int8)
    before, after, count = validation.accuracy(floats), validation.accuracy(int8), validation.count
    # On a small set, one sign is worth more than the whole allowance.
    if before - after > max(MAX_COST, 100 / count + 0.01):
        raise BundleError(f"quantising lowers validation accuracy from {before}% to {after}%, by over {MAX_COST}")
    origin = run.origin.manifest if run.origin else {"card": {"trained_on": [], "margins": {}}}
    margins = {name: margin for name, margin in origin["card"]["margins"].items() if name in run.keep}
    for name, margin in validation.margins.items():
        margins[name] = {feature: round(float(m), 2) for (feature, _), m in zip(run.pack.values, margin, strict=True)}
    card = {
        "pack": run.pack.name,
        "trained_on": list(dict.fromkeys(run.pack.credits + origin["card"]["trained_on"])),
        **run.choices,
        # Its folder's name alone, since a bundle is passed on.
        "start": run.start and Path(run.start).name,
        "validation": {
            "crops": count,
            "photographs": len(corpus.exact),
            "accuracy_torch": before,
            "accuracy_int8": after,
        },
        "margins": margins,
    }
    kept = {name: origin[name] for name in run.keep if name in origin}
    if run.origin and run.origin.pack.text == run.pack.text and networks.keys() <= set(UNPROVEN):
        kept["same_proofs"] = run.origin.same_proofs
    write_bundle(folder, run.pack, layers, samples, {"card": card, **kept, **validation.settings()})
    return card


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def _chunked(forward: Forward) -> Forward:
    return lambda x: np.concatenate([forward(x[i : i + _CHUNK]).astype(np.float32) for i in range(0, len(x), _CHUNK)])


def _int8(model: bytes) -> Forward:
    network = open_network(model, "onnx", 1)
    return _chunked(lambda x: decode(network(x)))


def _float(network: torch.nn.Module) -> Forward:
    return _chunked(lambda x: network(torch.from_numpy(x).permute(0, 3, 1, 2).float()).permute(0, 2, 3, 1).numpy())
