"""Error-correcting output codes (Verma and Swami, 2019): a network gives bits, and each answer has a code word."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

#: Keeps a label that no bit speaks for from having a logarithm of minus infinity.
FLOOR = 1e-3
_SIGNS = "-0+"


def hadamard(count: int) -> np.ndarray:
    """`count` words of -1 and 1, any two of which differ in exactly half their bits."""
    words = np.ones((1, 1), int)
    while len(words) < max(16, count + 1):
        words = np.block([[words, words], [words, -words]])
    return words[1 : count + 1]


def spelt(words: np.ndarray) -> list[str]:
    """For a manifest. 0 marks a bit that belongs to another feature's code."""
    return ["".join(_SIGNS[bit + 1] for bit in word) for word in words]


def parsed(words: Sequence[str]) -> np.ndarray:
    return np.array([[_SIGNS.index(bit) - 1 for bit in word] for word in words])


def correlation(words: np.ndarray, bits: str) -> tuple[np.ndarray, np.ndarray, float]:
    """`tanh(gain * outputs) @ matrix + offset` is each word's mean product with the bits.

    Sigmoid bits are 0 to 1 and meet words of 0 and 1; a sigmoid is a tanh, shifted and at half the slope.
    """
    if bits == "tanh":
        return words.T / words.shape[1], np.zeros(len(words)), 1.0
    return (words.T > 0) / words.shape[1], (words > 0).mean(1), 0.5
