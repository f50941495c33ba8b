"""An event log for a device whose power is cut without warning: numbered JSON Lines files in one folder."""

from __future__ import annotations

import errno
import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError

DEFAULT_LIMIT_MB = 64
#: The limit is shared among this many files, and the oldest goes whole.
_FILES = 16
#: A full disk takes old files too, but not these last: another program may be eating whatever is freed.
_KEPT = 4
_PATTERN = "events-" + "[0-9]" * 12 + ".jsonl"


def read_log(folder: str | Path) -> Iterator[dict[str, Any]]:
    """Oldest first, passing over damaged lines. It may be called while the log is being written."""
    for path in sorted(Path(folder).glob(_PATTERN)):
        with suppress(FileNotFoundError):
            yield from _records(path.read_bytes())


def _records(data: bytes) -> Iterator[dict[str, Any]]:
    for line in data.split(b"\n")[:-1]:
        with suppress(ValueError):
            # A block that never reached the disk reads as NULs, and the next record follows them on one line.
            record = json.loads(line.rpartition(b"\0")[2].decode())
            if isinstance(record, dict) and type(record.get("seq")) is int:
                yield record


class EventLog:
    """Order is by `seq`, which carries on from run to run. Files are named by their first, and never by the clock."""

    def __init__(self, folder: Path, limit_mb: float = DEFAULT_LIMIT_MB) -> None:
        self.folder, self._limit = folder, int(limit_mb * 1e6)
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        for path in created:
            _sync_folder(path.parent)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise InputError(f"{folder}: another run is writing this log") from None
        self._file: int | None = None
        self._size, self._seq = 0, 1
        for newest in self._paths()[-1:]:
            data = newest.read_bytes()
            self._size = data.rfind(b"\n") + 1
            self._seq = max([int(newest.stem[-12:]), *(record["seq"] + 1 for record in _records(data))])

    def write(self, record: dict[str, Any]) -> int:
        """Returns the record's `seq` once it is on the disk. After an `OSError`, the log is as it was."""
        line = (json.dumps({**record, "seq": self._seq}, allow_nan=False) + "\n").encode()
        while True:
            try:
                self._append(line)
                break
            except OSError as fault:
                self._release(undo=True)
                paths = self._paths()
                if fault.errno not in (errno.ENOSPC, errno.EDQUOT) or len(paths) <= _KEPT:
                    raise
                paths[0].unlink()
        self._seq += 1
        return self._seq - 1

    def close(self) -> None:
        self._release()
        os.close(self._lock)

    def _append(self, line: bytes) -> None:
        full = self._size > 0 and self._size + len(line) > self._limit // _FILES
        if self._file is None or full:
            self._open(full, len(line))
        assert self._file is not None
        written = 0
        while written < len(line):
            written += os.write(self._file, line[written:])
        os.fsync(self._file)
        self._size += len(line)

    def _open(self, fresh: bool, room: int) -> None:
        self._release()
        paths = self._paths()
        path = self.folder / f"events-{self._seq:012}.jsonl" if fresh or not paths else paths[-1]
        older = [other for other in paths if other != path]
        sizes = [other.stat().st_size for other in older]
        while len(older) > 1 and sum(sizes) + max(room, self._limit // _FILES) > self._limit:
            older.pop(0).unlink()
            sizes.pop(0)
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self._size = 0 if fresh else min(self._size, os.fstat(self._file).st_size)
        # Cuts off the half line that a power cut or a failed write left, which the next would join.
        os.ftruncate(self._file, self._size)
        # Syncing a new file does not make its name last.
        os.fsync(self._lock)

    def _release(self, undo: bool = False) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                if undo:
                    os.ftruncate(file, self._size)
            with suppress(OSError):
                os.close(file)

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob(_PATTERN))


def _sync_folder(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
