"""The board's temperature."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

ZONES = Path("/sys/class/thermal")


def temperature() -> float | None:
    """Of the hottest zone, in degrees Celsius; None where there is no sensor."""
    found = []
    for zone in ZONES.glob("thermal_zone*"):
        # An Orin lists zones that are powered down, whose reads fail or give None.
        with suppress(OSError, ValueError, TypeError):
            found.append(int((zone / "temp").read_bytes()) / 1000)
    return max((degrees for degrees in found if -60 < degrees < 150), default=None)
