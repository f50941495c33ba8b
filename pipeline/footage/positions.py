"""Laying a GPS track against a video's frames, to say where the vehicle was."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..errors import InputError, SourceError
from ..records import SignEvent, Summary
from .cards import name_of
from .gps import TRACK_SUFFIXES, Fix, is_placed, parse_time, read_track
from .route import REACH_S, YEAR_2005, Route, rows_of, utc
from .segment import Opening, Part, Stub

#: Time zones are multiples of a quarter of an hour. A camera's clock is taken to be within seconds of its receiver's.
_ZONE_S, _WIDEST_ZONE_S, _DRIFT_S = 900, 14 * 3600, 10
_CAMERA = r"(?i)[-_]?(front|rear|back|[fr][hl]?|[abci])$"


class Locator:
    def __init__(self, tracks: Sequence[str | Path] = (), offset: float | None = None, alone: bool = False) -> None:
        """`offset` is added to the camera's clock to give GPS time. A video that is `alone` owns the `tracks`."""
        if offset is not None and not math.isfinite(offset):
            raise InputError(f"the GPS offset must be a number of seconds, not {offset!r}")
        try:
            self._given = [fix for track in tracks for fix in read_track(Path(track))]
        except SourceError as fault:
            raise InputError(str(fault)) from None
        self._origin, self._offset, self._alone = ", ".join(map(str, tracks)), offset, alone
        self._rows = rows_of(self._given) if tracks else None
        self._tracks_in = lru_cache(maxsize=16)(_tracks_in)

    def has_track(self, video: str) -> bool:
        """If not, the video's own is needed."""
        return bool(self._given or self._sidecars(video))

    def route(self, video: str, opening: Opening) -> Route | None:
        """None if there is no track. One that does not fit the video is a `SourceError`."""
        if self._rows is not None:
            return self._aligned(video, opening, self._origin, self._given, self._rows, own=self._alone)
        faults = []
        for sidecar in self._sidecars(video):
            try:
                fixes = read_track(sidecar)
                return self._aligned(video, opening, str(sidecar), fixes, rows_of(fixes), own=True)
            except SourceError as fault:
                # Other things are called .log too.
                faults += [] if sidecar.suffix.lower() == ".log" and "holds no point" in str(fault) else [fault]
        for first in faults:
            raise first
        fixes = opening.fixes or []
        if not any(map(is_placed, fixes)):
            return None
        starts = [fix.time - fix.elapsed for fix in fixes if is_placed(fix) and not math.isnan(fix.elapsed)]
        start = float(np.median(starts)) if starts else _first(fixes, opening, video)
        return self._checked(video, opening, Route("embedded", rows_of(fixes), start + (self._offset or 0)))

    def _sidecars(self, video: str) -> list[Path]:
        """Named as the video is, beside it or in a GPS folder. A rear camera takes the front one's."""
        path = Path(video)
        tracks = self._tracks_in(path.parent)
        return tracks.get(path.stem.lower()) or tracks.get(path.name.lower()) or tracks.get(_shared(path.stem), [])

    def _aligned(
        self, video: str, opening: Opening, origin: str, fixes: list[Fix], rows: np.ndarray, own: bool
    ) -> Route:
        offset, seconds = self._offset or 0, opening.seconds or 0
        clock, local = _clock(video, opening)
        first, last = (min(fix.time for fix in fixes), rows[-1, 0]) if own else (rows[0, 0], rows[-1, 0])
        if clock is None or last < YEAR_2005:
            if not own:
                raise SourceError(f"{video}: its start cannot be found in {origin}, since one of them has no date")
            return self._checked(video, opening, Route(origin, rows, first + offset))
        # A track as long as its video shows which zone the camera's clock is in, and whether it marks the end.
        fits = own and last - first <= seconds + _DRIFT_S
        zone = _ZONE_S * round((first - clock) / _ZONE_S)
        if fits and local and abs(offset) < _ZONE_S / 2 and abs(zone) <= _WIDEST_ZONE_S:
            clock += zone if -_DRIFT_S <= first - clock - zone <= seconds else 0
        elif fits and not local and abs(last - clock) <= 1.5 < last - first and abs(first - clock + seconds) <= 1.5:
            clock -= seconds
        elif local and self._offset is None and self._rows is not None:
            cause = f"{video}: the camera's clock reads {utc(clock)[:19]} in an unknown time zone"
            raise SourceError(f"{cause}; give --gps-offset, the seconds to add to it for UTC (0 if it is UTC)")
        return self._checked(video, opening, Route(origin, rows, clock + offset))

    def _checked(self, video: str, opening: Opening, route: Route) -> Route:
        if not route.covers(opening.seconds or math.inf):
            first, last = route.rows[[0, -1], 0]
            spans = f"it runs from {utc(first)} to {utc(last)}, and the video starts at {utc(route.start)}"
            needed = f"--gps-offset {first - route.start + (self._offset or 0):.0f} would start them together"
            raise SourceError(f"{video}: the GPS track ({route.origin}) does not overlap the video: {spans}; {needed}")
        return route.during(opening.seconds or math.inf)


def placed(parts: Iterable[Part], locate: Callable[[Opening], Route | None]) -> Iterator[Part]:
    """One file's parts, with a position for each sign, and the track's origin or fault in the summary."""
    route, error = None, None

    def place(event: SignEvent) -> SignEvent:
        return replace(event, position=route.at(event.time_s or 0)) if route else event

    for part in parts:
        if isinstance(part, Opening):
            try:
                route = locate(part)
            except SourceError as fault:
                error = str(fault)
            part = part._replace(fixes=None)
        elif isinstance(part, SignEvent):
            part = place(part)
        elif isinstance(part, Stub):
            part = part._replace(candidates=[replace(c, event=place(c.event)) for c in part.candidates])
        elif isinstance(part, Summary):
            part = replace(part, gps=route.origin if route else None, gps_error=error)
        yield part


def _clock(video: str, opening: Opening) -> tuple[float | None, bool]:
    """The time of the first frame, and whether it may be local time and not UTC."""
    name, created = name_of(video), parse_time(opening.created or "")
    named, created = name.clock if name else None, created if created and created > YEAR_2005 else None
    if named is None or created is None:
        return named or created, created is None
    # The name marks the start. A creation time that marks the start or the end in another zone is UTC.
    for start in (created, created - (opening.seconds or 0)):
        zone = _ZONE_S * round((start - named) / _ZONE_S)
        if zone and abs(zone) <= _WIDEST_ZONE_S and abs(start - named - zone) <= 3:
            return named + zone, False
    return named, True


def _first(fixes: list[Fix], opening: Opening, video: str) -> float:
    """The start of a video that holds these fixes. A receiver that is still searching writes none."""
    first, last = min(fix.time for fix in fixes if is_placed(fix)), max(fix.time for fix in fixes)
    missing = (opening.seconds or 0) - (last - first)
    if missing <= 2 * REACH_S:
        return first
    clock = _clock(video, opening)[0]
    late = math.inf if clock is None else (first - clock + REACH_S) % _ZONE_S - REACH_S
    if late > missing + REACH_S:
        raise SourceError(f"{video}: its GPS track covers only part of it, and nothing says which part")
    return first - late


def _tracks_in(folder: Path) -> dict[str, list[Path]]:
    """The tracks for a folder's videos, by their own names and by those names without the camera's letter."""
    files: list[Path] = []
    for place in (folder, *(near / name for near in (folder, folder / "..") for name in ("GPS", "gps", "Gps"))):
        try:
            files += [place / name for name in os.listdir(place) if name.lower().endswith(TRACK_SUFFIXES)]
        except OSError:
            continue
    tracks: dict[str, list[Path]] = {}
    for file in sorted(
        files, key=lambda file: (TRACK_SUFFIXES.index("." + file.name.lower().rpartition(".")[2]), file)
    ):
        for key in {file.stem.lower(), _shared(file.stem)}:
            tracks.setdefault(key, []).append(file)
    return tracks


def _shared(stem: str) -> str:
    """Only a name with a time is sure to mean the same moment for another camera."""
    name = name_of(f"{stem}.mp4")
    return "/" + (re.sub(_CAMERA, "", stem) if name and name.clock else stem).lower()
