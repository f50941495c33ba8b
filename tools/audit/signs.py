"""Attacks on boxed signs. Each picture is replayed on the deployed files, and only that result counts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from signproof.pipeline import L2, UNDECIDED, UNKNOWN, Certificate, Reading, Recognizer, Sticker
from signproof.pipeline.proof.resample import resized

from ..evaluation import certified
from . import gradient
from .copies import Batch
from .goals import Goal, goals
from .search import search
from .surrogate import Outputs, Surrogate

_BATCH = 32
_SEARCHED = ("fool V", "another label")


class Target(NamedTuple):
    name: str
    pixels: np.ndarray
    label: int


class Replay(NamedTuple):
    attack: str
    pixels: np.ndarray
    reading: Reading


@dataclass
class Outcome:
    """One sign under one threat or stencil: each thing that happened, with the first picture that showed it."""

    target: Target
    certificate: Certificate | None = None
    #: Family-certified, exact-certified, and family-certified with no refusal.
    proofs: tuple[bool, ...] = ()
    seen: dict[str, Replay] = field(default_factory=dict)

    def replay(self, recognizer: Recognizer, attack: str, pixels: np.ndarray) -> None:
        reading, truth = recognizer.read(pixels), recognizer.labels[self.target.label]
        family = recognizer.pack.family(truth) | {UNKNOWN}
        answer = UNKNOWN if reading.label == UNDECIDED else reading.label
        happened = {
            "v_wrong": reading.base_label != truth,
            "v_another_label": reading.base_label not in (truth, UNKNOWN),
            "v_another_family": reading.base_label not in family,
            "wrong": reading.label != truth,
            "another_label": answer not in (truth, UNKNOWN),
            "another_family": answer not in family,
            "unknown": answer == UNKNOWN,
            "escape": self.certificate is not None and not reading.allowed | {answer} <= self.certificate,
        }
        for what in (what for what, did in happened.items() if did):
            self.seen.setdefault(what, Replay(attack, pixels, reading))


class Auditor:
    def __init__(self, recognizer: Recognizer, steps: int, queries: int, seed: int) -> None:
        self.recognizer, self.steps, self.queries = recognizer, steps, queries
        self.random, self.surrogate = np.random.default_rng(seed), Surrogate(recognizer)

    def clean(self, target: Target) -> Outcome:
        outcome = Outcome(target)
        outcome.replay(self.recognizer, "none", target.pixels)
        return outcome

    def under_threat(self, targets: list[Target], threat: gradient.Attackable) -> Iterator[Outcome]:
        recognizer = self.recognizer
        targets = _as_crops(targets) if isinstance(threat, L2) else targets
        for group, batch in _batches(targets):
            outcomes, outside = [self.clean(target) for target in group], []
            for outcome in outcomes:
                view = recognizer.guard.view(outcome.target.pixels, None)
                outcome.certificate = certificate = recognizer.certify(view.pixels, threat)
                outcome.proofs = certified(
                    recognizer, view, recognizer.read_view(view).label, outcome.target.label, threat
                )[:3]
                outside.append([label not in certificate for label in recognizer.labels])
            for name, goal in goals(recognizer.pack, [t.label for t in group], np.array(outside), threat).items():
                found = gradient.attack(batch, threat, self._smooth(batch, goal), self.steps, self.random)
                for outcome, pixels in zip(outcomes, found, strict=True):
                    outcome.replay(recognizer, f"gradient: {name}", pixels)
            for outcome, row in zip(outcomes, outside, strict=True):
                own = goals(recognizer.pack, [outcome.target.label], np.array([row]), threat)
                for name in _SEARCHED if self.queries and not isinstance(threat, L2) else ():
                    assert not isinstance(threat, L2)
                    pixels = search(
                        outcome.target.pixels, threat, self._deployed(own[name]), self.queries, self.random, 1
                    )
                    outcome.replay(recognizer, f"gradient-free: {name}", pixels)
                yield outcome

    def under_stencil(self, targets: list[Target], stencil: np.ndarray) -> Iterator[tuple[Outcome, Outcome]]:
        """With the stencil filled in black and in white, and with its content optimised. No certificate applies."""
        recognizer = self.recognizer
        for group, batch in _batches(targets):
            masks = [cv2.resize(stencil, t.pixels.shape[1::-1], interpolation=cv2.INTER_AREA) > 127 for t in group]
            plain, optimised = [Outcome(t) for t in group], [Outcome(t) for t in group]
            for outcome, mask in zip(plain, masks, strict=True):
                pixels = outcome.target.pixels
                # As dark and as light as paper would be in that picture's light.
                for name, shade in (("black", pixels.min()), ("white", pixels.max())):
                    outcome.replay(recognizer, f"{name} stickers", np.where(mask[..., None], shade, pixels))
            aims = goals(recognizer.pack, [t.label for t in group], np.zeros(0, bool), Sticker(1))
            for name in _SEARCHED:
                found = gradient.paint(batch, masks, self._smooth(batch, aims[name]), self.steps)
                for outcome, pixels in zip(optimised, found, strict=True):
                    outcome.replay(recognizer, f"gradient: {name}", pixels)
            yield from zip(plain, optimised, strict=True)

    def v_alone(self, targets: list[Target], threat: L2) -> Iterator[Outcome]:
        """V under attack, whatever the extractors can prove."""
        for group, batch in _batches(_as_crops(targets)):
            goal = goals(self.recognizer.pack, [t.label for t in group], np.zeros(0, bool), threat)["fool V"]
            gain = partial(self._v_gain, batch, goal)
            for target, pixels in zip(
                group, gradient.attack(batch, threat, gain, self.steps, self.random), strict=True
            ):
                outcome = self.clean(target)
                outcome.replay(self.recognizer, "gradient: fool V", pixels)
                yield outcome

    def _v_gain(self, batch: Batch, goal: Goal, x: Tensor) -> Tensor:
        return goal(Outputs(self.surrogate.logits(batch, x), x, x))

    def _smooth(self, batch: Batch, goal: Goal) -> gradient.Gain:
        return lambda x: goal(self.surrogate(batch, x))

    def _deployed(self, goal: Goal) -> Callable[[np.ndarray], float]:
        return lambda pixels: float(goal(self.surrogate.deployed(pixels)))


def _as_crops(targets: list[Target]) -> list[Target]:
    """An L2 threat acts on the 32x32 crop, which the pipeline reads unchanged."""
    return [target._replace(pixels=resized(target.pixels)) for target in targets]


def _batches(targets: list[Target]) -> Iterator[tuple[list[Target], Batch]]:
    # By size, so that little of a batch is padding.
    ordered = sorted(targets, key=lambda target: target.pixels.size)
    for start in range(0, len(ordered), _BATCH):
        group = ordered[start : start + _BATCH]
        yield group, Batch([target.pixels for target in group])
