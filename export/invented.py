"""Made-up signs and scenes, so that a pack can be trained from its own drawings alone."""

from __future__ import annotations

import string

import cv2
import numpy as np

from .artwork import SIDE, trimmed

_WHITE, _BLACK, _RED = (250, 250, 250), (25, 25, 25), (40, 30, 200)
#: A field's colour, and its ink's.
_PAINTS = [
    *[(_WHITE, ink) for ink in (_BLACK, _BLACK, _BLACK, _RED, (60, 130, 0))],
    *[(field, _BLACK) for field in ((30, 205, 255), (30, 205, 255), (20, 130, 250))],
    *[(field, _WHITE) for field in ((170, 80, 10), (70, 120, 0), (20, 60, 110), _RED, _BLACK)],
]
#: An outline's corners, and their turn. Rectangles are the commonest.
_OUTLINES = [(4, 45)] * 4 + [(4, 0), (4, 0), (48, 0), (48, 0), (3, -90)]
_LETTERS = list(string.ascii_uppercase * 2 + string.digits)


def invented_sign(random: np.random.Generator) -> np.ndarray:
    """A common blank, with random words or strokes on it."""
    (field, ink), (corners, turn) = _PAINTS[random.integers(len(_PAINTS))], _OUTLINES[random.integers(len(_OUTLINES))]
    angles = np.radians(turn + np.arange(corners) * 360 / corners)
    rectangle = turn == 45
    outline = np.stack([np.cos(angles), np.sin(angles)], 1) * (random.uniform(0.8, 1.4, 2) if rectangle else 1)
    pixels = np.zeros((SIDE, SIDE, 4), np.uint8)
    ringed = not rectangle and corners != 4 and field == _WHITE
    for scale, colour in ((1, field), (0.97, _RED if ringed else ink), (0.75 if ringed else 0.92, field)):
        cv2.fillConvexPoly(pixels, ((outline * scale + 1) * SIDE / 2).astype(np.int32), (*colour, 255))
    reach = np.abs(outline).max(0) * (0.8 if rectangle else 0.33 if corners == 3 else 0.5)
    (left, top), (right, bottom) = (((1 + sign * reach) * SIDE / 2).astype(int) for sign in (-1, 1))
    face = pixels[top:bottom, left:right, :3]
    rows = np.array_split(face, random.integers(1, 5 if rectangle else 3))
    for row in rows:
        mark = _word(random, 2 * len(rows) + 2) if random.random() < 0.25 * len(rows) else _strokes(random)
        cover = cv2.resize(mark, row.shape[1::-1], interpolation=cv2.INTER_AREA)[..., None] / 255
        row[:] = row * (1 - cover) + cover * ink
    return trimmed(pixels)


def _word(random: np.random.Generator, longest: int) -> np.ndarray:
    letters = random.choice(_LETTERS, random.integers(3, longest + 1))
    word, weight = "".join(letters), int(random.integers(3, 8))
    (width, height), _ = cv2.getTextSize(word, cv2.FONT_HERSHEY_SIMPLEX, 2, weight)
    canvas = np.zeros((height + 20, width + 10), np.uint8)
    return cv2.putText(canvas, word, (5, height + 8), cv2.FONT_HERSHEY_SIMPLEX, 2, (255,), weight)


def _strokes(random: np.random.Generator) -> np.ndarray:
    canvas = np.zeros((64, 64), np.uint8)
    for _ in range(random.integers(2, 5)):
        points = random.integers(5, 59, (random.integers(2, 5), 2), np.int32)
        cv2.polylines(canvas, [points], False, (255,), int(random.integers(3, 10)))
        cv2.circle(canvas, points[0].tolist(), int(random.integers(1, 11)), (255,), cv2.FILLED)
    return canvas


def invented_scene(random: np.random.Generator, width: int = 800, height: int = 480) -> np.ndarray:
    """Overlapping shapes with the sizes of real scenes (the dead leaves model), among lamps, poles and windows."""
    scene = np.full((height, width, 3), random.uniform(60, 230) + random.normal(0, 15, 3)).clip(0, 255).astype(np.uint8)
    centres = random.uniform(0, 1, (14, 2)) * (width, height)
    # A few vivid things among many dull ones.
    palette = random.uniform(20, 220, (14, 1)) + random.normal(0, 1, (14, 3)) * random.exponential(22, (14, 1))
    sizes = np.sort(2.5 / random.uniform(0.01, 1, 5000) ** 1.1)[::-1] * random.uniform(0.5, 1.5, 5000)
    for size in random.permutation(sizes.reshape(-1, 50).T).T.ravel():
        region = random.integers(len(centres))
        x, y = centres[region] + random.normal(0, 70, 2)
        vivid = random.random() < 0.02
        colour = (random.uniform(0, 255, 3) if vivid else palette[region] * random.lognormal(0, 0.35)).tolist()
        aspect, upright = random.lognormal(0, 0.9 if region % 2 else 0.3), region % 2 and random.random() < 0.8
        shape = ((x, y), (size * aspect, size / aspect), random.normal(0, 2) if upright else random.uniform(0, 180))
        if upright:
            cv2.fillConvexPoly(scene, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
        else:
            cv2.ellipse(scene, shape, colour, cv2.FILLED, cv2.LINE_AA)
    grain = random.normal(0, random.uniform(1, 6), (height, width, 1))
    return cv2.GaussianBlur((scene + grain).clip(0, 255).astype(np.uint8), (0, 0), random.uniform(0.5, 1.1))
