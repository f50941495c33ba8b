"""A file's parts as JSON, which is how they are stored for resuming."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from signproof.pipeline import SignEvent, Summary
from signproof.pipeline.footage.gps import Fix
from signproof.pipeline.footage.segment import Candidate, Glimpses, Opening, Part, Stub
from signproof.pipeline.tracking.motion import Point


def to_json(part: Part) -> dict[str, Any]:
    if isinstance(part, Opening):
        return {"type": "opening"} | part._asdict()
    if isinstance(part, Glimpses):
        return {"type": "glimpses", "first": part.first.hex(), "last": [(time, g.hex()) for time, g in part.last]}
    if isinstance(part, Stub):
        candidates = [vars(candidate) | {"event": candidate.event.to_json()} for candidate in part.candidates]
        return {"type": "stub", "head": part.head, "tail": part.tail, "candidates": candidates}
    return part.to_json()


def from_json(row: dict[str, Any]) -> Part:
    if row["type"] == "opening":
        fixes = row["fixes"] and [Fix(*fix) for fix in row["fixes"]]
        return Opening(tuple(row["size"]), row["seconds"], row["period"], row["created"], fixes)
    if row["type"] == "glimpses":
        return Glimpses(bytes.fromhex(row["first"]), [(time, bytes.fromhex(g)) for time, g in row["last"]])
    if row["type"] == "stub":
        candidates = [replace(Candidate(**c), event=SignEvent.from_json(c["event"])) for c in row["candidates"]]
        return Stub([Point(*p) for p in row["head"]], [Point(*p) for p in row["tail"]], candidates)
    return SignEvent.from_json(row) if row["type"] == "sign" else Summary.from_json(row)


def files_in(part: Part) -> list[str]:
    if isinstance(part, Stub):
        return [name for candidate in part.candidates for name in candidate.event.files.values()]
    return list(part.files.values()) if isinstance(part, SignEvent | Summary) else []
