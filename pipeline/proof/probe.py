"""Checks that a back end computes exactly the integers that the proof assumes.

A bundle stores a digest of what plain integer arithmetic gives for these inputs, on each network that a
certificate depends on, and on a `probe` layer built to hit near-ties and the largest sums.
"""

from __future__ import annotations

import hashlib

import numpy as np

from ..backends import Network
from .resample import SIDE
from .sticker import with_positions

PROBED = ("probe", "noise", "noise-bounds", "sticker")
PROBE_CHANNELS = 16


def probe_input(name: str) -> np.ndarray:
    if name == "probe":
        # Every level in turn, then runs of 255 whose products overflow a 16-bit sum if any can.
        levels = np.minimum(np.arange(SIDE * SIDE) // 3, 255).astype(np.uint8)
        return levels.reshape(1, SIDE, SIDE, 1).repeat(PROBE_CHANNELS, 3)
    grain = np.frombuffer(hashlib.shake_128(b"signproof").digest(SIDE * SIDE * 3), np.uint8).reshape(SIDE, SIDE, 3)
    blocks = grain[:8, :8].repeat(4, 0).repeat(4, 1)
    crops = np.stack([grain, blocks, blocks // 4 + 64, (blocks >> 7) * 255])
    if name == "sticker":
        return np.stack([with_positions(crop) for crop in crops])
    return np.concatenate([crops & 254, crops | 1], 3) if name == "noise-bounds" else crops


def digest(name: str, network: Network) -> str:
    # One at a time, as certificates run: a runtime may choose its kernel by the batch size.
    return hashlib.sha256(b"".join(network(x[None]).tobytes() for x in probe_input(name))).hexdigest()
