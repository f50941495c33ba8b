"""New speed-limit drawings, typeset from the digits of the given ones.

A limit with one drawing and no photographs would otherwise be learnt by its font or its field's colour.
"""

from __future__ import annotations

from collections import defaultdict

import cv2
import numpy as np

_VARIANTS = 12


def typeset_numbers(hosts: list[tuple[np.ndarray, int]], number: int) -> list[np.ndarray]:
    """Drawings of `number`, given BGRA drawings with dark digits and the number that each shows."""
    glyphs, blanks = defaultdict(list), []
    for pixels, shown in hosts:
        ink = 1 - pixels[..., :3].max(2) / 255
        _, _, stats, _ = cv2.connectedComponentsWithStats(((ink > 0.55) & (pixels[..., 3] == 255)).view(np.uint8))
        boxes = sorted((x, y, x + w, y + h) for x, y, w, h, _ in stats[1:] if 0.25 < h / len(pixels) < 0.6)
        if len(boxes) != len(str(shown)):
            continue
        for digit, (x0, y0, x1, y1) in zip(str(shown), boxes, strict=True):
            glyphs[digit].append(np.clip((ink[y0:y1, x0:x1] - 0.1) / 0.75, 0, 1))
        if len(boxes) == len(str(number)):
            blanks.append((pixels, boxes))
    if not blanks or not all(glyphs[digit] for digit in str(number)):
        return []
    random = np.random.default_rng(number)
    return [
        _typeset(*blanks[index % len(blanks)], [glyphs[d][random.integers(len(glyphs[d]))] for d in str(number)])
        for index in range(_VARIANTS)
    ]


def _typeset(host: np.ndarray, boxes: list[tuple[int, int, int, int]], glyphs: list[np.ndarray]) -> np.ndarray:
    pixels = host.copy()
    (left, top, _, _), (_, _, right, bottom) = np.min(boxes, 0), np.max(boxes, 0)
    height = bottom - top
    slot = pixels[top - 1 : bottom + 1, left - 1 : right + 1, :3]
    slot[:] = np.median(slot[slot.max(2) > 200], 0)
    gap = np.zeros((height, max(2, height // 10)))
    scaled = [cv2.resize(glyph, (round(glyph.shape[1] * height / len(glyph)), height)) for glyph in glyphs]
    line = np.hstack([part for glyph in scaled for part in (gap, glyph)][1:])
    width = min(line.shape[1], right - left + 2)
    start = (left + right - width) // 2
    field = pixels[top:bottom, start : start + width, :3]
    field[:] = field * (1 - 0.95 * cv2.resize(line, (width, height))[..., None])
    return pixels
