"""What a camera reports besides `SignEvent`s."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..frames.pictures import Box
from ..proof.threats import Certificate
from ..records import Record, Summary

if TYPE_CHECKING:
    from ..recognizer import Recognizer


@dataclass(frozen=True)
class Started(Record):
    type: ClassVar[str] = "start"
    source: str
    bundle: str
    backend: str
    #: The provider that each network runs on, and why any is not on the one asked for.
    providers: dict[str, str]
    notices: list[str]

    @classmethod
    def of(cls, source: str, recognizer: Recognizer) -> Started:
        bundle = recognizer.bundle
        return cls(source, bundle.checksum, recognizer.backend, bundle.placement.places, bundle.placement.notices)


@dataclass(frozen=True, eq=False)
class SightingEvent(Record):
    """A sign that is confirmed and still ahead. `label`, `box` and `certificates` all belong to `frame`."""

    type: ClassVar[str] = "sighting"
    id: int
    #: 0 at first. A nearer look that changes the label is sent again, under the same `id`.
    revision: int
    source: str
    bundle: str
    backend: str
    label: str
    confidence: float
    overruled: bool
    time_s: float
    #: From the capture of the first frame in which the sign was detected, and of the one that confirmed it.
    delay_ms: float
    latency_ms: float
    frame: int
    box: Box
    certificates: tuple[Certificate, ...]
    pixels: np.ndarray = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"box": list(self.box), "certificates": [c.to_json() for c in self.certificates]}


@dataclass(frozen=True)
class CameraStatus(Record):
    type: ClassVar[str] = "camera"
    source: str
    #: `connected`, `stalled` or `lost`.
    state: str
    detail: str
    time_s: float


@dataclass(frozen=True)
class Shedding(Record):
    type: ClassVar[str] = "shedding"
    source: str
    #: All the work that is now left undone, in the order it was given up.
    shed: tuple[str, ...]
    #: `overload`, `heat` or `recovered`.
    cause: str
    temperature_c: float | None
    time_s: float


@dataclass(frozen=True)
class Overflow(Record):
    """This consumer fell so far behind that its oldest records were discarded."""

    type: ClassVar[str] = "overflow"
    lost: int


@dataclass(frozen=True)
class ClockJump(Record):
    """Adding `jump_s` to the `utc` of the run's earlier records puts them on the new clock."""

    type: ClassVar[str] = "clock"
    jump_s: float


@dataclass(frozen=True, kw_only=True)
class LiveSummary(Summary):
    """`latency_ms` counts from capture, and `dropped` is the frames that a newer one replaced."""

    outages: int
    #: Frames processed while any work was shed.
    frames_shed: int
    event_latency_ms: dict[str, float] | None
    sighting_delay_ms: dict[str, float] | None
    #: The least size, in pixels, at which a sign was confirmed with the label that it ended with.
    smallest_sign_px: int | None
