"""The files that a source stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from ..errors import SourceError
from .pictures import PICTURE_SUFFIXES

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".h264"})
_LIVE = re.compile(r"\w+://|/dev/video|(picamera|csi):\d+$")


def public_name(source: str | Path) -> str:
    """Without the password or token that a URL may hold."""
    return re.sub(r"^(\w+://)(?:.*@)?([^/?]*).*", r"\1\2", str(source))


def files_of(source: str | Path) -> list[Path]:
    """A file itself, or the pictures and videos under a folder, by name. Hidden ones are passed over."""
    files, faults = listing(source, lambda folder: False)
    for fault in faults:
        raise SourceError(f"{fault.filename}: {fault.strerror}")
    return files


def listing(source: str | Path, passed_over: Callable[[Path], bool]) -> tuple[list[Path], list[OSError]]:
    """`files_of`, with the faults of the folders that could not be listed."""
    if _LIVE.match(str(source)):
        raise SourceError(f"{public_name(source)}: cameras and URLs cannot be read; give a file or a folder")
    if not os.path.isdir(source):
        return [Path(source)], []
    files: list[Path] = []
    faults: list[OSError] = []
    for folder, folders, names in os.walk(source, onerror=faults.append):
        folders[:] = [name for name in folders if not name.startswith(".") and not passed_over(Path(folder, name))]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    files = sorted(file for file in files if file.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES)
    if not files and not faults:
        raise SourceError(f"{source}: the folder holds no pictures or videos")
    return files, faults
