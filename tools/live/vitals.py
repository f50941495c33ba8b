"""What the machine says of this process and of itself. Each is None or empty where it does not say."""

from __future__ import annotations

import platform
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from ..cores import cores

#: By bit of `vcgencmd get_throttled`. Sixteen bits higher, each records that it has happened since boot.
THROTTLES = ("undervoltage", "frequency capped", "throttled", "soft temperature limit")


def system_text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def memory_mb(key: str = "VmRSS") -> float | None:
    """Resident now; or with `VmHWM`, the most so far."""
    found = re.search(rf"{key}:\s+(\d+) kB", system_text("/proc/self/status"))
    return round(int(found[1]) * 1024 / 1e6, 1) if found else None


def throttling() -> dict[str, list[str]] | None:
    if not shutil.which("vcgencmd"):
        return None
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        answer = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, text=True, timeout=5).stdout
        bits = int(answer.partition("=")[2], 16)
        return {
            when: [name for bit, name in enumerate(THROTTLES) if bits >> (bit + shift) & 1]
            for when, shift in (("now", 0), ("since_boot", 16))
        }
    return None


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", system_text("/proc/cpuinfo"))
    board = system_text("/proc/device-tree/model").strip("\0\n") or (processor[1] if processor else platform.system())
    return f"{board}, {platform.machine()}, cores: {cores()}"
