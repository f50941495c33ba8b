"""Board profiles, and their place among the command's options: what the user types wins."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from signproof.firmware_configs import INSTALLED_PROFILE, PROFILES, profile_names
from signproof.pipeline import InputError
from signproof.pipeline.backends import BACKENDS
from signproof.pipeline.files import read_text
from signproof.pipeline.live.cameras import CameraSettings
from signproof.pipeline.live.names import means_camera
from signproof.pipeline.live.shedding import DEFAULT_HOT_C
from signproof.pipeline.proof.threats import parse_threat
from signproof.pipeline.providers import PROVIDERS
from signproof.pipeline.settings import parse_toml, table_of
from signproof.pipeline.timing import DEFAULT_BUDGET_MS

from ..arguments.common import Unsaid

FORMAT_VERSION = 1
_KEYS: dict[str, dict[str, type]] = {
    "camera": {"source": str, "size": tuple, "fps": float, "rotation": int, "exposure_ms": float},
    "compute": {
        **{"model": str, "backend": str, "provider": str, "threads": int},
        **{"threats": list, "require_proof": str, "budget_ms": float, "hot_c": float},
    },
    "output": {"log": str, "log_mb": float, "mqtt": str, "preview": str},
}
_RECOGNIZERS = ("model", "backend", "provider", "threads", "require_proof")
_RANGES = {"threads": (1, 256), "budget_ms": (0.001, 60_000), "hot_c": (30, 150), "log_mb": (1, 1000)}


@dataclass(frozen=True)
class Profile:
    source: str = "/dev/video0"
    camera: CameraSettings = field(default_factory=CameraSettings)
    model: str = "de"
    backend: str = "onnx"
    provider: str = "cpu"
    threads: int = 1
    threats: list[str] | None = None
    require_proof: str | None = None
    budget_ms: float = DEFAULT_BUDGET_MS
    hot_c: float = DEFAULT_HOT_C
    log: str | None = None
    log_mb: float = 64
    mqtt: str | None = None
    preview: str | None = None

    def to_toml(self) -> str:
        values = asdict(self) | asdict(self.camera)
        lines = [f"format_version = {FORMAT_VERSION}"]
        for table, keys in _KEYS.items():
            given = [key for key in keys if values[key] is not None]
            lines += ["", f"[{table}]", *(f"{key} = {json.dumps(values[key], ensure_ascii=False)}" for key in given)]
        return "\n".join(lines) + "\n"


def load_profile(name: str | Path) -> Profile:
    path = PROFILES / f"{name}.toml" if name in profile_names() else Path(name)
    if not path.is_file():
        raise InputError(f"{name} is neither a profile's file nor one of {', '.join(profile_names())}")
    text = read_text(path, InputError)
    try:
        return _parse(parse_toml(text), path.absolute().parent)
    except InputError as fault:
        raise InputError(f"{path}: {fault}") from None


def _parse(top: dict[str, Any], folder: Path) -> Profile:
    if top.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"format_version is {top['format_version']!r}, and this release reads {FORMAT_VERSION}")
    table_of(top, "the profile", {"format_version": int} | dict.fromkeys(_KEYS, dict))
    camera, compute, output = (table_of(top.get(table, {}), f"[{table}]", keys) for table, keys in _KEYS.items())
    values = {"source": camera.pop("source", Profile.source)} | compute | output
    for key, (low, high) in _RANGES.items():
        if not low <= values.get(key, low) <= high:
            raise InputError(f"{key} must be from {low} to {high}, not {values[key]}")
    for key, choices in (("backend", BACKENDS), ("provider", tuple(PROVIDERS))):
        if values.get(key, choices[0]) not in choices:
            raise InputError(f"{key} must be one of {', '.join(choices)}, not {values[key]!r}")
    for text in filter(None, [*values.get("threats", []), values.get("require_proof")]):
        parse_threat(text)
    # Paths count from the profile, since a service has no folder of its own to count from.
    for key in ("source", "model", "log"):
        if values.get(key) and (key == "log" or os.path.exists(folder / values[key])):
            values[key] = str(folder / values[key])
    camera |= {"size": tuple(camera["size"])} if "size" in camera else {}
    return Profile(camera=CameraSettings(**camera), **values)


def settle(args: Namespace, source: str | None = None) -> Profile:
    """The profile with the typed options laid over it. `args` is brought to the same values."""
    source = None if source is None or means_camera(source) else source
    if args.device is None and source is None and INSTALLED_PROFILE.exists():
        args.device = str(INSTALLED_PROFILE)
    profile = Profile() if args.device is None else load_profile(args.device)
    typed = {
        key: value
        for key in (*_RECOGNIZERS, "budget_ms", "log", "mqtt", "preview")
        if (value := getattr(args, key, None)) is not None and not isinstance(value, Unsaid)
    }
    if typed.get("backend") == "tflite":
        typed.setdefault("provider", "cpu")
    profile = replace(profile, **typed, source=profile.source if source is None else source)
    for key in _RECOGNIZERS:
        setattr(args, key, getattr(profile, key))
    if args.threat is None and profile.threats is not None:
        args.threat = profile.threats or ["none"]
    return profile
