"""The detector's first stage: proposes squares that may hold a sign, over a reduced frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from signproof.pipeline.detection.finder import anchors_of, squares_at, whole_cells
from signproof.pipeline.encoding import CELL, FINDER_GAIN, LARGEST, SMALLEST
from signproof.pipeline.frames.pictures import overlaps
from signproof.pipeline.pack import Pack

from .. import render
from ..camera import photograph
from ..chance import Chance
from ..corpus import Corpus
from ..network import Conv, Network
from .base import Design, Recipe

_TILE = 64
_PATCH = 2 * _TILE
_DECOYS_PER_VIEW = 30
_TROUBLE = 16384


class Cells(Network):
    """Each cell gives a score, the sign's centre from the cell's in cells, and log2 of its side over two cells."""

    #: The scene, x and y of places that recently misled it, to be shown again. Saved with each checkpoint.
    trouble: Tensor

    def __init__(self, plan: list[Conv]) -> None:
        super().__init__(3, plan)
        self.bias.data[0] = -4
        self.register_buffer("trouble", torch.zeros(_TROUBLE, 3))


class Patches(NamedTuple):
    pixels: Tensor
    #: Of every sign, in the patch's pixels. The size is 0 for none.
    centres: Tensor
    sizes: Tensor
    #: Where each patch was cut from: its scene, centre and extent.
    origins: Tensor


class Finder(Recipe):
    steps, cpu_steps = 36_000, 20_000
    batch = 128
    rate = 8e-3
    decay = 0.02

    @classmethod
    def network(cls, pack: Pack, design: Design) -> Network:
        return Cells([Conv(32, 4, 4), Conv(48, 3, 2, 1), Conv(32, 3, 1, 1), Conv(32, 3, 1, 1), Conv(64, 1), Conv(4, 1)])

    def examples(self, count: int, network: Network | None = None) -> Patches:
        """Patches of scenes, cut near a sign, near trouble or anywhere, with more signs pasted in."""
        scenes, chance = self.corpus.scenes, Chance(count, self.corpus.device)
        span = _PATCH / torch.where(chance.happens(0.1), chance.log_uniform(0.12, 0.35), chance.log_uniform(0.35, 0.7))
        trouble = network.trouble if isinstance(network, Cells) else torch.zeros(1, 3, device=span.device)
        span, troubling = span.flatten(1), chance.choice(trouble)
        scene = torch.randint(len(scenes.sizes), (count,), device=span.device)
        aim = torch.cat([scene[:, None], chance.uniform(0.05, 0.95, 2).flatten(1) * scenes.sizes[scene]], 1)
        aim = torch.where(chance.happens(0.5).flatten(1) & (troubling[:, 1:2] > 0), troubling, aim)
        if len(scenes.signs):
            sign = chance.choice(scenes.signs)
            at_sign = torch.cat([sign[:, :1], (sign[:, 1:3] + sign[:, 3:]) / 2], 1)
            aim = torch.where(chance.happens(0.3).flatten(1), at_sign, aim)
        scene, centre = aim[:, 0].long(), aim[:, 1:] + span * chance.uniform(-0.45, 0.45, 2).flatten(1)
        extent = torch.cat([torch.where(chance.happens(0.5).flatten(1), span, -span), span], 1)
        x = scenes.windows(scene, centre, extent, _PATCH)
        boxes = scenes.boxes[scene]
        centres = ((boxes[..., :2] + boxes[..., 2:]) / 2 - centre[:, None]) / extent[:, None] * _PATCH + _TILE
        sizes = (boxes[..., 2:] - boxes[..., :2]) / span[:, None] * _PATCH
        x, centres, sizes = self._paste(x, centres, sizes)
        x = photograph(x, chance.uniform(0, 0.6), blurring=0.5)
        return Patches(render.toned(self.corpus, x), centres, sizes, torch.cat([aim[:, :1], centre, extent], 1))

    def _paste(self, x: Tensor, centres: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Up to two signs in each quarter of each patch, one below the other as on a pole."""
        corpus, count = self.corpus, len(x)
        chance = Chance(4 * count, x.device)
        tiles = x.view(count, 3, 2, _TILE, 2, _TILE).permute(0, 2, 4, 1, 3, 5).reshape(-1, 3, _TILE, _TILE)
        quarter = torch.arange(4, device=x.device)
        corners = torch.stack([quarter % 2, quarter // 2], 1) * _TILE
        real_centres, real_sizes = centres[:, None], sizes[:, None]
        side = chance.log_uniform(SMALLEST + 1, LARGEST) / _TILE
        at = chance.uniform(-1, 1, 2) * (1 - 1.15 * side)
        for probability in (0.5, 0.4):
            ids = render.draw(chance.count, (corpus.signs, 0.85), (corpus.unlike, 0.15))
            aspect = corpus.aspects[ids].view(-1, 1, 1, 1) * chance.log_uniform(0.75, 1.1)
            half = side * torch.cat([aspect.clamp(max=1), (1 / aspect).clamp(max=1)], 1)
            centre, size = (at.view(count, 4, 2) + 1) * _TILE / 2 + corners, half.view(count, 4, 2) * _TILE
            covers = ((centre[:, :, None] - real_centres).abs() < 0.7 * (size[:, :, None] + real_sizes)).all(3)
            shown = chance.happens(probability) & (at[:, 1:] + side < 1) & ~covers.any(2).view(-1, 1, 1, 1)
            signs = render.place(corpus, ids, at, half, _TILE, tilt=0.8, cut_out=0.9)
            gain = (tiles.mean((1, 2, 3), keepdim=True) / (render.brightness(signs) + 4)).clamp(0.6, 4)
            signs = signs * shown
            tiles = signs[:, :3] * gain ** chance.uniform(0.2, 1) + (1 - signs[:, 3:]) * tiles
            counted = shown.view(count, 4, 1) & (corpus.labels[ids] < len(corpus.pack.labels)).view(count, 4, 1)
            centres, sizes = torch.cat([centres, centre], 1), torch.cat([sizes, size * counted], 1)
            at = at + F.pad(side * chance.uniform(1.9, 2.3), (0, 0, 0, 0, 1, 0))
        x = tiles.view(count, 2, 2, 3, _TILE, _TILE).permute(0, 3, 1, 4, 2, 5).reshape(x.shape)
        return x.clamp(max=255), centres, sizes

    def inputs(self, count: int) -> Tensor:
        return self.examples(max(1, count // 8)).pixels

    def loss(self, network: Network, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        assert isinstance(network, Cells)
        x, centres, sizes, origins = batch
        with self.precision():
            outputs = network(x).flatten(2).mT
        steps = (torch.arange(_PATCH // CELL, device=x.device) + 0.5) * CELL
        cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)
        sides = sizes.amax(2)
        offsets = centres[:, None] - cells[:, None]
        distance, nearest = (offsets.abs().amax(3) + 1e4 * (sides == 0)[:, None]).min(2)
        side = sides.gather(1, nearest).clamp(min=1)
        offset = offsets.gather(2, nearest[..., None, None].expand(-1, -1, 1, 2))[:, :, 0]
        sized = (side >= SMALLEST) & (side <= LARGEST)
        positive = sized & (distance <= (side / 5).clamp(min=0.55 * CELL))
        # Cells beside a sign may fire or not, but must point at it if they do.
        beside = distance <= (side * 0.4).clamp(min=CELL)
        logits = outputs[..., 0]
        # Both are flattened: some pasted signs cannot be seen, and some real ones have no box.
        missed = 2 * (F.softplus(-logits) / 2).log1p() * positive * (3 * CELL / side).clamp(max=1)
        mistaken = F.softplus(logits).log1p() * logits.sigmoid() * (~beside | (side > 1.6 * LARGEST))
        worst, cell = mistaken.detach().max(1)
        places = origins[:, 1:3] + (cells[cell] / _PATCH - 0.5) * origins[:, 3:]
        places = torch.cat([origins[:, :1], places], 1)[worst.topk(max(1, len(x) // 4)).indices]
        network.trouble.copy_(torch.cat([places, network.trouble[: -len(places)]]))
        target = torch.cat([offset / CELL, (side / (2 * CELL)).log2()[..., None]], 2)
        error = (outputs[..., 1:] / FINDER_GAIN - target).abs().sum(2) * (sized & beside) * (0.2 + positive)
        return (1.5 * missed.sum() + 2 * mistaken.sum() + 0.5 * error.sum()) / positive.sum().clamp(min=1)


@torch.no_grad()
def mine_decoys(finder: Network, corpus: Corpus) -> Tensor:
    """The finder's best proposals in each scene that are no boxed sign, the likelier ones repeated."""
    scenes, found = corpus.scenes, []
    for scene, ((across, down), boxes) in enumerate(
        zip(scenes.sizes.tolist(), scenes.boxes.cpu().numpy(), strict=True)
    ):
        index, boxes = torch.full((1,), scene, device=corpus.device), boxes[boxes[:, 2] > 0]
        size = scenes.sizes[index].float()
        for scale, swapped in ((0.7, False), (0.5, True), (0.4, False), (0.15, False)):
            reduced = whole_cells(across * scale), whole_cells(down * scale)
            view = scenes.windows(index, size / 2, size, reduced)
            outputs = finder.eval()(render.toned(corpus, view.flip(1) if swapped else view))[0].cpu()
            peaks = torch.where(outputs[0] == F.max_pool2d(outputs[:1], 3, 1, 1)[0], outputs[0], -99).flatten()
            scores, cells = peaks.topk(min(len(peaks), round(_DECOYS_PER_VIEW * scale * 2)))
            offsets = outputs.flatten(1)[1:, cells].T.numpy()
            squares = squares_at(anchors_of(reduced, (across, down))[cells.numpy()], offsets)
            corners = np.hstack([squares[:, :2] - squares[:, 2:] / 2, squares[:, :2] + squares[:, 2:] / 2])
            # Signs under 16 pixels have no box in GTSDB, so they are not known to be decoys.
            clear = (overlaps(corners, boxes).max(1, initial=0) < 0.1) & (squares[:, 2] >= 16)
            repeats = np.rint(1 + 12 * scores.sigmoid().sqrt().cpu().numpy()).astype(int) * clear
            found.append(np.insert(squares, 0, scene, 1).repeat(repeats, 0))
    return torch.from_numpy(np.concatenate(found)).float().to(corpus.device)
