"""What a results folder remembers, in its hidden folder, so that a batch can be resumed or added to."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from signproof.pipeline import InputError, SourceError, Summary
from signproof.pipeline.files import write_atomically
from signproof.pipeline.footage.cards import OUTPUTS, WORK
from signproof.pipeline.footage.gps import has_exiftool
from signproof.pipeline.footage.route import Route
from signproof.pipeline.footage.segment import Opening, Part

from ..results import RECORDS, refuse_if_any
from . import parts

FORMAT_VERSION = 1
TABLE, SIGNS_MAP, TRIPS_MAP, REPORT = "signs.csv", "signs.geojson", "trips.geojson", "report.html"
#: The name of a file that a source's key begins.
_OURS = r".*-[0-9a-f]{12}(-\d+-\d+x\d+-\d+x\d+-[\w-]+)?\.(png|jpg|mp4)"


def key_of(path: str, repeat: int) -> str:
    """Readable, safe on any file system, and different for each path and for each time that one is given."""
    stem = re.sub(r"[^\w-]", "_", Path(path).stem[:30])
    return f"{stem}-{hashlib.sha256(os.fsencode(f'{repeat}:{path}')).hexdigest()[:12]}"


def stamp(path: str | Path) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.work = folder, folder / WORK
        #: Pictures and videos wait here until a record names them.
        self.staged = self.work / "files"

    @contextmanager
    def claimed(self, settings: dict[str, Any], sources: dict[str, str]) -> Iterator[dict[str, str]]:
        """Holds the folder for one run. Gives the names, by key, of the sources that only earlier runs had."""
        index = self.work / "index.json"
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file; --out needs a folder")
        if not index.exists():
            refuse_if_any(self.folder, (RECORDS, TABLE, SIGNS_MAP, TRIPS_MAP, REPORT, *OUTPUTS))
        self.work.mkdir(parents=True, exist_ok=True)
        with (self.work / "lock").open("w") as lock:
            if sys.platform != "win32":
                import fcntl

                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise InputError(f"another run is writing to {self.folder}") from None
            earlier = self._earlier(index, settings) if index.exists() else {}
            earlier = {key: name for key, name in earlier.items() if key not in sources and self._file(key).exists()}
            _write(index, {"settings": settings, "sources": earlier | sources})
            for scratch in (*self.work.glob(".*.part"), *self.staged.glob("*/.*.part")):
                scratch.unlink(missing_ok=True)
            yield earlier

    def _earlier(self, index: Path, settings: dict[str, Any]) -> dict[str, str]:
        known = _read(index)
        if not known or not all(isinstance(known.get(name), dict) for name in ("settings", "sources")):
            raise InputError(f"{index} is damaged or from a later release; choose another folder for --out")
        for name, value in settings.items():
            if (before := known["settings"].get(name)) != value:
                change = f"another {name} ({_short(before)}, not {_short(value)})"
                raise InputError(f"{self.folder} already holds results made with {change}; choose another folder")
        return known["sources"]

    def save(self, key: str, before: list[int] | None, rows: list[dict[str, Any]], **how: bool) -> None:
        # A mistyped name is not worth remembering.
        if before:
            _write(self._file(key), {"stamp": before, **how, "parts": rows})

    def load(self, key: str) -> tuple[dict[str, Any], list[Part]]:
        stored = _read(self._file(key)) or {}
        try:
            return stored, [parts.from_json(row) for row in stored["parts"]]
        except (KeyError, TypeError, ValueError):
            return {}, []

    def is_done(self, key: str, path: str, edges: bool, embedded: bool, video: bool) -> bool:
        """Whether this very file was read to its end, giving all that is now wanted, and all that is still here."""
        stored, found = self.load(key)
        # A card that has been pulled out must not cost what was read from it.
        if found and stamp(path) is None:
            return True
        if not found or not isinstance(summary := found[-1], Summary) or summary.status != "complete":
            return False
        if stamp(path) != stored.get("stamp") or (edges and not stored.get("edges")):
            return False
        if isinstance(opening := found[0], Opening) and (
            (video and "video" not in summary.files) or (embedded and opening.fixes is None and has_exiftool())
        ):
            return False
        names = [name for part in found for name in parts.files_in(part)]
        return all((self.folder / name).exists() or (self.staged / name).exists() for name in names)

    def save_route(self, key: str, route: Route | None, error: str | None) -> None:
        """For later runs into this folder, which may not have this source's card."""
        kept = route and {"origin": route.origin, "rows": route.rows.tolist(), "start": route.start}
        if kept or error or self._file(f"{key}.route").exists():
            _write(self._file(f"{key}.route"), {"route": kept, "error": error})

    def load_route(self, key: str) -> Route | None:
        stored = _read(self._file(f"{key}.route")) or {}
        if stored.get("error"):
            raise SourceError(stored["error"])
        kept = stored.get("route")
        return Route(kept["origin"], np.array(kept["rows"]), kept["start"]) if kept else None

    def publish(self, name: str) -> None:
        if (self.staged / name).exists():
            _move(self.staged / name, self.folder / name)

    def tidy(self, published: set[str], stored: set[str]) -> None:
        """Withdraws the files that no record names now, and deletes those that none could."""
        for root, wanted in ((self.folder, published), (self.staged, stored)):
            for file in [
                file for part in OUTPUTS for file in (root / part).glob("*") if re.fullmatch(_OURS, file.name)
            ]:
                name = file.relative_to(root).as_posix()
                if name not in wanted and name in stored:
                    _move(file, self.staged / name)
                elif name not in wanted:
                    file.unlink()

    @contextmanager
    def writing(self, name: str, encoding: str = "utf-8") -> Iterator[TextIO]:
        """The file takes its name only once it is whole."""
        scratch = self.work / f".{name}.part"
        try:
            with scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(self.folder / name)
        finally:
            scratch.unlink(missing_ok=True)

    def records(self) -> Iterator[dict[str, Any]]:
        with (self.folder / RECORDS).open(encoding="utf-8") as file:
            yield from map(json.loads, file)

    def _file(self, key: str) -> Path:
        return self.work / f"{key}.json"


def _move(old: Path, new: Path) -> None:
    new.parent.mkdir(parents=True, exist_ok=True)
    old.replace(new)


def _write(path: Path, body: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format_version": FORMAT_VERSION} | body).encode())


def _read(path: Path) -> dict[str, Any] | None:
    try:
        body = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return body if isinstance(body, dict) and body.get("format_version") == FORMAT_VERSION else None


def _short(value: object) -> str:
    return "none" if value is None else re.sub(r"\b([0-9a-f]{8})[0-9a-f]{56}\b", r"\1", str(value))
