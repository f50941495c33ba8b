"""One HTML page that needs no other file and no network."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import cv2

from signproof.pipeline import Recognizer, SignEvent, SourceError
from signproof.pipeline.frames.pictures import read_picture
from signproof.pipeline.records import FORMAT_VERSION

from ..console import printable, proven
from .maps import Line, Place

#: Past this many signs, only those that were overruled are listed, or the page would not open.
MOST_SIGNS = 100_000
_THUMBNAIL = 56


def write_report(
    file: TextIO,
    folder: Path,
    records: Iterable[dict[str, Any]],
    recognizer: Recognizer,
    places: list[Place],
    lines: list[Line],
) -> None:
    """The page's script makes every element from data, so that no name is ever read as markup."""
    top, bottom = Path(__file__).with_name("report.html").read_text(encoding="utf-8").split("DATA_GOES_HERE")
    place_of = {one.id: place.number for place in places for one in place.passes}
    sources: list[dict[str, Any]] = []
    # Most certificates are one of a few sets, so each is written once.
    sets: dict[tuple[str, ...], int] = {}
    listed = alarms = 0
    file.write(top + '{"signs": [')
    for record in records:
        if record["type"] == "summary":
            shown = {name: record[name] for name in ("status", "seconds", "signs", "frames")}
            texts = {name: printable(record[name] or "") for name in ("source", "trip", "error", "gps", "gps_error")}
            sources.append(shown | texts)
            continue
        sign = SignEvent.from_json(record)
        if listed >= MOST_SIGNS and not (sign.frames_overruled and alarms < MOST_SIGNS):
            continue
        row = {
            "id": sign.id,
            "label": sign.label,
            "confidence": sign.confidence,
            "source": len(sources),
            "time": sign.time_s,
            "base": sign.base_label if sign.overruled else None,
            "alarms": sign.frames_overruled,
            "proofs": [
                (proven(c, sign.label, recognizer.pack), sets.setdefault(tuple(sorted(c)), len(sets)))
                for c in sign.certificates
            ],
            "noise": sign.proven_noise,
            "at": sign.position,
            "place": place_of.get(sign.id),
            "crop": _thumbnail(folder / sign.files["crop"]),
        }
        file.write(("," if listed else "") + _script(row) + "\n")
        listed, alarms = listed + 1, alarms + bool(sign.frames_overruled)
    rest = {
        "format_version": FORMAT_VERSION,
        "bundle": f"{recognizer.pack.name} ({recognizer.bundle.checksum[:12]})",
        "threats": [str(threat) for threat in recognizer.threats],
        "sets": list(sets),
        "sources": sources,
        "places": [(round(place.longitude, 6), round(place.latitude, 6), len(place.passes)) for place in places],
        "lines": [line.points.tolist() for line in lines],
    }
    file.write("]," + _script(rest)[1:] + bottom)


def _script(value: object) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _thumbnail(crop: Path) -> str | None:
    with suppress(SourceError):  # the user may have deleted an earlier run's
        pixels = read_picture(crop)
        if (scale := _THUMBNAIL / max(pixels.shape[:2])) < 1:
            size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1]
        return "data:image/jpeg;base64," + base64.b64encode(data.tobytes()).decode()
    return None
