"""Reading GPS tracks: GPX, NMEA, and what ExifTool finds inside a video."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from functools import reduce
from operator import xor
from pathlib import Path
from typing import NamedTuple

from ..errors import SourceError

TRACK_SUFFIXES = (".gpx", ".nmea", ".nma", ".gps", ".log")
MAX_TRACK_BYTES = 200_000_000
_EMBEDDING = (".mp4", ".m4v", ".mov", ".avi", ".ts", ".mts", ".m2ts")
_EXIFTOOL_LIMIT_S = 600
_TIME = r"(\d{4})[-:](\d\d)[-:](\d\d)[T ](\d\d):(\d\d):(\d\d(?:\.\d+)?) ?(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?"
_SENTENCE = rb"\$([A-Z]{2}(?:RMC|GGA),[^*$\r\n]*)(?:\*([0-9A-Fa-f]{2}))?"
_DAY = 86_400


class Fix(NamedTuple):
    """NaN stands for what is not known: a receiver that has no position still tells the time."""

    #: Seconds since 1970.
    time: float
    latitude: float
    longitude: float
    #: Seconds into the video, where the camera says so.
    elapsed: float = math.nan


def parse_time(text: str) -> float | None:
    """ISO 8601 or ExifTool's spelling, as seconds since 1970. Without a zone it is UTC."""
    found = re.fullmatch(_TIME, text.strip())
    if not found:
        return None
    year, month, day, hour, minute = map(int, found.groups()[:5])
    try:
        time = datetime(year, month, day, hour, minute, tzinfo=timezone.utc).timestamp() + float(found[6])
    except ValueError:
        return None
    zone = 3600 * int(found[8] or 0) + 60 * int(found[9] or 0)
    return time + (zone if found[7] == "-" else -zone)


def read_track(path: Path) -> list[Fix]:
    try:
        if path.stat().st_size > MAX_TRACK_BYTES:
            raise SourceError(f"{path}: a track may be up to {MAX_TRACK_BYTES // 10**6} MB")
        fixes = list(_gpx(path) if path.suffix.lower() == ".gpx" else _nmea(path.read_bytes()))
    except OSError as fault:
        raise SourceError(f"{path}: {fault.strerror}") from None
    if not any(map(is_placed, fixes)):
        raise SourceError(f"{path}: it holds no point with both a position and a time")
    return fixes


def is_placed(fix: Fix) -> bool:
    # Receivers write zeros until they have a position.
    return abs(fix.latitude) <= 90 and abs(fix.longitude) <= 180 and bool(fix.latitude or fix.longitude)


def _gpx(path: Path) -> Iterator[Fix]:
    from xml.etree.ElementTree import ParseError, iterparse

    count = 0
    try:
        with path.open("rb") as file:
            for _, element in iterparse(file):
                if element.tag.rpartition("}")[2] != "trkpt":
                    continue
                time = parse_time(element.findtext("{*}time") or "")
                if time is not None:
                    place = [_number(element.get(name)) for name in ("lat", "lon")]
                    yield Fix(time, *([math.nan] * 2 if element.findtext("{*}fix") == "none" else place))
                    count += 1
                element.clear()
    except (ParseError, ValueError, LookupError) as fault:
        # A logger that loses power leaves its file unclosed, and the points before that are good.
        if not count or getattr(fault, "code", 0) not in (3, 5, 6):
            raise SourceError(f"{path}: not a GPX file: {fault}") from None


def _nmea(data: bytes) -> Iterator[Fix]:
    """RMC sentences, or without them GGA's, which have no date and so count from 1970."""
    rows = [
        body.decode("ascii", "replace").split(",")
        for body, checksum in re.findall(_SENTENCE, data)
        if not checksum or reduce(xor, body) == int(checksum, 16)
    ]
    dated, last = any(row[0].endswith("RMC") for row in rows), 0.0
    for row in rows:
        if len(row) < 10 or row[0].endswith("RMC") != dated:
            continue
        day = f"20{row[9][4:]}-{row[9][2:4]}-{row[9][:2]}" if dated else "1970-01-01"
        time = parse_time(f"{day}T{row[1][:2]}:{row[1][2:4]}:{row[1][4:]}")
        if time is None:
            continue
        last = time if dated else time + _DAY * max(0, round((last - time) / _DAY))
        valid, (north, pole, east, side) = (row[2] == "A", row[3:7]) if dated else (row[6] not in ("", "0"), row[2:6])
        yield Fix(last, _degrees(north, pole, "NS") if valid else math.nan, _degrees(east, side, "EW"))


def _degrees(text: str, letter: str, letters: str) -> float:
    degrees, minutes = divmod(_number(text), 100)
    if minutes >= 60 or letter not in tuple(letters):
        return math.nan
    return (degrees + minutes / 60) * (1 if letter == letters[0] else -1)


def _number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def has_exiftool() -> bool:
    return shutil.which("exiftool") is not None


def embedded_track(video: Path) -> list[Fix] | None:
    """None if ExifTool is absent or cannot finish."""
    program = shutil.which("exiftool")
    if not program or video.suffix.lower() not in _EMBEDDING:
        return [] if program else None
    import subprocess

    tags = ["-GPSDateTime", "-GPSLatitude", "-GPSLongitude", "-SampleTime", "-GPSMeasureMode", "-GPSStatus", "-Text"]
    words = [program, "-ee", "-n", "-json", "-G3", "-api", "LargeFileSupport=1", *tags, os.path.abspath(video)]
    try:
        done = subprocess.run(words, capture_output=True, timeout=_EXIFTOOL_LIMIT_S, stdin=subprocess.DEVNULL)
        (found,) = json.loads(done.stdout.decode(errors="replace"))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    samples: dict[str, dict[str, object]] = {}
    for key, value in found.items():
        document, _, tag = key.partition(":")
        if document.startswith("Doc"):
            samples.setdefault(document, {})[tag] = value
    return list(_samples(samples.values()))


def _samples(samples: Iterable[dict[str, object]]) -> Iterator[Fix]:
    for sample in samples:
        time, elapsed = parse_time(str(sample.get("GPSDateTime", ""))), _number(sample.get("SampleTime"))
        if "GPSLatitude" in sample and (time is not None or not math.isnan(elapsed)):
            void = sample.get("GPSMeasureMode") == 0 or sample.get("GPSStatus") == "V"
            latitude = math.nan if void else _number(sample["GPSLatitude"])
            yield Fix(elapsed if time is None else time, latitude, _number(sample.get("GPSLongitude")), elapsed)
        elif "Text" in sample:  # ExifTool leaves NMEA in a subtitle track as it is
            yield from (fix._replace(elapsed=elapsed) for fix in _nmea(str(sample["Text"]).encode(errors="replace")))
