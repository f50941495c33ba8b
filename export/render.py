"""Training pictures: sprites placed on road backgrounds."""

from __future__ import annotations

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.encoding import FLAT, SPREAD, ZERO
from signproof.pipeline.proof.resample import SIDE, TONE_OFFSET

from .camera import blur, photograph, vandalise
from .chance import Chance
from .corpus import SIGN, SPRITE, Corpus


def draw(count: int, *shares: tuple[Tensor, float]) -> Tensor:
    """Sprites from each pool with its probability, and from the first pool otherwise."""
    chance = Chance(count, shares[0][0].device)
    chosen, lot, floor = chance.choice(shares[0][0]), chance.uniform().flatten(), 0.0
    for pool, share in shares:
        chosen = torch.where(lot >= floor, chance.choice(pool), chosen)
        floor += share
    return chosen


def place(
    corpus: Corpus,
    ids: Tensor,
    centre: Tensor,
    half: Tensor,
    side: int,
    *,
    tilt: Tensor | float,
    cut_out: Tensor | float,
    odd: float = 0,
) -> Tensor:
    """BGRA pictures with each sign's box at `centre`, `half` to each side, where the picture spans -1 to 1.

    A share `cut_out` of the photographs is cut along the sign's outline. In a share `odd` of the signs, the symbol
    sits far from its usual place.
    """
    chance = Chance(len(ids), ids.device)
    drawn = (ids >= corpus.first_drawing).view(-1, 1, 1, 1)
    sprites = corpus.sprites[ids].float()
    colour, outline = sprites[:, :3], sprites[:, 3:] / 255
    widened = (outline + outline.roll(1, 2) + outline.roll(-1, 2) + outline.roll(1, 3) + outline.roll(-1, 3)).clamp(
        max=1
    )
    outline = torch.where(chance.happens(0.5) | ~drawn, widened, outline)
    # The other photographs keep their own surroundings, which fade out towards the sprite's edge.
    across, down = chance.grid(SPRITE)
    surround = ((1 - across.abs().maximum(down.abs())) * 5).clamp(0, 1)
    outline = torch.where(drawn | chance.happens(cut_out), outline, surround)

    shrink = SIGN / (half.abs().mean(1, keepdim=True) * side)
    softness = torch.hypot(0.4 * (shrink - 1.3).clamp(min=0), drawn * chance.log_uniform(0.35, 1.7))
    sprites = blur(torch.cat([colour * outline, outline], 1), softness, softness)

    across, down = chance.grid(side)
    x, y = (across - centre[:, :1]) / half[:, :1], (down - centre[:, 1:]) / half[:, 1:]
    lean = tilt + 0.8 * drawn
    turn, shear = chance.normal(0.045) * lean, chance.normal(0.045) * lean
    depth = (1 + chance.normal(0.025) * lean * x + chance.normal(0.015) * lean * y).clamp(min=0.5)
    grid = torch.cat([x + turn * y, y + (shear - turn) * x], 1) / depth
    # Makers differ in the size and place of the symbol within the rim.
    inner = (-(grid.square().sum(1, keepdim=True) / 0.5).square()).exp() * lean.clamp(max=1.1)
    shift = chance.normal(0.035, 2) + chance.happens(odd) * F.pad(chance.uniform(-0.22, 0.22), (0, 0, 0, 0, 1, 0))
    grid = grid + inner * (grid * (chance.normal(0.08) + chance.normal(0.05, 2)) + shift)
    signs = F.grid_sample(sprites, grid.permute(0, 2, 3, 1) * (SIGN / SPRITE), align_corners=False)
    return torch.where(drawn, _weathered(signs), signs)


def _weathered(signs: Tensor) -> Tensor:
    """Real paint is duller than a drawing's and never black. It fades, gathers dirt, and bleeds in the light."""
    chance, outline = Chance(len(signs), signs.device), signs[:, 3:]
    paint = (signs[:, :3] + 0.2) / (255 * outline + 0.4)
    paint = torch.lerp(paint.mean(1, keepdim=True), paint, chance.uniform(0.3, 1.0))
    # Small print is crisper on a near sign than in a small drawing, and a power thickens or thins its strokes.
    soft = blur(paint, *[torch.ones(1, 1, device=signs.device)] * 2)
    paint = (paint + (paint - soft) * (outline > 0.99) * chance.happens(0.5) * chance.uniform(0, 2)).clamp(max=1.1)
    paint = ((paint.clamp(min=0) + 1e-4).log() * chance.log_uniform(0.6, 2.8)).exp()
    paint = paint + (1 - paint) * (0.02 + 0.45 * chance.uniform() ** 2.5)
    dirt = 1 - chance.happens(0.35) * chance.uniform(0, 0.5) * (2 * chance.blotches(7, signs.shape[-1])).sigmoid()
    light = 255 * chance.log_uniform(0.21, 1.4) * chance.normal(0.05, 3).exp()
    return torch.cat([paint * light * (dirt * outline), outline], 1)


def backgrounds(corpus: Corpus, count: int, side: int = SIDE) -> Tensor:
    chance = Chance(count, corpus.device)
    scene = torch.randint(len(corpus.scenes.sizes), (count,), device=corpus.device)
    centre = chance.uniform(0.02, 0.98, 2).flatten(1) * corpus.scenes.sizes[scene]
    return corpus.scenes.windows(scene, centre, chance.log_uniform(20, 140).flatten(1).expand(-1, 2), side)


def decoys(corpus: Corpus, count: int, context: float) -> Tensor:
    """Things that look like signs and are not, from the road scenes."""
    chance = Chance(count, corpus.device)
    chosen = chance.choice(corpus.decoys)
    side = chosen[:, 3:] * chance.normal(0.12).exp().flatten(1)
    centre = chosen[:, 1:3] + side * chance.normal(0.08, 2).flatten(1)
    extent = context * side * torch.where(chance.happens(0.3), -1, 1).flatten(1)
    extent = torch.cat([torch.where(chance.happens(0.5).flatten(1), extent, -extent), extent], 1)
    x = corpus.scenes.windows(chosen[:, 0].long(), centre, extent * chance.normal(0.1, 2).exp().flatten(1), SIDE)
    # A few hundred scenes hold few tail lights and adverts; turning and recolouring them makes more.
    x = torch.where(chance.happens(0.3), x.mT, x)
    x = torch.where(chance.happens(0.25), x.flip(1), x)
    x = torch.where(chance.happens(0.15), x.roll(1, 1), x)
    return torch.lerp(x.mean(1, keepdim=True), x, chance.log_uniform(0.8, 1.8)).clamp(0, 255)


def over_background(corpus: Corpus, signs: Tensor) -> Tensor:
    """Fill in around placed signs, with backgrounds about as bright as each sign."""
    chance = Chance(len(signs), signs.device)
    behind = backgrounds(corpus, len(signs))
    gain = brightness(signs) / (behind.mean((1, 2, 3), keepdim=True) + 4) * chance.normal(0.55).exp()
    return signs[:, :3] + (1 - signs[:, 3:]) * (behind * gain.clamp(max=4)).clamp(max=255)


def brightness(signs: Tensor) -> Tensor:
    return signs[:, :3].mean((1, 2, 3), keepdim=True) / (signs[:, 3:].mean((1, 2, 3), keepdim=True) + 1e-4)


def crops(corpus: Corpus, ids: Tensor, severity: Tensor, stickers: Tensor, odd: float = 0) -> Tensor:
    """Signs as a detector or a person might box them, seen through other cameras."""
    chance = Chance(len(ids), ids.device)
    jitter = 0.025 + 0.06 * severity
    loose = 1 + chance.happens(0.2 * severity) * chance.uniform(0.05, 0.6)
    half = ((chance.normal(0.8, 2) + chance.normal(0.7)) * jitter).exp() / loose
    half = half * torch.where((ids >= corpus.first_drawing).view(-1, 1, 1, 1), chance.uniform(0.86, 1.02), 1.0)
    backlit = chance.happens(0.12 * severity)
    signs = place(
        corpus, ids, chance.normal(1, 2) * jitter, half, SIDE, tilt=0.4 + severity, cut_out=0.25 + backlit, odd=odd
    )
    # Against the sky a sign is a dark silhouette, with its face just showing through the flare.
    face = torch.lerp(signs[:, :3] / (brightness(signs) + 1), signs[:, 3:], chance.uniform(0.1, 0.7))
    silhouette = (
        face * chance.log_uniform(22, 70) + (1 - signs[:, 3:]) * chance.uniform(90, 255) * chance.normal(0.1, 3).exp()
    )
    x = torch.where(backlit, silhouette, over_background(corpus, signs))
    # A branch or a pole covers part of the sign.
    across, down = chance.grid(SIDE)
    edge = chance.normal(1) * across + chance.normal(1) * down
    cover = 8 * (edge / edge.amax((2, 3), keepdim=True) + 0.2 * chance.blotches(9, SIDE) - chance.uniform(0.55, 1))
    x = torch.lerp(x, x.roll(1, 0).mean((2, 3), keepdim=True) / 2, cover.sigmoid() * chance.happens(0.08 * severity))
    return photograph(vandalise(x, stickers), severity)


def levels(x: Tensor) -> np.ndarray:
    """As the pipeline has pictures: uint8, channels last."""
    return x.permute(0, 2, 3, 1).to(torch.uint8).contiguous().cpu().numpy()


def toned(corpus: Corpus, x: Tensor) -> Tensor:
    return corpus.tone[x.clamp(0, 255).long()]


def smoothly_toned(x: Tensor) -> Tensor:
    """The tone curve without its rounding, so that it has a gradient."""
    return (x / TONE_OFFSET).log1p() * (255 / math.log1p(255 / TONE_OFFSET))


def standardised(x: Tensor) -> Tensor:
    """`pipeline.encoding.standardise`, for a batch of tensors."""
    deviation, mean = torch.std_mean(x, (1, 2, 3), correction=0, keepdim=True)
    return (ZERO + (x - mean) * (SPREAD / (deviation + FLAT))).clamp(0, 255)
