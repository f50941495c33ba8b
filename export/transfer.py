"""Starting a network from a bundle's integers, so that a new pack inherits what real photographs taught."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.bundle import Bundle, shipped_names
from signproof.pipeline.encoding import LEVELS, ZERO
from signproof.pipeline.pack import Pack
from signproof.pipeline.proof.integer import Layer
from signproof.pipeline.proof.sticker import FULL_VOTE

from .network import CENTRE, SCALE, Network
from .onnx_file import layers_of
from .recipes import Recipe
from .recipes.sticker import VOTES, Voters
from .widths import pruned, widened

#: The length that filters settle at under weight decay. Batch norm hides it, but it sets their learning speed.
_FILTER_LENGTH = 1.5


def nearest_bundle(pack: Pack) -> str:
    """Of the shipped bundles, the one with the families of most of the pack's labels; then the one with most labels."""
    bundles = {name: bundle.pack for name in shipped_names() if "noise" in (bundle := Bundle(name)).manifest}
    shared = {name: sum(pack.families[i] in other.families for i in pack.family_of) for name, other in bundles.items()}
    return max(bundles, key=lambda name: (shared[name], len(bundles[name].labels)))


@torch.no_grad()
def inherit(recipe: Recipe, network: Network, bundle: Bundle, name: str) -> None:
    """Start the recipe's network from the bundle's network of this name."""
    theirs, ours = recipe.outputs(bundle.pack), recipe.outputs(recipe.corpus.pack)
    theirs = () if "code" in bundle.manifest.get(name, {}) else theirs
    adopt(network, pruned(layers_of(bundle, name)), recipe.inputs(256).round(), theirs, ours)
    if isinstance(network, Voters):
        limits, margins = bundle.manifest[name]["limits"], bundle.manifest["card"]["margins"][name]
        for output, value in enumerate(bundle.pack.values):
            if value in ours:
                quorum = limits[output] / FULL_VOTE - VOTES * margins[value[0]]
                network.log_quorum[ours.index(value)] = math.log(max(quorum, 1))


@torch.no_grad()
def adopt(
    network: Network, layers: list[Layer], samples: Tensor, theirs: Sequence[Hashable], ours: Sequence[Hashable]
) -> None:
    """Make the network compute what the layers do. Outputs are matched by name; new ones stay as they are.

    So do all layers from the first whose shape differs.
    """
    layers = widened(layers, [conv.channels for conv in network.plan])
    *hidden, last = (_floats(layer, samples.device) for layer in layers)
    convs, norms = network.convolutions, network.batch_norms
    x, unit = (samples - CENTRE) / SCALE, torch.full((samples.shape[1], 1, 1), float(SCALE), device=samples.device)
    for index, ((weight, bias), conv, norm) in enumerate(zip(hidden, convs, norms, strict=False)):
        if weight.shape != conv.weight.shape:
            return
        bias = bias + (CENTRE * weight.sum((1, 2, 3)) if index == 0 else 0)
        # A unit that the bundle lacks keeps its random filter. Nothing reads it until training finds a use for it.
        weight = torch.where(weight.flatten(1).any(1)[:, None, None, None], weight * unit, conv.weight)
        gain = _FILTER_LENGTH / weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        conv.weight.copy_(weight * gain[:, None, None, None])
        x = conv(x)
        variance, mean = torch.var_mean(x, (0, 2, 3))
        deviation = (variance + norm.eps).sqrt()
        # A unit that is always on, or never, would otherwise get a huge offset.
        level = (deviation / gain).maximum((mean / gain + bias).abs() / 6).clamp(min=1e-3)
        state = {"running_mean": mean, "running_var": variance, "weight": deviation / gain / level}
        norm.load_state_dict(state | {"bias": (mean / gain + bias) / level}, strict=False)
        x, unit = F.batch_norm(x, mean, variance, norm.weight, norm.bias, eps=norm.eps).relu(), level[:, None, None]
    weight, bias = last
    for output, name in enumerate(ours):
        if name in theirs:
            convs[-1].weight[output] = weight[theirs.index(name)] * unit / LEVELS
            network.bias[output] = (bias[theirs.index(name)] - ZERO) / LEVELS


def _floats(layer: Layer, device: torch.device) -> tuple[Tensor, Tensor]:
    weights = layer.weights.transpose(0, 3, 1, 2) / layer.divisors[:, None, None, None]
    return torch.tensor(weights, device=device).float(), torch.tensor(
        layer.bias / layer.divisors, device=device
    ).float()
