"""What the solvers are asked, and what they answer."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from signproof.pipeline.errors import InputError

from .network import Layer, run

PROVEN, COUNTEREXAMPLE, TIMED_OUT = "proven", "counterexample", "timed out"
#: A real network comes within rounding of the unsafe region, and the file itself stays outside it.
BORDERLINE = "borderline"


class OutOfTime(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float) -> None:
        if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
            raise InputError(f"the time limit must be a number of seconds, not {seconds!r}")
        self._start: float = time.monotonic()
        self._seconds: float = seconds

    @property
    def spent(self) -> float:
        return time.monotonic() - self._start

    def left(self) -> float:
        """The seconds that remain. Raises `OutOfTime` if none do."""
        if (left := self._seconds - self.spent) <= 0:
            raise OutOfTime
        return left


@dataclass(frozen=True)
class Answer:
    verdict: str
    #: A counterexample's inputs, and what the deployed file makes of them where that is a row of numbers.
    inputs: np.ndarray | None = None
    outputs: np.ndarray | None = None


@dataclass(frozen=True)
class Problem:
    """Is any input from `low` to `high` unsafe? It is if, for some case, all that case's margins are at most 0."""

    #: The last gives the margins.
    layers: list[Layer]
    low: np.ndarray
    high: np.ndarray
    #: Cases by margins: true where the case needs the margin.
    cases: np.ndarray
    #: Runs inputs on the deployed file, and answers only if they are unsafe there.
    replay: Callable[[np.ndarray], Answer | None]
    #: Whether inputs, weights and sums are all whole numbers.
    whole: bool = False

    def safety(self, margins: np.ndarray) -> np.ndarray:
        """Each case's greatest margin: above 0 where the case is ruled out."""
        return np.stack([margins[..., case].max(-1, initial=-np.inf) for case in self.cases], -1)

    def confirmed(self, inputs: np.ndarray) -> Answer | None:
        """A counterexample from among these rows, if there is one."""
        inputs = (np.rint(inputs) if self.whole else inputs).clip(self.low, self.high)
        safety = self.safety(run(self.layers, inputs)[-1]).min(-1)
        replays = (self.replay(inputs[index]) for index in safety.argsort()[:4] if safety[index] <= 1e-6)
        return next(filter(None, replays), None)
