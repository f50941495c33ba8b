"""What a run reports: one `SignEvent` per physical sign, and one `Summary` per source."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .frames.pictures import Box
from .proof.threats import Certificate, threat_from_json

FORMAT_VERSION = 1


class Record:
    type: ClassVar[str]
    format_version: ClassVar[int] = FORMAT_VERSION

    def to_json(self) -> dict[str, Any]:
        names = [item.name for item in fields(self) if item.repr]  # type: ignore[arg-type]
        return {"type": self.type, "format_version": FORMAT_VERSION} | {name: getattr(self, name) for name in names}


class Position(NamedTuple):
    """The vehicle's, in degrees. The heading is clockwise from north, and None if the vehicle never moved."""

    latitude: float
    longitude: float
    heading: float | None
    utc: str | None


@dataclass(frozen=True, eq=False)
class SignEvent(Record):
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
    #: The time of `frame`, and where the vehicle then was.
    time_s: float | None = None
    position: Position | None = None
    #: The first source of the trip, and the trip's other sources that show this sign.
    trip: str | None = None
    also_in: tuple[str, ...] = ()
    #: What a results folder holds of this sign, by field name.
    files: dict[str, str] = field(default_factory=dict, repr=False)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "confidence": round(self.confidence, 4),
            "features": {name: sorted(values) for name, values in self.features.items()},
            "box": list(self.box),
            "certificates": [certificate.to_json() for certificate in self.certificates],
            "position": self.position and self.position._asdict(),
            "also_in": list(self.also_in),
            **self.files,
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> SignEvent:
        """Without the pixels, which a results folder keeps as the file `crop`."""
        given: dict[str, Any] = {item.name: record[item.name] for item in fields(cls) if item.name in record}
        given |= {
            "features": {name: frozenset(values) for name, values in record["features"].items()},
            "box": tuple(record["box"]),
            "certificates": tuple(
                Certificate(c["labels"], threat_from_json(c), c["failure_probability"]) for c in record["certificates"]
            ),
            "pixels": np.zeros((0, 0, 3), np.uint8),
            "picture": None,
            "position": Position(**record["position"]) if record.get("position") else None,
            "also_in": tuple(record.get("also_in", ())),
            "files": {name: record[name] for name in ("crop", "picture") if name in record},
        }
        return cls(**given)


@dataclass(frozen=True)
class Summary(Record):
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
    #: Of the signs, those that read as `undecided`.
    undecided: int = 0
    #: The frames that were searched for signs, which are those that the timings describe.
    frames_searched: int | None = None
    #: The length of video that was read.
    seconds: float | None = None
    trip: str | None = None
    #: Where positions came from, or else why a track that was found could not be used.
    gps: str | None = None
    gps_error: str | None = None
    files: dict[str, str] = field(default_factory=dict, repr=False)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | self.files

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Summary:
        given = {item.name: record[item.name] for item in fields(cls) if item.name in record}
        return cls(**given, files={name: record[name] for name in ("picture", "video") if name in record})
