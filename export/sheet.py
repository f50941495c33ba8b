"""A contact sheet of training pictures: a row per label, then strangers, then the detector's scenes."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from signproof.pipeline.pack import UNKNOWN
from signproof.pipeline.proof.resample import SIDE, TONE

from . import render
from .chance import Chance
from .corpus import Corpus
from .recipes import Design
from .recipes.finder import Finder

_COLUMNS, _ZOOM, _GAP, _CAPTION = 18, 2, 2, 270


def contact_sheet(corpus: Corpus) -> np.ndarray:
    chance, rows = Chance(_COLUMNS, corpus.device), []
    pools = [corpus.signs[corpus.labels[corpus.signs] == index] for index in range(len(corpus.pack.labels))]
    # From the mildest camera on the left to the worst on the right.
    severity = torch.linspace(0, 1, _COLUMNS).view(-1, 1, 1, 1)
    for name, pool in zip((*corpus.pack.labels, UNKNOWN, UNKNOWN), [*pools, *[corpus.unknown] * 2], strict=True):
        crops = render.crops(corpus, chance.choice(pool), severity, chance.happens(0.12))
        rows.append(_row(name, render.levels(crops), _ZOOM * SIDE))
    patches = render.levels(Finder(corpus, Design()).examples(_COLUMNS // 3).pixels)
    untoned = np.searchsorted(TONE, patches).astype(np.uint8)
    return np.vstack([*rows, _row("scenes", untoned, 3 * (_ZOOM * SIDE + _GAP) - _GAP)])


def _row(caption: str, pictures: np.ndarray, side: int) -> np.ndarray:
    row = np.full((side + _GAP, _CAPTION + len(pictures) * (side + _GAP), 3), 255, np.uint8)
    cv2.putText(row, caption, (6, side // 2 + 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    for index, picture in enumerate(pictures):
        left = _CAPTION + index * (side + _GAP)
        row[:side, left : left + side] = cv2.resize(picture, (side, side), interpolation=cv2.INTER_NEAREST)
    return row
