"""A drawn road with a stop sign, for the demo."""

from __future__ import annotations

import cv2
import numpy as np

WIDTH, HEIGHT = 640, 400
_ZOOM = 3
#: Strokes of S, T, O and P, each in a cell of 2 by 6.
_LETTERS: list[list[list[tuple[float, float]]]] = [
    [[(2, 1), (1.5, 0), (0.5, 0), (0, 1), (0, 2), (2, 4), (2, 5), (1.5, 6), (0.5, 6), (0, 5)]],
    [[(-0.2, 0), (2.2, 0)], [(1, 0), (1, 6)]],
    [[(0.5, 0), (1.5, 0), (2, 1), (2, 5), (1.5, 6), (0.5, 6), (0, 5), (0, 1), (0.5, 0)]],
    [[(0, 6), (0, 0), (1.4, 0), (2, 0.8), (2, 2.5), (1.4, 3.3), (0, 3.3)]],
]


def road_scene(centre: tuple[float, float] = (500, 150), side: float = 48, light: float = 1.0) -> np.ndarray:
    down = np.linspace(0, 1, HEIGHT * _ZOOM)[:, None, None]
    sky = np.array([205, 160, 120]) + down * np.array([10, 90, 190])
    canvas = np.where(down < 0.55, sky, np.array([62, 112, 84])).repeat(WIDTH * _ZOOM, 1).astype(np.uint8)

    def fill(points: object, colour: tuple[int, int, int]) -> None:
        cv2.fillPoly(canvas, [np.rint(np.array(points) * _ZOOM).astype(np.int32)], colour)

    hills = [(x, 185 - 16 * np.sin(x / 75) - 9 * np.sin(x / 31)) for x in range(0, WIDTH + 1, 8)]
    fill([(0, 221), *hills, (WIDTH, 221)], (112, 122, 92))
    fill([(296, 220), (312, 220), (560, HEIGHT), (20, HEIGHT)], (84, 80, 80))
    for far, near in ((228, 234), (246, 258), (282, 306), (346, 392)):
        (x0, w0), (x1, w1) = ((304 - (y - 220) / 13, (y - 216) / 36) for y in (far, near))
        fill([(x0 - w0, far), (x0 + w0, far), (x1 + w1, near), (x1 - w1, near)], (215, 220, 220))

    (x, y), pole = centre, side / 28
    fill([(x - pole, y), (x + pole, y), (x + pole, y + 3.3 * side), (x - pole, y + 3.3 * side)], (130, 130, 130))
    angles = np.radians(np.arange(22.5, 360, 45))
    for radius, colour in ((0.541, (225, 228, 228)), (0.5, (48, 42, 178))):
        fill(np.c_[np.cos(angles), np.sin(angles)] * radius * side + centre, colour)
    for index, strokes in enumerate(_LETTERS):
        for stroke in strokes:
            points = (np.array(stroke) + np.array([3.5 * index - 6.25, -3])) * side / 17.5 + centre
            line = np.rint(points * _ZOOM).astype(np.int32)
            cv2.polylines(canvas, [line], False, (225, 228, 228), max(1, round(side * _ZOOM / 24)))
    picture = cv2.GaussianBlur(cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), (3, 3), 0.5)
    return (picture * light).clip(0, 255).astype(np.uint8)
