"""Reading users' text files, and writing files whole."""

from __future__ import annotations

import os
from pathlib import Path

from .errors import SignproofError


def read_text(path: Path, error: type[SignproofError]) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as fault:
        raise error(f"{path}: {fault.strerror}") from None
    except UnicodeDecodeError:
        raise error(f"{path}: not UTF-8 text") from None


def write_atomically(path: Path, data: bytes) -> None:
    """A kill leaves the old file or the new one, never half of either."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with scratch.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
