"""The training data as tensors on one device: signs as sprites, and road scenes to cut windows from."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from signproof.pipeline.errors import DataError
from signproof.pipeline.pack import Pack
from signproof.pipeline.pictures import Box, cut, read_picture
from signproof.pipeline.proof.resample import TONE, resample

from .datasets import Example, read_crops, read_scenes, split_by_sign
from .drawings import Drawing, has_red_rim, known_drawings, unknown_drawings

#: A sprite's side, and that of the sign's box at its centre.
SPRITE, SIGN = 64, 44
_POOL = 200_000


@dataclass(frozen=True)
class Sources:
    crops: Path
    scenes: Path
    drawings: Path


class Scenes:
    """Road scenes of any sizes in one flat buffer, so that a batch of windows is one gather."""

    def __init__(self, pictures: list[np.ndarray], signs: list[list[Example]], device: torch.device) -> None:
        sizes = torch.tensor([picture.shape[1::-1] for picture in pictures])
        starts = sizes.prod(1).cumsum(0) - sizes.prod(1)
        self._pixels = torch.empty(int(sizes.prod(1).sum()), dtype=torch.int32, device=device)
        boxes = torch.zeros(len(pictures), max(1, *map(len, signs)), 4)
        for index, picture in enumerate(pictures):
            packed = torch.from_numpy(cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).view(np.int32).ravel())
            self._pixels[starts[index] : starts[index] + len(packed)] = packed
            for slot, sign in enumerate(signs[index]):
                boxes[index, slot] = torch.tensor(sign.box_in(picture))
        self._starts = starts.to(device)
        #: Width and height, and boxes padded with empty ones.
        self.sizes, self.boxes = sizes.to(device), boxes.to(device)
        present = boxes[..., 2] > 0
        #: Every boxed sign: its scene, then its box.
        self.signs = torch.cat([present.nonzero()[:, :1], boxes[present]], 1).to(device)

    def windows(self, scene: Tensor, centre: Tensor, extent: Tensor, side: int | tuple[int, int]) -> Tensor:
        """Bilinear samples, with edges repeated. A negative width mirrors the window."""
        size = self.sizes[scene]
        axes = []
        for axis, count in enumerate((side, side) if isinstance(side, int) else side):
            steps = (torch.arange(count, device=scene.device) + 0.5) / count - 0.5
            last = size[:, axis, None] - 1
            at = (centre[:, axis, None] + extent[:, axis, None] * steps - 0.5).clamp(min=0).minimum(last)
            axes.append((at.long(), (at.long() + 1).minimum(last), at.frac()))
        (left, right, across), (upper, lower, down) = axes

        shifts = 8 * torch.arange(3, dtype=torch.int32, device=scene.device)[:, None, None]

        def row(y: Tensor) -> Tensor:
            start = (self._starts[scene, None] + y * size[:, :1])[:, None, :, None]
            a, b = (self._pixels[start + x[:, None, None]] >> shifts & 255 for x in (left, right))
            return torch.lerp(a.float(), b.float(), across[:, None, None])

        return torch.lerp(row(upper), row(lower), down[:, None, :, None])


class Corpus:
    """Pools list sprites, repeated in proportion to how often each should be drawn."""

    def __init__(self, pack: Pack, sources: Sources, device: torch.device, *, validation: bool = False) -> None:
        self.pack, self.device = pack, device
        training, held = split_by_sign(read_crops(sources.crops, pack))
        if not held:
            raise DataError(f"{sources.crops}: no label has two physical signs, so none can be held out")
        examples = held if validation else training
        scenes = list(read_scenes(sources.scenes, pack).items())
        # Neighbouring scenes can show one sign, so the held-out tenth is a single run.
        edge = len(scenes) - len(scenes) // 10
        scenes = (scenes[edge:] or scenes) if validation else scenes[:edge]
        known = known_drawings(sources.drawings, pack)
        unknown = unknown_drawings(sources.drawings, pack, "validation" if validation else "train")
        taught = {example.label for example in training} | {drawing.label for drawing in known}
        for index in sorted(set(range(len(pack.labels))) - taught):
            raise DataError(f"label {pack.labels[index]} has neither photographs nor drawings")
        if not known or not unknown:
            raise DataError(f"pack {pack.name} needs drawings of its labels, and 30 or more of unknown signs")

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            views = list(pool.map(read_picture, (path for path, _ in scenes)))
        self.scenes = Scenes(views, [signs for _, signs in scenes], device)
        photographs = [(read_picture(example.path), example) for example in examples]
        photographs += [(view, sign) for view, (_, signs) in zip(views, scenes, strict=True) for sign in signs]
        self._stack(photographs, known, unknown)
        self.tone = torch.from_numpy(TONE).float().to(device)
        #: The photographs exactly as the pipeline would crop them; only validation needs them.
        self.exact = [cut(picture, example.box).copy() for picture, example in photographs] if validation else []
        #: Windows that the finder mistakes for signs: scene, centre and side. Filled in once it is trained.
        self.decoys = torch.empty(0, 4)

    def exact_crops(self) -> tuple[np.ndarray, np.ndarray]:
        return np.stack([resample(pixels) for pixels in self.exact]), self.labels[: len(self.exact)].cpu().numpy()

    def _stack(
        self, photographs: list[tuple[np.ndarray, Example]], known: list[Drawing], unknown: list[Drawing]
    ) -> None:
        drawings, first = known + unknown, len(photographs)
        sprites = np.empty((first + len(drawings), SPRITE, SPRITE, 4), np.uint8)
        sprites[first:] = [_drawn_sprite(drawing.pixels) for drawing in drawings]
        boxes = [example.box_in(picture) for picture, example in photographs]
        outlines = {d.label: sprites[first + i, ..., 3] for i, d in reversed(list(enumerate(known)))}
        for index, (picture, example) in enumerate(photographs):
            sprites[index, ..., :3] = _photographed_sprite(picture, boxes[index])
            sprites[index, ..., 3] = outlines.get(example.label, 255)
        labels = np.array([example.label for _, example in photographs] + [d.label for d in drawings])
        aspects = [(x1 - x0) / (y1 - y0) for x0, y0, x1, y1 in boxes]
        aspects += [drawing.pixels.shape[1] / len(drawing.pixels) for drawing in drawings]
        self.sprites = torch.from_numpy(sprites).to(self.device).permute(0, 3, 1, 2)
        self.labels = torch.from_numpy(labels).to(self.device)
        self.aspects = torch.tensor(aspects, device=self.device)
        self.first_drawing = first

        self.photographs = self._pool(0, np.bincount(labels[:first])[labels[:first]] ** -0.5)
        weights, drawn = np.array([d.weight for d in known]), labels[first : first + len(known)]
        # A label without photographs depends on its drawings alone.
        need = np.where(np.isin(drawn, labels[:first]), 1, 4)
        self.known = self._pool(first, need * weights / np.bincount(drawn, weights)[drawn])
        start = first + len(known)
        weights = np.array([drawing.weight for drawing in unknown])
        square = np.array([drawing.pixels[..., 3].mean() > 235 for drawing in unknown])
        rimmed = np.array([has_red_rim(drawing.pixels) for drawing in unknown])
        # Round and triangular strangers are the ones that pass for labels.
        self.unknown = self._pool(start, weights * np.where(square, 1, 3))
        #: Strangers that the finder, and that the refiner, can tell from labels. V sorts out the rest.
        self.rectangular = self._pool(start, weights * (square + 1e-6))
        self.rimless = self._pool(start, weights * (~rimmed + 1e-6))

    def _pool(self, start: int, shares: np.ndarray) -> Tensor:
        counts = np.rint(shares / shares.sum() * _POOL).astype(int)
        return torch.from_numpy(start + np.repeat(np.arange(len(shares)), counts)).to(self.device)


def _photographed_sprite(picture: np.ndarray, box: Box) -> np.ndarray:
    x0, y0, x1, y1 = box
    # Warping does not average, so a large sign is warped large and then reduced.
    zoom = max(1, round(max(x1 - x0, y1 - y0) / SIGN))
    side, across, down = SPRITE * zoom, (x1 - x0) / SIGN / zoom, (y1 - y0) / SIGN / zoom
    left, top = (x0 + x1 - 1 - across * (side - 1)) / 2, (y0 + y1 - 1 - down * (side - 1)) / 2
    matrix, flags = np.array([[across, 0, left], [0, down, top]]), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    sprite = cv2.warpAffine(picture, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(sprite, (SPRITE, SPRITE), interpolation=cv2.INTER_AREA)


def _drawn_sprite(pixels: np.ndarray) -> np.ndarray:
    margin = (SPRITE - SIGN) // 2
    sign = cv2.resize(pixels, (SIGN, SIGN), interpolation=cv2.INTER_AREA)
    sprite = np.pad(sign, ((margin, margin), (margin, margin), (0, 0)))
    # White beyond the outline, so that widening it gives the pale border that real signs have.
    sprite[..., :3] = cv2.add(np.ascontiguousarray(sprite[..., :3]), 255 - sprite[..., 3:].repeat(3, 2))
    return sprite
