"""Can a threat make one sign read as a rival label? Answers for a bundle's int8 files, from the source pixels on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, islice, product
from typing import TYPE_CHECKING

import cv2
import numpy as np

from signproof.export.onnx_file import layers_of
from signproof.pipeline import UNKNOWN, InputError, Noise, Recognizer, Sticker
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.frames.pictures import whole_box
from signproof.pipeline.proof.guard import BoundedGuard, View
from signproof.pipeline.proof.resample import SIDE, resample
from signproof.pipeline.proof.threats import Threat

from .integers import Stage, convolutions, resampling, unflat, within_limits
from .network import windows
from .problem import COUNTEREXAMPLE, PROVEN, TIMED_OUT, Answer, Deadline, OutOfTime
from .solve import Solver, solver

if TYPE_CHECKING:
    from .attack import Attack

MAX_PIXELS = 512 * 512
CLAIMS = ("family", "label")
#: Attacks settle most signs, and soon. This many batches of them go before the solver.
_FIRST_ATTACKS = 3


@dataclass(frozen=True, eq=False)
class Verification:
    #: "proven", "counterexample" or "timed out".
    verdict: str
    #: The reading of the picture as given.
    label: str
    #: The labels that the claim excludes and the fast certificate does not. With none, it was proof enough.
    open: frozenset[str]
    seconds: float
    #: The whole picture, changed within the threat, and what `read` makes of it with the same box.
    counterexample: np.ndarray | None = None
    read_as: str | None = None
    #: The open labels that `read` was seen to allow for some picture. No certificate can ever exclude these.
    allowed: frozenset[str] = frozenset()


class Verifier:
    def __init__(self, recognizer: Recognizer) -> None:
        refuse_smoothed(recognizer.bundle)
        if recognizer.require_proof is not None:
            raise InputError("verify settles what a required proof leaves undecided, so do not require one as well")
        assert isinstance(recognizer.guard, BoundedGuard)
        self.recognizer, self._guard = recognizer, recognizer.guard

    def __call__(
        self,
        picture: np.ndarray,
        threat: Threat,
        box: Sequence[float] | None = None,
        *,
        claim: str = "family",
        timeout: float = 60,
        method: str = "auto",
    ) -> Verification:
        """Settle the claim that no picture within the threat reads as another `family`, or as another `label`.

        A proof holds for any V. A counterexample holds for this one, and a change to `unknown` is none.
        """
        recognizer, solve, deadline = self.recognizer, solver(method), Deadline(timeout)
        view = recognizer.guard.view(picture, box)
        label, rivals = self.rivals(view, threat, claim)
        names, allowed = recognizer.pack.named(rivals), set[str]()
        if not names:
            return Verification(PROVEN, label, names, deadline.spent)
        assert isinstance(threat, Noise | Sticker)
        height, width = view.pixels.shape[:2]
        if height * width > MAX_PIXELS:
            raise InputError(f"the box is {width}x{height}, and verify takes at most {MAX_PIXELS:,} pixels")
        left, top = (max(edge, 0) for edge in whole_box((0, 0, 0, 0) if box is None else box)[:2])

        def replayed(pixels: np.ndarray) -> Verification | None:
            if isinstance(threat, Noise) and cv2.absdiff(pixels, view.pixels).max() > threat.size:
                raise AssertionError("an attack went beyond its threat")
            changed = picture.copy()
            changed[top : top + height, left : left + width] = pixels
            reading = recognizer.read(changed, box)
            allowed.update(reading.allowed & names)
            if reading.label not in names:
                return None
            return Verification(
                COUNTEREXAMPLE, label, names, deadline.spent, changed, reading.label, frozenset(allowed)
            )

        def attacked(batches: Iterator[list[np.ndarray]]) -> Verification | None:
            return next(filter(None, (replayed(pixels) for batch in batches for pixels in batch)), None)

        with suppress(OutOfTime):
            batches = self._attack.pictures(view.pixels, threat, rivals, deadline)
            if found := attacked(islice(batches, _FIRST_ATTACKS)):
                return found
            # Once a rival has been allowed, there is no proof to look for.
            if not allowed:
                with suppress(OutOfTime):
                    leak = self.leak(view, threat, rivals, solve, Deadline(0.6 * deadline.left()))
                    if leak is None:
                        return Verification(PROVEN, label, names, deadline.spent)
                    if found := replayed(leak):
                        return found
            if found := attacked(batches):
                return found
        return Verification(TIMED_OUT, label, names, deadline.spent, allowed=frozenset(allowed))

    def rivals(self, view: View, threat: Threat, claim: str = "family") -> tuple[str, np.ndarray]:
        """The reading, and the labels that would break the claim and that the fast certificate leaves open."""
        if claim not in CLAIMS:
            raise InputError(f"the claim must be {' or '.join(CLAIMS)}, not {claim!r}")
        pack, label = self.recognizer.pack, self.recognizer.read_view(view).label
        harmless = pack.family(label) if claim == "family" and label != UNKNOWN else {label}
        names = self.recognizer.guard.certify(view, threat) - harmless
        if threat.size == 0:  # the only picture is this one
            names = frozenset()
        return label, np.array([name in names for name in pack.labels])

    def leak(
        self, view: View, threat: Noise | Sticker, rivals: np.ndarray, solve: Solver, deadline: Deadline
    ) -> np.ndarray | None:
        """Pixels within the threat for which a rival may be allowed, or None if there are provably none.

        The noise extractor is solved exactly. Of the sticker extractor, only the votes out of reach count.
        """
        guard, pack = self._guard, self.recognizer.pack
        used, stages = ~guard.unused, [resampling(*view.pixels.shape[:2]), *self._stages]
        votes = view.votes.reshape(-1, len(used))
        for box in _boxes(view, threat):
            deadline.left()
            corners = resample(cv2.merge(box))
            moved = (corners[..., :3] != corners[..., 3:]).any(2).ravel()
            kept = votes[~moved[self._fields].any(1)].sum(0) <= guard.sticker.limits
            if guard.noise.words is None:  # a quick look, before the solver's own intervals
                kept &= self._twin(corners[None]).reshape(2, -1)[0] <= guard.noise.limits
            left = rivals & pack.allowed(kept | ~used)
            if not left.any():
                continue

            def replay(inputs: np.ndarray, left: np.ndarray = left) -> Answer | None:
                pixels = unflat(inputs, view.pixels.shape)
                kept = guard.noise.evidence(resample(pixels)) <= guard.noise.limits
                return Answer(COUNTEREXAMPLE, pixels) if pack.allowed(kept | ~used)[left].any() else None

            cases = np.unique(pack.table[left] & used, axis=0)
            answer = solve(within_limits(stages, guard.noise.limits, cases, box, replay, guard.noise.words), deadline)
            if answer.verdict != PROVEN:
                return view.pixels if answer.inputs is None else answer.inputs
        return None

    @cached_property
    def _attack(self) -> Attack:
        from .attack import Attack

        return Attack(self.recognizer)

    @cached_property
    def _stages(self) -> list[Stage]:
        return convolutions(layers_of(self.recognizer.bundle, "noise"), SIDE, SIDE)

    @cached_property
    def _twin(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.recognizer.bundle.network("noise-bounds", self.recognizer.backend)

    @cached_property
    def _fields(self) -> np.ndarray:
        """Voters by the crop pixels that each sees."""
        sticker = self.recognizer.bundle.manifest["sticker"]
        field, stride = [sticker["field"]] * 2, [sticker["stride"]] * 2
        return windows((1, SIDE, SIDE), field, stride, [0] * 4, (1, 1)).reshape(-1, field[0] ** 2)


def refuse_smoothed(bundle: Bundle) -> None:
    if "noise" not in bundle.manifest:
        name = bundle.folder.name
        raise InputError(f"bundle {name} is smoothed: it reads by sampling, so verify has no exact answer for it")


def _boxes(view: View, threat: Noise | Sticker) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of a darkest and a brightest picture, between which lies all that the threat can make."""
    pixels = view.pixels
    if isinstance(threat, Noise):
        yield threat.extremes(pixels)
        return
    spans = []
    for length, side in zip(pixels.shape[:2], view.extent, strict=True):
        covered = min(length, threat.pixels(side))
        spans.append([slice(start, start + covered) for start in range(length - covered + 1)])
    for places in combinations_with_replacement(product(*spans), threat.count):
        low, high = pixels.copy(), pixels.copy()
        for place in places:
            low[place], high[place] = 0, 255
        yield low, high
