"""The Python interface: detect, read and certify with one bundle on one back end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .bundle import Bundle
from .detection.detector import Detection, Detector, foreign_detections
from .errors import InputError
from .frames.pictures import checked
from .live.names import is_camera
from .pack import UNDECIDED, UNKNOWN
from .proof.guard import View
from .proof.smoothing import SmoothedGuard
from .proof.threats import L2, Certificate, Norm, Threat
from .reading.classifier import UserClassifier, bundled, guarded
from .reading.decision import Reading, Sign, decide


class Recognizer:
    """Pictures are BGR uint8. A box is `(x0, y0, x1, y1)`, far edges exclusive; without one, the whole picture."""

    def __init__(
        self,
        model: str | Path = "de",
        backend: str = "onnx",
        threads: int = 1,
        *,
        provider: str = "cpu",
        classifier: UserClassifier | str | Path | None = None,
        detector: Callable[[np.ndarray], Iterable[Any]] | None = None,
        context: str | None = None,
        features: Iterable[str] | None = None,
        threats: Iterable[Threat] | None = None,
        require_proof: Threat | None = None,
    ) -> None:
        if not isinstance(threads, int) or not 1 <= threads <= 256:
            raise InputError(f"threads must be a whole number from 1 to 256, not {threads!r}")
        self.bundle = bundle = Bundle(model, provider)
        self.backend, self.pack, self.labels = backend, bundle.pack, bundle.pack.labels
        self.guard = bundle.guard(backend, features.split(",") if isinstance(features, str) else features)
        threats = self.guard.default_threats if threats is None else threats
        self.threats = tuple(threats) if isinstance(threats, Iterable) else (threats,)
        self.require_proof = require_proof
        if require_proof is not None and require_proof not in self.threats:
            self.threats += (require_proof,)
        for threat in self.threats:
            self.guard.check(threat)
        self._weights = self.pack.weights(context)
        if isinstance(classifier, str | Path):
            from .reading.model_file import ModelFile

            classifier = ModelFile(Path(classifier), self.labels, threads)
        self.classifier = classifier
        if classifier is None:
            self.classify = bundled(bundle.network("classifier", backend), **bundle.manifest["classifier"])
        else:
            self.classify = guarded(classifier, self.labels)
        self.detector = detector
        # Only the finder is large enough to gain from threads.
        self._detector = Detector(bundle.network("finder", backend, threads), bundle.network("refiner", backend))

    @classmethod
    def load(cls, model: str | Path = "de", backend: str = "onnx", threads: int = 1, **options: Any) -> Recognizer:
        """Open a shipped bundle by name, or a bundle's folder. docs/python.md lists the options."""
        return cls(model, backend, threads, **options)

    def detect(self, frame: np.ndarray, threshold: float = 0.5) -> list[Detection]:
        if not 0 <= threshold <= 1:
            raise InputError(f"the threshold must be from 0 to 1, not {threshold!r}")
        if self.detector:
            return foreign_detections(self.detector(checked(frame).copy()), frame, threshold)
        return self._detector(checked(frame), threshold)

    def read(self, picture: np.ndarray, box: Sequence[float] | None = None) -> Reading:
        return self.read_view(self.guard.view(picture, box))

    def read_view(self, view: View) -> Reading:
        """`read`, for a `guard.view` that certificates will share."""
        reading = decide(self.pack, self.classify(view), self.guard.kept(view), self.guard.features, self._weights)
        if self.require_proof is None or reading.label == UNKNOWN:
            return reading
        proven = self.guard.certify(view, self.require_proof) <= {reading.label, UNKNOWN}
        return reading if proven else replace(reading, label=UNDECIDED)

    def certify(self, picture: np.ndarray, threat: Threat, box: Sequence[float] | None = None) -> Certificate:
        """For every picture that the threat can make from this one, `read` allows only labels in the result."""
        return self.guard.certify(self.guard.view(picture, box), threat)

    def proven_noise(self, picture: np.ndarray, box: Sequence[float] | None = None) -> int | None:
        """The largest `Noise` that cannot take the reading to another family, or None if there is none."""
        view = self.guard.view(picture, box)
        return self.guard.proven_noise(view, self.read_view(view).label)

    def proven_size(self, picture: np.ndarray, box: Sequence[float] | None = None, norm: type[Norm] = L2) -> float:
        """The same for a smoothed bundle: the largest `L2`, `L1` or `L0`, or 0 if there is none."""
        if not isinstance(self.guard, SmoothedGuard):
            raise InputError(f"bundle {self.pack.name} is not smoothed; ask for `proven_noise`")
        view = self.guard.view(picture, box)
        return self.guard.proven_size(view, self.read_view(view).label, norm)

    def __call__(self, frame: np.ndarray, threshold: float = 0.5) -> list[Sign]:
        """Detect, read and certify, keeping no state."""
        signs = []
        for found in self.detect(frame, threshold):
            view = self.guard.view(frame, found.box)
            certificates = tuple(self.guard.certify(view, threat) for threat in self.threats)
            signs.append(Sign(**vars(self.read_view(view)), **vars(found), certificates=certificates))
        return signs

    def events(self, source: str | Path, *, replay: bool = False, **options: Any) -> Iterator[Any]:
        """One event per physical sign, then a summary, for a picture, a video, or each of a folder's.

        A camera, or a file with `replay`, is read against the clock and gives the records of docs/device.md too.
        """
        if replay or is_camera(source):
            from .live.watch import live_events

            return live_events(self, source, **options)
        from .footage.events import events

        return events(self, source, **options)
