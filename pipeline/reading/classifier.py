"""V, the base classifier: the bundle's own or a user's, behind one call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from threading import RLock
from typing import Any

import numpy as np

from ..backends import Network
from ..codes import FLOOR, correlation, parsed
from ..encoding import decode, standardise
from ..errors import InputError
from ..pack import UNKNOWN
from ..proof.guard import View

#: From the BGR pixels of the box to scores: one per label, perhaps with one more for `unknown`, or by name.
UserClassifier = Callable[[np.ndarray], Any]
#: To one score per label, and a last for `unknown`.
Classifier = Callable[[View], np.ndarray]
#: A user's classifier need not be safe to call from two threads.
_ONE_AT_A_TIME = RLock()


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def bundled(network: Network, temperature: float, code: Sequence[str] = (), bits: str = "tanh") -> Classifier:
    """With a `code`, the outputs are bits, and a label's score is their correlation with its code word."""
    decoder = correlation(parsed(code), bits) if code else None

    def classify(view: View) -> np.ndarray:
        logits = decode(network(standardise(view.crop)[None]).ravel())
        if decoder:
            matrix, offset, gain = decoder
            logits = np.log((np.tanh(gain * logits) @ matrix + offset).clip(min=0) + FLOOR)
        return softmax(logits / temperature)

    return classify


def guarded(classifier: UserClassifier, labels: tuple[str, ...]) -> Classifier:
    names = (*labels, UNKNOWN)

    def classify(view: View) -> np.ndarray:
        with _ONE_AT_A_TIME:
            # A copy, so that V cannot change the pixels that are certified.
            given = classifier(view.pixels.copy())
        if isinstance(given, Mapping):
            for name in given.keys() - set(names):
                raise InputError(f"the classifier scored {name!r}, which is not one of the pack's labels")
            given = [given.get(name, 0) for name in names]
        try:
            scores = np.array(given, np.float64).ravel()
        except (TypeError, ValueError):
            raise InputError(f"the classifier must return numbers, not {type(given).__name__}") from None
        if len(scores) not in (len(labels), len(names)):
            wanted = f"{len(labels)} scores, one per label, or a dict from labels to scores"
            raise InputError(f"the classifier must return {wanted}; it returned {len(scores)}")
        scores = np.where(np.isfinite(scores) & (scores > 0), scores, 0)
        return np.append(scores, [0] * (len(names) - len(scores)))

    return classify
