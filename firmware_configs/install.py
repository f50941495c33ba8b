#!/usr/bin/env python3
"""Install signproof as a service: sudo python3 firmware_configs/install.py rpi5

It runs on the system's own Python before anything is installed, so it stands alone.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
UNIT = "signproof.service"
_USERS = 'u signproof - "signproof" /var/lib/signproof\nm signproof video\nm signproof render\n'
_TREE = ("pyproject.toml", "README.md", "LICENSE", "pipeline", "export", "tools", "firmware_configs")

_SURVEY = """
import importlib.metadata as m, importlib.util as u, json
found = {name: "" for name in ("cv2", "onnxruntime", "picamera2", "ensurepip") if u.find_spec(name)}
print(json.dumps(found | ({"numpy": m.version("numpy")} if u.find_spec("numpy") else {})))
"""
_REQUIREMENTS = "import importlib.metadata as m, json; print(json.dumps(m.requires('signproof')))"
_PROFILE = """
import json, sys
from signproof.pipeline import SignproofError
from signproof.pipeline.bundle import Bundle
from signproof.tools.live.profile import load_profile
try:
    profile = load_profile(sys.argv[1])
    Bundle(profile.model)
except SignproofError as fault:
    sys.exit(str(fault))
print(json.dumps({key: getattr(profile, key) for key in ("model", "backend", "provider")}))
"""


class InstallError(Exception):
    pass


def check_system(bits: int, version: tuple[int, ...]) -> None:
    # Of Python, and not of the kernel: 32-bit Pi OS runs a 64-bit kernel.
    if bits < 64:
        raise InstallError(
            "this system is 32-bit, and neither onnxruntime nor LiteRT is built for it. Flash the 64-bit image, "
            "which a Pi 4, 5 and Zero 2 W all run"
        )
    if version < (3, 10):
        raise InstallError("signproof needs Python 3.10 or later: Pi OS Bookworm, JetPack 6, or newer")


def wheels(requirements: list[str], system: dict[str, str]) -> list[str]:
    """What pip may install. Its OpenCV lacks GStreamer and its onnxruntime the GPU, so the system's come first."""
    kept = tuple(name for name, module in (("opencv", "cv2"), ("onnxruntime", "onnxruntime")) if module in system)
    return [line for line in requirements if "extra ==" not in line and not line.startswith(kept)]


def numpy_pin(system: dict[str, str]) -> list[str]:
    """The system's OpenCV and picamera2 are built against its numpy, and break under numpy 2 if that is 1."""
    if "numpy" not in system:
        return []
    recent = tuple(map(int, system["numpy"].split(".")[:2])) >= (1, 24)
    return [f"numpy=={system['numpy']}" if recent else "numpy>=1.24,<2"]


class Installer:
    def __init__(self, root: Path, dry: bool) -> None:
        self.root, self.dry, self.booted = root, dry, root == Path("/")
        self.home, self.settings = root / "opt/signproof", root / "etc/signproof"
        self.venv, self.config = self.home / "venv", self.settings / "device.toml"
        self.python, self.link = self.venv / "bin/python", root / "usr/local/bin/signproof"
        self.unit, self.users = root / "etc/systemd/system" / UNIT, root / "etc/sysusers.d/signproof.conf"

    def install(self, profile: Path) -> None:
        text = profile.read_bytes()
        system = self._prepare(picamera=bool(re.search(rb"(?m)^[^#]*[\"']picamera:", text)))
        pip: list[str | Path] = [self.python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        # pip does not count the system's OpenCV as the wheel that it stands in for.
        pip.append("--no-warn-conflicts")
        self._run(sys.executable, "-I", "-m", "venv", "--system-site-packages", self.venv)
        with tempfile.TemporaryDirectory() as scratch:
            # pip builds in place, and would leave root's files in the user's folder.
            self._do(f"copy the source to {scratch}", _copy_tree, Path(scratch))
            self._run(*pip, "--no-deps", "--force-reinstall", scratch)
        needed = ["<its requirements>"] if self.dry else wheels(_ask(self.python, _REQUIREMENTS), system)
        self._run(*pip, "--prefer-binary", *needed, "paho-mqtt>=2", *numpy_pin(system))

        # A second run keeps the owner's edits; only a different profile replaces them.
        original = self.settings / "as-installed.sha256"
        digest = hashlib.sha256(text).hexdigest()
        keep = self.config.exists() and original.exists() and original.read_text() == digest
        chosen = {} if self.dry else self._checked(self.config if keep else profile)
        if chosen.get("backend") == "tflite":
            self._run(*pip, "--prefer-binary", "ai-edge-litert>=1.2", *numpy_pin(system))
        if chosen.get("provider") in ("cuda", "tensorrt"):
            self._run(*pip, "--prefer-binary", "onnx>=1.16", *numpy_pin(system))
            own = [chosen["model"]] if os.path.isabs(chosen["model"]) else []
            self._run(self.python, "-I", "-m", "signproof.export.tensorrt_file", *own)

        self._write(self.users, _USERS.encode())
        self._run("systemd-sysusers", f"--root={self.root}", self.users)
        if keep:
            print(f"keep {self.config}")
        else:
            self._configure(text)
            self._write(original, digest.encode())
        self._write(self.unit, (HERE / UNIT).read_bytes())
        self._do(f"link {self.link}", self._link)
        self._run("systemctl", f"--root={self.root}", "--quiet", "enable", UNIT)
        if self.booted:
            # The first power cut may come at once.
            self._run("sync")
            self._run("systemctl", "daemon-reload")
            self._run("systemctl", "restart", "--no-block", UNIT)
        if not self.dry:
            print(f"Installed. Settings: {self.config}. Follow it with: journalctl -fu signproof")

    def uninstall(self, purge: bool) -> None:
        if self.unit.exists():
            if self.booted:
                self._run("systemctl", "stop", UNIT)
            self._run("systemctl", f"--root={self.root}", "--quiet", "disable", UNIT)
        data = [self.settings, self.root / "var/lib/signproof"]
        ours = [self.link] if self._owns_link() else []
        for path in [*ours, self.unit, self.users, self.home, self.root / "var/cache/signproof", *data * purge]:
            if os.path.lexists(path):
                self._do(
                    f"remove {path}", shutil.rmtree if path.is_dir() and not path.is_symlink() else os.unlink, path
                )
        if self.booted:
            self._run("systemctl", "daemon-reload")
        for path in data:
            if path.exists() and not purge:
                print(f"keep {path}; --purge removes it")

    def _prepare(self, picamera: bool) -> dict[str, str]:
        system: dict[str, str] = _ask(sys.executable, _SURVEY)
        wanted = {"ensurepip": "python3-venv"} | ({"picamera2": "python3-picamera2"} if picamera else {})
        missing = [package for module, package in wanted.items() if module not in system]
        if missing and self.booted:
            self._run("apt-get", "update")
            self._run("apt-get", "install", "--yes", "--no-install-recommends", *missing)
            system = _ask(sys.executable, _SURVEY)
        elif missing:
            print(f"skip installing {', '.join(missing)}, since --root is given")
        for name in sorted(system.keys() & {"cv2", "onnxruntime", "numpy"}):
            print(f"keep the system's {name} {system[name]}".rstrip())
        return system

    def _checked(self, profile: Path) -> dict[str, str]:
        chosen: dict[str, str] = _ask(self.python, _PROFILE, profile)
        folder = Path(chosen["model"])
        # The service cannot see home folders, and its copy of the profile has lost what lay beside it.
        hidden = folder.parts[1:2] in (("home",), ("root",)) or profile.parent in folder.parents
        if folder.is_absolute() and hidden and self.settings not in folder.parents:
            raise InstallError(f"the service could not read {folder}; copy it under {self.settings}, and name it there")
        return chosen

    def _configure(self, text: bytes) -> None:
        if self.config.exists():
            names = (self.settings / f"device.toml.{number}" for number in itertools.count(1))
            spare = next(name for name in names if not name.exists())
            self._do(f"move {self.config} to {spare}", self.config.rename, spare)
        # Not for all to read, since a URL in it may hold a password.
        self._write(self.config, text, private=True)

    def _owns_link(self) -> bool:
        return self.link.is_symlink() and Path(os.readlink(self.link)) == self.venv / "bin/signproof"

    def _link(self) -> None:
        if not os.path.lexists(self.link):
            self.link.parent.mkdir(parents=True, exist_ok=True)
            self.link.symlink_to(self.venv / "bin/signproof")
        elif not self._owns_link():
            print(f"{self.link} is another's, and is left as it is")

    def _write(self, path: Path, data: bytes, private: bool = False) -> None:
        def write() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(data)
            if private:
                groups = (line.split(":") for line in (self.root / "etc/group").read_text().splitlines())
                os.chown(file.name, 0, next(int(group[2]) for group in groups if group[0] == "signproof"))
            os.chmod(file.name, 0o640 if private else 0o644)
            os.replace(file.name, path)

        self._do(f"write {path}", write)

    def _run(self, *words: str | Path) -> None:
        command = list(map(str, words))
        self._do(shlex.join(command), subprocess.check_call, command)

    def _do(self, text: str, action: Callable[..., object], *given: object) -> None:
        print(f"would: {text}" if self.dry else text, flush=True)
        if not self.dry:
            action(*given)


def _copy_tree(scratch: Path) -> None:
    for name in _TREE:
        source = HERE.parent / name
        if source.is_dir():
            shutil.copytree(source, scratch / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, scratch)


def _ask(python: str | Path, script: str, *given: Path) -> Any:
    """Isolated, since the service will not see a user's own packages either."""
    done = subprocess.run([python, "-I", "-c", script, *given], capture_output=True, text=True)
    if done.returncode:
        raise InstallError(done.stderr.strip().splitlines()[-1] if done.stderr.strip() else f"{python} failed")
    return json.loads(done.stdout)


def main(argv: Sequence[str] | None = None) -> int:
    shipped = {path.stem: path for path in sorted(HERE.glob("profiles/*.toml"))}
    parser = argparse.ArgumentParser(description="Install signproof as a service that starts at boot.")
    parser.add_argument("profile", nargs="?", help=f"{', '.join(shipped)}, or a TOML file of your own")
    parser.add_argument("--dry-run", action="store_true", help="print each step and change nothing")
    parser.add_argument("--uninstall", action="store_true", help="remove all but the settings and the event log")
    parser.add_argument("--purge", action="store_true", help="with --uninstall, remove those too")
    parser.add_argument("--root", type=Path, default=Path("/"), help="install under this folder, and start nothing")
    args = parser.parse_args(argv)
    if bool(args.profile) == args.uninstall or (args.purge and not args.uninstall):
        parser.error(f"give a profile ({', '.join(shipped)}), or --uninstall [--purge]")
    profile = shipped.get(args.profile) or Path(args.profile or "")
    if args.profile and not profile.is_file():
        parser.error(f"{args.profile} is neither a profile's file nor one of {', '.join(shipped)}")
    try:
        if not args.uninstall:
            check_system(64 if sys.maxsize > 2**32 else 32, sys.version_info[:2])
            if not (HERE.parent / "pyproject.toml").exists():
                raise InstallError("run the installer from a clone of signproof")
        installer = Installer(args.root.resolve(), args.dry_run)
        if not args.dry_run and os.geteuid():
            raise InstallError("run it with sudo, or add --dry-run to see what it would do")
        if not args.dry_run and installer.booted and not Path("/run/systemd/system").exists():
            raise InstallError("this system does not run systemd")
        # The service's user must be able to read what root installs.
        os.umask(0o022)
        if args.uninstall:
            installer.uninstall(args.purge)
        else:
            installer.install(profile.resolve())
    except subprocess.CalledProcessError as fault:
        print(f"signproof: {shlex.join(fault.cmd)} failed; mend the cause and run the installer again", file=sys.stderr)
    except (InstallError, OSError) as fault:
        print(f"signproof: {fault}", file=sys.stderr)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
