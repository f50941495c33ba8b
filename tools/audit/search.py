"""A gradient-free attack on the deployed files: random search over squares (after Andriushchenko et al., 2020)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from signproof.pipeline import Noise, Sticker

#: How near a picture is to the attacker's goal. The search ends once it passes `enough`.
Gain = Callable[[np.ndarray], float]


def search(
    pixels: np.ndarray,
    threat: Noise | Sticker,
    gain: Gain,
    queries: int,
    random: np.random.Generator,
    enough: float = 0,
) -> np.ndarray:
    """The best picture found among those that the threat can make from `pixels`."""
    if isinstance(threat, Noise):
        low, high = threat.extremes(pixels)
        places = [(0, 0, *pixels.shape[:2])]
        best = pixels
    else:
        low, high = np.zeros_like(pixels), np.full_like(pixels, 255)
        tries = [_stuck(pixels, threat, random) for _ in range(1 + queries // 10)]
        best, places = max(tries, key=lambda tried: gain(tried[0]))
        queries -= len(tries)
    record = gain(best)
    for query in range(queries):
        if record > enough:
            break
        top, left, height, width = places[random.integers(len(places))]
        # Large squares first, and single pixels by the end.
        side = int(1 + random.random() * min(height, width) * 0.35 * (1 - query / queries) ** 2 + random.random())
        y, x = (top + random.integers(max(1, height - side + 1)), left + random.integers(max(1, width - side + 1)))
        square = np.s_[y : min(y + side, top + height), x : min(x + side, left + width)]
        tried = best.copy()
        tried[square] = np.where(random.random(3) < 0.5, low[square], high[square])
        # Ties are taken, to drift across the plateaus of an int8 output.
        if (found := gain(tried)) >= record:
            best, record = tried, found
    return best


def sticker_places(shape: tuple[int, ...], threat: Sticker, random: np.random.Generator) -> list[tuple[int, ...]]:
    """The top, left, height and width of each sticker, at full size and at random."""
    height, width = (min(length, threat.pixels(length)) for length in shape[:2])
    corners = random.integers(0, (shape[0] - height + 1, shape[1] - width + 1), (threat.count, 2))
    return [(top, left, height, width) for top, left in corners.tolist()]


def _stuck(
    pixels: np.ndarray, threat: Sticker, random: np.random.Generator
) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    picture, places = pixels.copy(), sticker_places(pixels.shape, threat, random)
    for top, left, height, width in places:
        picture[top : top + height, left : left + width] = 255 * random.integers(0, 2, 3)
    return picture, places
