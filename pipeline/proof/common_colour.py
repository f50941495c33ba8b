"""The simplest extractor of Eykholt and Prakash (2018): the most common colour. It needs no training."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import InputError
from .threats import Noise, Sticker

#: A pixel has the colour that scores it highest, by these weights on blue, green and red.
_SCORES = {
    "white": (1, 1, 1),
    "red": (-5, -11, 16),
    "orange": (-12, -3, 15),
    "yellow": (-16, 7, 9),
    "green": (-4, 15, -11),
    "blue": (14, -1, -13),
}
#: Most signs are largely white or black, so white wins only where no hue has this share of the pixels.
_WHITE_SHARE = 1 / 8
_WHITE_LEAD = 16


class CommonColour:
    """Counts source pixels within the box's inscribed ellipse, in whole numbers."""

    def __init__(self, colours: Iterable[str] = tuple(_SCORES)) -> None:
        self.colours = tuple(dict.fromkeys(("white", *colours)))
        for colour in sorted(set(self.colours) - set(_SCORES)):
            raise InputError(f"the most common colour can be {', '.join(_SCORES)}, but not {colour!r}")
        self._weights = np.array([_SCORES[colour] for colour in self.colours], np.float32)
        self._offsets = _WHITE_LEAD * (np.arange(len(self.colours)) == 0)

    def read(self, pixels: np.ndarray) -> str:
        return self.colours[int(self._counts(self._inside(pixels)).argmax())]

    def certify(
        self, pixels: np.ndarray, threat: Noise | Sticker, extent: Sequence[float] | None = None
    ) -> frozenset[str]:
        """Every colour that `read` can give under the threat. `extent` is the box's size, if it overhangs."""
        inside = self._inside(pixels)
        if isinstance(threat, Sticker):
            height, width = map(threat.pixels, pixels.shape[:2] if extent is None else extent)
            counts, covered = self._counts(inside), threat.count * height * width
            least, most = counts - covered, counts + covered
        else:
            low, high = ((inside + step).clip(0, 255) for step in (-int(threat.size), int(threat.size)))
            # A pixel can take a colour only if, against each other colour, some corner of its range favours it.
            reachable = np.stack(
                [
                    (high @ lead.clip(min=0).T + low @ lead.clip(max=0).T + offset - self._offsets >= 0).all(1)
                    for lead, offset in zip(self._weights[:, None] - self._weights, self._offsets, strict=True)
                ]
            )
            least, most = (reachable & (reachable.sum(0) == 1)).sum(1), reachable.sum(1)
        least[0] = most[0] = int(_WHITE_SHARE * len(inside))
        return frozenset(colour for colour, count in zip(self.colours, most, strict=True) if count >= least.max())

    def _counts(self, inside: np.ndarray) -> np.ndarray:
        counts = np.bincount((inside @ self._weights.T + self._offsets).argmax(1), minlength=len(self.colours))
        counts[0] = int(_WHITE_SHARE * len(inside))
        return counts

    @staticmethod
    def _inside(pixels: np.ndarray) -> np.ndarray:
        down, across = ((2 * np.arange(side) + 1) / side - 1 for side in pixels.shape[:2])
        return pixels[down[:, None] ** 2 + across**2 <= 1].astype(np.float32)
