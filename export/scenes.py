"""The road scenes that training cuts backgrounds and windows from."""

from __future__ import annotations

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from signproof.pipeline.errors import DataError
from signproof.pipeline.frames.listing import VIDEO_SUFFIXES, files_of
from signproof.pipeline.frames.pictures import read_picture
from signproof.pipeline.frames.sources import Source
from signproof.pipeline.pack import Pack

from .annotations import read_scenes
from .datasets import Example
from .invented import invented_scene

#: A picture, and the signs boxed in it.
Scene = tuple[np.ndarray, list[Example]]
#: Scenes are held in memory, at 4 bytes a pixel.
MAX_PIXELS = 3_000_000_000
_FRAMES_PER_VIDEO, _INVENTED = 100, 120


def load_scenes(labelled: Path | None, backgrounds: Path | None, pack: Pack, validation: bool) -> list[Scene]:
    """With neither folder, the scenes are made up."""
    scenes = []
    for path, names in ((labelled, pack), (backgrounds, None)):
        if path:
            listed = list(read_scenes(path, names).items()) if path.suffix.lower() not in VIDEO_SUFFIXES else []
            scenes += _read(_split(listed, validation), path)
    for video in files_of(backgrounds) if backgrounds else []:
        if video.suffix.lower() in VIDEO_SUFFIXES:
            seconds = itertools.groupby(Source(video), key=lambda frame: int(frame.time))
            frames = [next(second).picture for _, second in itertools.islice(seconds, _FRAMES_PER_VIDEO)]
            scenes += [(frame, []) for frame in _split(frames, validation)]
    random = np.random.default_rng(int(validation))
    return scenes or [(invented_scene(random), []) for _ in range(_INVENTED // 10 if validation else _INVENTED)]


def _split(items: list, validation: bool) -> list:
    # Neighbouring scenes can show one sign, so the held-out tenth is a single run.
    edge = len(items) - len(items) // 10
    return (items[edge:] or items) if validation else items[:edge]


def _read(listed: list[tuple[Path, list[Example]]], origin: Path) -> list[Scene]:
    if listed and read_picture(listed[0][0])[..., 0].size * len(listed) > MAX_PIXELS:
        raise DataError(f"{origin}: {len(listed)} scenes of this size pass the limit of 3 gigapixels; give fewer")
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        pictures = pool.map(read_picture, (path for path, _ in listed))
        return [(picture, signs) for picture, (_, signs) in zip(pictures, listed, strict=True)]


class Scenes:
    """Road scenes of any sizes in one flat buffer, so that a batch of windows is one gather."""

    def __init__(self, scenes: list[Scene], device: torch.device) -> None:
        pictures, signs = zip(*scenes, strict=True)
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
