"""Drawing readings on pictures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from signproof.pipeline import UNDECIDED, UNKNOWN, Certificate, Pack, Reading, SignEvent
from signproof.pipeline.frames.pictures import Box

from .console import proven

Colour = tuple[int, int, int]
GREEN, RED, GREY, WHITE = (70, 140, 20), (40, 40, 210), (100, 100, 100), (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def write(picture: np.ndarray, text: str, x: int, y: int, size: float, colour: Colour = WHITE) -> None:
    cv2.putText(picture, text, (x, y), _FONT, size, colour, max(1, round(1.6 * size)), cv2.LINE_AA)


def annotated(
    picture: np.ndarray, signs: Iterable[tuple[Box, Reading | SignEvent, Sequence[Certificate]]], pack: Pack
) -> np.ndarray:
    canvas = picture.copy()
    size = max(0.42, max(picture.shape) / 2800)
    for box, reading, certificates in signs:
        lines = [f"{reading.label} {reading.confidence:.0%}"]
        lines += [f"overruled {reading.base_label}"] if reading.overruled else []
        lines += [f"{c.threat} {proven(c, reading.label, pack)}" for c in certificates]
        _tag(
            canvas,
            box,
            lines,
            RED if reading.overruled else GREY if reading.label in (UNKNOWN, UNDECIDED) else GREEN,
            size,
        )
    return canvas


def _tag(canvas: np.ndarray, box: Box, lines: list[str], colour: Colour, size: float) -> None:
    """Beside the box, since signs on one pole stand above each other."""
    line, pad = round(34 * size), max(2, round(4 * size))
    width = 2 * pad + max(cv2.getTextSize(text, _FONT, size, max(1, round(1.6 * size)))[0][0] for text in lines)
    height = line * len(lines) + pad
    x = box[2] + 2 * pad if box[2] + 2 * pad + width <= canvas.shape[1] else max(0, box[0] - 2 * pad - width)
    y = max(0, min(box[1], len(canvas) - height))
    cv2.rectangle(canvas, (box[0] - pad, box[1] - pad), (box[2] + pad, box[3] + pad), colour, pad)
    cv2.rectangle(canvas, (x, y), (x + width, y + height), colour, cv2.FILLED)
    for index, text in enumerate(lines, 1):
        write(canvas, text, x + pad, y + index * line - pad, size)
