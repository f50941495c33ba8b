"""New drawings of numbered signs, typeset from the digits of the given ones.

A limit with one drawing and no photographs would otherwise be learnt by its font or its field's colour.
"""

from __future__ import annotations

from collections import defaultdict

import cv2
import numpy as np

from signproof.pipeline.frames.pictures import Box

#: A BGRA drawing with dark digits, and the number that it shows.
Host = tuple[np.ndarray, int]


class Typesetter:
    def __init__(self, hosts: list[Host]) -> None:
        self._glyphs = defaultdict(list)
        for pixels, shown in hosts:
            for digit, (x0, y0, x1, y1) in zip(str(shown), _digits(pixels, shown), strict=False):
                self._glyphs[digit].append(np.clip((_ink(pixels)[y0:y1, x0:x1] - 0.2) / 0.55, 0, 1))

    def __call__(self, hosts: list[Host], number: int, count: int) -> list[np.ndarray]:
        """Drawings of `number` in place of the hosts' own. None, if a digit or a host of its length is lacking."""
        blanks = [
            (pixels, boxes) for pixels, shown in hosts if len(boxes := _digits(pixels, shown)) == len(str(number))
        ]
        if not blanks or not all(self._glyphs[digit] for digit in str(number)):
            return []
        random = np.random.default_rng(number)
        lines = [[self._glyphs[d][random.integers(len(self._glyphs[d]))] for d in str(number)] for _ in range(count)]
        order = random.permutation(len(blanks))
        return [_typeset(blanks[order[i % len(blanks)]], line, random) for i, line in enumerate(lines)]


def _ink(pixels: np.ndarray) -> np.ndarray:
    return 1 - pixels[..., :3].max(2) / 255


def _digits(pixels: np.ndarray, shown: int) -> list[Box]:
    """The tallest marks, from left to right, if they are as many as the number's digits."""
    _, _, stats, _ = cv2.connectedComponentsWithStats(((_ink(pixels) > 0.5) & (pixels[..., 3] == 255)).view(np.uint8))
    marks = [(x, y, x + w, y + h) for x, y, w, h, _ in stats[1:] if 0.15 < h / len(pixels) < 0.6 and y > 0 and x > 0]
    tallest = max((y1 - y0 for _, y0, _, y1 in marks), default=0)
    boxes = sorted(box for box in marks if box[3] - box[1] > 0.85 * tallest)
    return boxes if len(boxes) == len(str(shown)) else []


def _typeset(blank: tuple[np.ndarray, list[Box]], glyphs: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    pixels, boxes = blank[0].copy(), blank[1]
    (left, top, _, _), (_, _, right, bottom) = np.min(boxes, 0), np.max(boxes, 0)
    slot = pixels[top - 1 : bottom + 1, left - 1 : right + 1, :3]
    slot[:] = np.median(slot[slot.max(2) >= 0.8 * slot.max()], 0)
    # Makers differ in the digits' size, width, weight and spacing.
    height = round((bottom - top) * random.uniform(0.88, 1))
    gap = np.zeros((height, max(2, round(height * random.uniform(0.08, 0.22)))))
    scaled = [cv2.resize(glyph, (max(1, round(glyph.shape[1] * height / len(glyph))), height)) for glyph in glyphs]
    line = np.hstack([part for glyph in scaled for part in (gap, glyph)][1:])
    line = np.clip(3 * (cv2.GaussianBlur(line, (0, 0), height / 30) - random.uniform(0.3, 0.7)) + 0.5, 0, 1)
    width = round(min(line.shape[1], max(right - left + 2, 0.6 * pixels.shape[1])) * random.uniform(0.85, 1))
    x, y = max(0, (left + right - width) // 2), (top + bottom - height) // 2
    field = pixels[y : y + height, x : x + width, :3]
    field[:] = field * (1 - random.uniform(0.8, 0.97) * cv2.resize(line, field.shape[1::-1])[..., None])
    return pixels
