"""What `doctor` looks at. Whatever the profile needs and lacks is a fault; the rest are warnings."""

from __future__ import annotations

import os
import platform
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from signproof.pipeline import BackendError, BundleError, SourceError
from signproof.pipeline.backends import BACKENDS, import_onnxruntime
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.live.capture import Captured, open_capture
from signproof.pipeline.live.heat import temperature
from signproof.pipeline.live.names import camera_name, is_camera

from .. import options
from .profile import Profile
from .vitals import machine, system_text, throttling

_OPENCVS = ("opencv-python", "opencv-python-headless", "opencv-contrib-python", "opencv-contrib-python-headless")
_RUNTIMES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino")
_SERVICE = "if the service is running, it holds the camera: sudo systemctl stop signproof"
_CAMERA_FIXES = {
    "picamera": f"with the power off, reseat the ribbon cable; sudo apt install python3-picamera2; {_SERVICE}",
    "csi": f"choose the sensor in jetson-io.py, then sudo systemctl restart nvargus-daemon; {_SERVICE}",
    "gst": "try the pipeline in gst-launch-1.0, and use the system's OpenCV",
    "rtsp": "check the address, path, user and password, for instance with ffplay",
    "/dev/": f"plug it in, find its name under /dev/v4l/by-id, and join the group video; {_SERVICE}",
}
_SERVICE_LOG = Path("/var/lib/signproof")


class Finding(NamedTuple):
    name: str
    #: `ok`, `warning` or `fault`.
    status: str
    detail: str
    fix: str | None = None


def examine(args: Namespace, profile: Profile) -> Iterator[Finding]:
    yield from _system()
    yield from _models(args, profile)
    yield _camera(profile, needed=bool(args.source or args.device))
    yield from _heat(profile)
    yield from _outputs(profile)


def _installed(*names: str) -> dict[str, str]:
    found = {}
    for name in names:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def _system() -> Iterator[Finding]:
    if sys.maxsize < 2**32:
        yield Finding("system", "fault", "this system is 32-bit", "flash the 64-bit image")
    else:
        yield Finding("system", "ok", f"{machine()}; Python {platform.python_version()}")
    versions = _installed("signproof", "av", *_RUNTIMES, "ai-edge-litert", "picamera2", "paho-mqtt")
    versions |= {"numpy": np.__version__, "OpenCV": cv2.__version__}
    yield Finding("versions", "ok", ", ".join(f"{name} {version}" for name, version in versions.items()))
    for rivals in (_installed(*_OPENCVS), _installed(*_RUNTIMES)):
        if len(rivals) > 1:
            fix = f"pip uninstall {' '.join(rivals)}, then install only one"
            yield Finding("versions", "warning", f"{' and '.join(rivals)} overwrite each other's files", fix)


def _models(args: Namespace, profile: Profile) -> Iterator[Finding]:
    try:
        bundle = Bundle(profile.model)
        for name in bundle.manifest["files"]:
            bundle.read(name)
    except BundleError as fault:
        yield Finding("bundle", "fault", str(fault), "install signproof again, or copy the bundle again")
        return
    yield Finding("bundle", "ok", f"{profile.model}: {len(bundle.manifest['files'])} files match their checksums")
    for backend in BACKENDS:
        try:
            options.recognizer(Namespace(**vars(args) | {"provider": "cpu"}), backend)
            yield Finding(backend, "ok", "loads, and passes the start-up check")
        except BackendError as fault:
            if backend == profile.backend:
                yield Finding(backend, "fault", str(fault), "do as that says, or set the other backend in the profile")
                return
            yield Finding(backend, "warning", str(fault), f"nothing, unless you want --backend {backend}")
    if profile.backend == "onnx":
        placement = options.recognizer(args).bundle.placement
        offered = ", ".join(import_onnxruntime().get_available_providers())
        if placement.notices:
            # A provider that runs the detector and leaves the extractors to the CPU is working as meant.
            status = "warning" if placement.places["finder"] == profile.provider else "fault"
            fix = (
                'install an onnxruntime built for it (on a Jetson, NVIDIA\'s onnxruntime-gpu), or set provider = "cpu"'
            )
            yield Finding("provider", status, f"{'; '.join(placement.notices)}; onnxruntime offers {offered}", fix)
        else:
            yield Finding("provider", "ok", f"{profile.provider}; onnxruntime offers {offered}")


def _camera(profile: Profile, needed: bool) -> Finding:
    source, wanted = profile.source, profile.camera
    fix = next((fix for kind, fix in _CAMERA_FIXES.items() if source.lower().startswith(kind)), "check the file")
    first = last = None
    try:
        with closing(open_capture(source, wanted, loop=True)) as feed:
            # Long enough for the exposure to settle.
            while not (first and last and last.time - first.time >= 1.5):
                if isinstance(taken := feed.take(), Captured):
                    first, last = first or taken.frame, taken.frame
                elif taken and taken.state != "connected":
                    raise SourceError(f"{feed.name}: {taken.state}: {taken.detail}")
    except SourceError as fault:
        return Finding("camera", "fault" if needed else "warning", str(fault), fix)
    fps, size = (last.number - first.number) / (last.time - first.time), last.picture.shape[1::-1]
    detail = f"{camera_name(source)}: {size[0]}x{size[1]} at {fps:.0f} a second"
    if last.picture.mean() < 10 or last.picture.mean() > 245:
        fix = "uncover the lens, and set exposure_ms = 0"
        return Finding("camera", "warning", f"{detail}, and the picture is nearly black or white", fix)
    local = is_camera(source) and not source.lower().startswith(("rtsp", "gst"))
    if local and (size != wanted.size or fps < 0.8 * wanted.fps):
        asked = "{}x{} at {:g}".format(*wanted.size, wanted.fps)
        return Finding("camera", "warning", f"{detail}, not {asked}", "set a size and fps that it has; add light")
    return Finding("camera", "ok", detail)


def _heat(profile: Profile) -> Iterator[Finding]:
    degrees, cooling = temperature(), "fit a heat sink or a fan, and keep the board out of the sun"
    if degrees is not None and degrees >= profile.hot_c:
        yield Finding("heat", "fault", f"{degrees:.0f} C; work is shed from {profile.hot_c:g} C", cooling)
    else:
        yield Finding("heat", "ok", "no sensor" if degrees is None else f"{degrees:.0f} C")
    state = throttling()
    if state is None or not any(state.values()):
        yield Finding("throttling", "ok", "none since boot" if state else "not reported here")
        return
    causes = state["now"] or state["since_boot"]
    fix = "use a supply and cable that give 5 V at 3 A, or 5 A for a Pi 5" if "undervoltage" in causes else cooling
    when = "now" if state["now"] else "earlier"
    yield Finding("throttling", "fault" if state["now"] else "warning", f"{when}: {', '.join(causes)}", fix)


def _outputs(profile: Profile) -> Iterator[Finding]:
    if profile.mqtt and not _installed("paho-mqtt"):
        yield Finding("mqtt", "fault", "paho-mqtt is not installed", "pip install 'paho-mqtt>=2'")
    if not profile.log and not _SERVICE_LOG.exists():
        return
    log = Path(profile.log or _SERVICE_LOG).resolve()
    folder = next(path for path in (log, *log.parents) if path.exists())
    mount = next(path for path in (folder, *folder.parents) if os.path.ismount(path))
    kinds = re.findall(rf"^\S+ {re.escape(str(mount))} (\S+)", system_text("/proc/mounts"), re.MULTILINE)
    free = shutil.disk_usage(folder).free / 1e6
    if kinds and kinds[-1] in ("overlay", "tmpfs"):
        fix = "put it on a partition of its own, and with raspi-config's overlay set overlayroot=tmpfs:recurse=0"
        yield Finding("log", "warning", f"{log} is on {kinds[-1]}, which a power cut may empty", fix)
    elif free < profile.log_mb:
        yield Finding("log", "warning", f"{log} has {free:.0f} MB free", "free some space, or lower log_mb")
    else:
        yield Finding("log", "ok", f"{log} has {free:.0f} MB free")
