"""`verify`."""

from __future__ import annotations

from .common import Commands


def declare(command: Commands) -> None:
    pass
