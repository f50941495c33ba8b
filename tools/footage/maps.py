"""Signs and routes on the map, with the repeat passes of one sign grouped."""

from __future__ import annotations

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TextIO

import cv2
import numpy as np

from signproof.pipeline import Summary
from signproof.pipeline.footage.cards import faces_back
from signproof.pipeline.footage.route import LONGEST_GAP_S, METRES_A_DEGREE, Route
from signproof.pipeline.records import FORMAT_VERSION

#: Passes of one sign lie this near each other, with headings this alike.
NEAR_M, ALIKE_DEGREES = 30.0, 45.0
#: Two signs this soon after each other, on one trip, are two signs.
_SAME_PASS_S = 20.0
#: A route is drawn to within this.
_DETAIL_M = 2.0


class Pass(NamedTuple):
    id: int
    source: str
    time_s: float
    utc: str | None
    overruled: bool
    crop: str


@dataclass(eq=False)
class Place:
    """One physical sign, at the mean of the vehicle's positions as it passed."""

    number: int
    label: str
    latitude: float
    longitude: float
    heading: float | None
    #: From the earth's centre, in metres, which has no seam and no poles.
    point: tuple[float, float, float]
    passes: list[Pass] = field(default_factory=list)
    #: The trip that last passed it, and how far into that trip.
    last: tuple[str, float] = ("", 0.0)


class Line(NamedTuple):
    source: str
    trip: str | None
    #: Longitudes and latitudes.
    points: np.ndarray


def places_of(records: Iterable[dict[str, Any]]) -> list[Place]:
    places: list[Place] = []
    cells: dict[tuple[Any, ...], list[Place]] = defaultdict(list)
    elapsed: dict[str, float] = defaultdict(float)
    for record in records:
        if record["type"] == "summary":
            elapsed[record["trip"]] += record["seconds"] or 0
        if not (position := record.get("position")):
            continue
        latitude, longitude, heading = position["latitude"], position["longitude"], position["heading"]
        point, now = _point(latitude, longitude), (record["trip"], elapsed[record["trip"]] + record["time_s"])
        # A rear camera sees other signs than a front one does from the same spot.
        kind = record["label"], faces_back(record["source"])
        corners = itertools.product(*({int((v + step) // (2 * NEAR_M)) for step in (-NEAR_M, NEAR_M)} for v in point))
        near = [
            place for corner in corners for place in cells.get((kind, corner), ()) if _fits(place, point, heading, now)
        ]
        if near:
            place = min(near, key=lambda place: math.dist(place.point, point))
        else:
            places.append(place := Place(len(places) + 1, record["label"], latitude, longitude, heading, point))
            cells[kind, tuple(int(v // (2 * NEAR_M)) for v in point)].append(place)
        place.last = now
        place.passes.append(Pass(**{name: (record | position)[name] for name in Pass._fields}))
        place.latitude += (latitude - place.latitude) / len(place.passes)
        place.longitude = _wrapped(place.longitude + _wrapped(longitude - place.longitude) / len(place.passes))
    return places


def _fits(place: Place, point: tuple[float, ...], heading: float | None, now: tuple[str, float]) -> bool:
    if math.dist(place.point, point) > NEAR_M or (
        place.last[0] == now[0] and abs(place.last[1] - now[1]) < _SAME_PASS_S
    ):
        return False
    return heading is None or place.heading is None or abs(_wrapped(heading - place.heading)) <= ALIKE_DEGREES


def _point(latitude: float, longitude: float) -> tuple[float, float, float]:
    radius, up, round_ = math.degrees(METRES_A_DEGREE), math.radians(latitude), math.radians(longitude)
    return radius * math.cos(up) * math.cos(round_), radius * math.cos(up) * math.sin(round_), radius * math.sin(up)


def _wrapped(degrees: Any) -> Any:
    return (degrees + 180) % 360 - 180


def lines_of(route: Route, summary: Summary) -> Iterator[Line]:
    """Broken where the track has a gap, and at the antimeridian, as GeoJSON asks."""
    ends = [(time, route.at(time)) for time in (0, summary.seconds or 0)]
    rows = [(t - route.start, _wrapped(x), y) for t, y, x, _ in route.rows if 0 < t - route.start < ends[1][0]]
    table = np.array(sorted(rows + [(time, at.longitude, at.latitude) for time, at in ends if at])).reshape(-1, 3)
    steps = np.abs(np.diff(table, axis=0))
    for run in np.split(table[:, 1:], 1 + np.flatnonzero((steps[:, 0] > LONGEST_GAP_S) | (steps[:, 1] > 180))):
        if len(run) > 1:
            metres = ((run - run[0]) * METRES_A_DEGREE).astype(np.float32)
            corners = cv2.approxPolyDP(metres, _DETAIL_M, False).reshape(-1, 2).astype(float)
            if len(corners) > 1:
                yield Line(summary.source, summary.trip, (run[0] + corners / METRES_A_DEGREE).round(6))


def sign_feature(place: Place) -> dict[str, Any]:
    properties = {
        "place": place.number,
        "label": place.label,
        "heading": place.heading,
        "passes": len(place.passes),
        "overruled": any(one.overruled for one in place.passes),
        "signs": [one._asdict() for one in place.passes],
    }
    point = {"type": "Point", "coordinates": [round(place.longitude, 7), round(place.latitude, 7)]}
    return {"type": "Feature", "geometry": point, "properties": properties}


def line_feature(line: Line) -> dict[str, Any]:
    geometry = {"type": "LineString", "coordinates": line.points.tolist()}
    return {"type": "Feature", "geometry": geometry, "properties": {"source": line.source, "trip": line.trip}}


def write_features(file: TextIO, features: Iterable[dict[str, Any]]) -> None:
    file.write(f'{{"type": "FeatureCollection", "format_version": {FORMAT_VERSION}, "features": [')
    file.writelines(("," if index else "") + "\n" + json.dumps(feature) for index, feature in enumerate(features))
    file.write("\n]}\n")
