"""The time of a frame that is full of signs."""

from __future__ import annotations

import itertools
from time import perf_counter
from typing import Any

import cv2
import numpy as np

from signproof.pipeline import Recognizer
from signproof.pipeline.frames.sources import Frame
from signproof.pipeline.live.capture import Captured
from signproof.pipeline.live.chain import LiveChain
from signproof.pipeline.live.shedding import ORDER
from signproof.pipeline.timing import percentiles

from ..scene import road_scene
from .peers import timed


def crowd(size: tuple[int, int]) -> np.ndarray:
    """As many signs as the detector will take."""
    tile, side = road_scene()[114:186, 464:536], max(36, round((size[0] * size[1] / 144) ** 0.5))
    tiles = np.tile(cv2.resize(tile, (side, side)), (size[1] // side + 1, size[0] // side + 1, 1))
    return np.ascontiguousarray(tiles[: size[1], : size[0]])


def worst_case(recognizer: Recognizer, size: tuple[int, int], budget_ms: float) -> dict[str, Any]:
    """A frame full of signs, which are all confirmed at once."""
    picture = crowd(size)
    found: dict[str, Any] = {"signs": len(recognizer.detect(picture))}
    found["all_proven_ms"] = percentiles(np.array([timed(recognizer, picture) for _ in range(2)]))
    for name, shed in (("live_ms", ()), ("shedding_ms", ORDER[: ORDER.index("crowd") + 1])):
        chain = LiveChain(recognizer, itertools.count(1), 0.5, budget_ms)
        chain.shed = shed
        for number in range(5):
            chain.advance("crowd", Captured(Frame(number, number / 30, picture), perf_counter()))
        found[name] = chain.watch.frames.percentiles()
    return found
