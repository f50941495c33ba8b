"""What a run reports: one `SignEvent` per physical sign, and one `Summary` per source."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from .pictures import Box
from .proof.threats import Certificate

FORMAT_VERSION = 1


class _Record:
    type: ClassVar[str]
    format_version: ClassVar[int] = FORMAT_VERSION

    def to_json(self) -> dict[str, Any]:
        names = [item.name for item in fields(self) if item.repr]  # type: ignore[arg-type]
        return {"type": self.type, "format_version": FORMAT_VERSION} | {name: getattr(self, name) for name in names}


@dataclass(frozen=True, eq=False)
class SignEvent(_Record):
    """From `label` to `features`, and from `box` on, the fields describe the one frame numbered `frame`."""

    type: ClassVar[str] = "sign"
    id: int
    source: str
    bundle: str
    backend: str
    label: str
    confidence: float
    base_label: str
    overruled: bool
    features: dict[str, frozenset[str]]
    start_s: float
    end_s: float
    frames_read: int
    frames_agreeing: int
    frames_overruled: int
    frame: int
    box: Box
    certificates: tuple[Certificate, ...]
    proven_noise: int | None
    #: The pixels of `box`, which are all that the certificates depend on.
    pixels: np.ndarray = field(repr=False)
    #: The whole frame, if the run was asked to keep frames.
    picture: np.ndarray | None = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "confidence": round(self.confidence, 4),
            "features": {name: sorted(values) for name, values in self.features.items()},
            "box": list(self.box),
            "certificates": [certificate.to_json() for certificate in self.certificates],
        }


@dataclass(frozen=True)
class Summary(_Record):
    type: ClassVar[str] = "summary"
    source: str
    #: `complete`, `partial` or `failed`; `error` names the cause of the last two.
    status: str
    error: str | None
    frames: int
    #: Frames that were damaged and could not be decoded.
    dropped: int
    signs: int
    latency_ms: dict[str, float]
    stages_ms: dict[str, dict[str, float]]
    budget_ms: float
    overruns: int
