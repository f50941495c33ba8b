"""The training data as tensors on one device: signs as sprites, and road scenes to cut windows from."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from signproof.pipeline.errors import DataError
from signproof.pipeline.frames.pictures import Box, cut, read_picture
from signproof.pipeline.pack import Pack
from signproof.pipeline.proof.resample import TONE

from .datasets import UNNAMED, Example, read_crops, split_by_sign
from .drawings import Drawing, Drawings
from .invented import invented_sign
from .scenes import Scenes, load_scenes

#: A sprite's side, and that of the sign's box at its centre.
SPRITE, SIGN = 64, 44
_POOL = 200_000
#: Made-up strangers fill the pack's own up to this many.
_STRANGERS, _LEAST_INVENTED = 600, 150
#: A stranger whose outline and colours are this far from every label's can be told apart by the detector.
_UNLIKE = 26


@dataclass(frozen=True)
class Sources:
    drawings: Path
    crops: Path | None = None
    scenes: Path | None = None
    backgrounds: Path | None = None


class Corpus:
    """Pools list sprites, repeated in proportion to how often each should be drawn."""

    def __init__(self, pack: Pack, sources: Sources, device: torch.device, *, validation: bool = False) -> None:
        self.pack, self.device = pack, device
        drawings = Drawings(sources.drawings, pack)
        known, lookalikes = drawings.known()
        unknown = drawings.unknown("validation" if validation else "train")
        examples = split_by_sign(read_crops(sources.crops, pack))[validation] if sources.crops else []
        scenes = load_scenes(sources.scenes, sources.backgrounds, pack, validation)
        photographs = [(read_picture(example.path), example) for example in examples]
        photographs += [(view, sign) for view, signs in scenes for sign in signs if sign.label != UNNAMED]
        taught = {example.label for _, example in photographs} | {drawing.label for drawing in known}
        if validation and not taught - {len(pack.labels)}:
            raise DataError(f"pack {pack.name} has no drawings, and no label has a second sign to validate on")
        for index in [] if validation else sorted(set(range(len(pack.labels))) - taught):
            raise DataError(f"{pack.origin}: labels.{pack.labels[index]} has neither photographs nor drawings")
        random = np.random.default_rng(int(validation))
        count = max(_LEAST_INVENTED, _STRANGERS - len(unknown))
        unknown += [Drawing(invented_sign(random), len(pack.labels), 0.5) for _ in range(count)]

        self.scenes = Scenes(scenes, device)
        self._stack(photographs, known, unknown, lookalikes)
        if any(sign.label == UNNAMED for _, signs in scenes for sign in signs):
            # Beside real signs of every kind, refusing drawn ones would teach the detector to tell real from drawn.
            self.unlike = self.signs
        self.tone = torch.from_numpy(TONE).float().to(device)
        #: The photographs of labels, by sprite, exactly as the pipeline would cut them. Only validation needs them.
        self.exact = {
            index: cut(picture, example.box).copy()
            for index, (picture, example) in enumerate(photographs if validation else [])
            if example.label < len(pack.labels)
        }
        #: Windows that the finder mistakes for signs: scene, centre and side. Filled in once it is trained.
        self.decoys = torch.empty(0, 4)

    def _stack(
        self,
        photographs: list[tuple[np.ndarray, Example]],
        known: list[Drawing],
        unknown: list[Drawing],
        lookalikes: list[Drawing],
    ) -> None:
        drawings, first = known + unknown + lookalikes, len(photographs)
        sprites = np.empty((first + len(drawings), SPRITE, SPRITE, 4), np.uint8)
        sprites[first:] = [_drawn_sprite(drawing.pixels) for drawing in drawings]
        boxes = [example.box_in(picture) for picture, example in photographs]
        outlines = {d.label: sprites[first + i, ..., 3] for i, d in reversed(list(enumerate(known)))}
        square = _drawn_sprite(np.full((1, 1, 4), 255, np.uint8))[..., 3]
        for index, (picture, example) in enumerate(photographs):
            sprites[index, ..., :3] = _photographed_sprite(picture, boxes[index])
            sprites[index, ..., 3] = outlines.get(example.label, square)
        labels = np.array([example.label for _, example in photographs] + [d.label for d in drawings])
        aspects = [(x1 - x0) / (y1 - y0) for x0, y0, x1, y1 in boxes]
        aspects += [drawing.pixels.shape[1] / len(drawing.pixels) for drawing in drawings]
        self.sprites = torch.from_numpy(sprites).permute(0, 3, 1, 2).contiguous().to(self.device)
        self.labels = torch.from_numpy(labels).to(self.device)
        self.aspects = torch.tensor(aspects, device=self.device)
        self.first_drawing = first

        at, weights = np.arange(len(labels)), np.array([1.0] * first + [d.weight for d in drawings])
        ours, drawn, alike = labels < len(self.pack.labels), at >= first, at >= len(labels) - len(lookalikes)
        photographed = np.bincount(labels, ~drawn)[labels]
        # A label without photographs depends on its drawings alone.
        by_drawing = (ours & drawn) * np.where(photographed, 1, 4) * weights
        by_drawing /= np.bincount(labels, weights * drawn)[labels].clip(min=1e-9)
        by_photograph = (ours & ~drawn) / photographed.clip(min=1) ** 0.5
        real = (
            0.78 * len(set(labels[ours & ~drawn])) / len(self.pack.labels) * min(1, first / 40 / len(self.pack.labels))
        )
        self.signs = self._pool((by_photograph, real + 1e-3), (by_drawing, 1 - real))
        models = [*np.unique(labels[:first], return_index=True)[1], *range(first, first + len(known))]
        looks = np.stack([_look(sprite) for sprite in sprites[first + len(known) :]])
        nearest = [np.abs(looks - _look(sprites[i])).mean(1) for i in models if ours[i]]
        unlike = np.r_[np.zeros(first + len(known), bool), np.min(nearest, 0) > _UNLIKE]
        # Strangers with a label's outline and colours are the ones that pass for it.
        strangers = (~ours & drawn & ~alike) * weights * np.where(unlike, 1, 3)
        self.unknown = self._pool((strangers, 0.65), (alike * weights, 0.3), (~ours & ~drawn, 0.2))
        #: Strangers that the detector can tell from labels. V sorts out the rest.
        self.unlike = self._pool((unlike * weights, 1), (strangers, 1e-3))

    def _pool(self, *parts: tuple[np.ndarray, float]) -> Tensor:
        """Each part gives weights to the sprites, and its own share of the pool unless it is empty."""
        shares = sum(share * weights / weights.sum() for weights, share in parts if weights.any())
        counts = np.rint(shares / np.sum(shares) * _POOL).astype(int)
        return torch.from_numpy(np.repeat(np.arange(len(counts)), counts)).to(self.device)


def _look(sprite: np.ndarray) -> np.ndarray:
    """A sign's outline and colours, as they are from too far to read it."""
    margin = (SPRITE - SIGN) // 2
    sign = sprite[margin:-margin, margin:-margin].astype(np.float32)
    blue, green, red, outline = cv2.split(sign)
    planes = [(red - green) * outline / 255, (green - blue) * outline / 255, outline, 0.3 * green * outline / 255]
    return cv2.resize(cv2.merge(planes), (6, 6), interpolation=cv2.INTER_AREA).ravel()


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
