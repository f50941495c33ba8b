"""The installer runs for real, on Debian's Python and into a scratch root."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from loopback import PATIENCE_S, program, running

from signproof.firmware_configs import install
from signproof.pipeline.live.cameras import CameraSettings, csi_pipeline
from signproof.pipeline.live.log import read_log

UNIT = (install.HERE / install.UNIT).read_text()
DEBIAN = "/usr/bin/python3"
needs_systemd = pytest.mark.skipif(not program("systemd-analyze"), reason="needs systemd")


def installer(root, *words, python=DEBIAN):
    # Constraints that are meant for the tests' own environment have no place in the board's.
    environment = {name: value for name, value in os.environ.items() if name != "PIP_CONSTRAINT"}
    command = [python, install.__file__, "--root", root, *words]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_a_32_bit_system_gets_a_clear_message(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(install.sys, "maxsize", 2**31 - 1)
    assert install.main(["rpi4", "--root", str(tmp_path), "--dry-run"]) == 1
    assert "Flash the 64-bit image" in capsys.readouterr().err


def test_pip_may_not_hide_what_the_system_has():
    listed = ["numpy>=1.24", "opencv-python-headless>=4.6", "av>=17", "onnxruntime>=1.18", 'torch; extra == "train"']
    jetson = {"cv2": "", "onnxruntime": "", "numpy": "1.21.5"}
    assert (install.wheels(listed, jetson), install.numpy_pin(jetson)) == (
        ["numpy>=1.24", "av>=17"],
        ["numpy>=1.24,<2"],
    )
    assert (install.wheels(listed, {}), install.numpy_pin({})) == (listed[:4], [])
    assert install.numpy_pin({"numpy": "2.2.4"}) == ["numpy==2.2.4"]


def test_a_dry_run_changes_nothing(tmp_path):
    done = installer(tmp_path, "rpi5", "--dry-run", python=sys.executable)
    assert done.returncode == 0 and f"would: write {tmp_path}/etc/systemd/system/signproof.service" in done.stdout
    assert not list(tmp_path.iterdir()) and installer(tmp_path, "rpi6", python=sys.executable).returncode == 2


@needs_systemd
def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / install.UNIT
    unit.write_text(UNIT.replace("/opt/signproof/venv/bin/signproof", sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, install.UNIT in verified.stderr) == (0, False), verified.stderr
    scored = subprocess.run(
        ["systemd-analyze", "security", "--offline=yes", "--threshold=40", unit], capture_output=True
    )
    assert scored.returncode == 0, scored.stdout[-200:]
    assert not re.search(r"^(PrivateDevices|DeviceAllow|ProtectClock|PrivateTmp|DynamicUser)", UNIT, re.MULTILINE)


@needs_systemd
def test_install_run_through_gstreamer_install_again_and_uninstall(tmp_path, photo):
    if os.geteuid() or not Path(DEBIAN).exists() or not has_gstreamer():
        pytest.skip("needs root and Debian's python3-opencv")
    root, profile, raw = tmp_path / "root", tmp_path / "mine.toml", tmp_path / "road.bgrx"
    cv2.cvtColor(cv2.imread(str(photo)), cv2.COLOR_BGR2BGRA).tofile(raw)
    # The Jetson's own pipeline, with a file in place of NVIDIA's two elements.
    tail = csi_pipeline(0, CameraSettings()).partition("nvvidconv")[2].replace("sync=false", "sync=true")
    head = f"filesrc location={raw} ! rawvideoparse width=640 height=400 format=bgrx ! imagefreeze is-live=true"
    profile.write_text(f"[camera]\nsource = 'gst:{head}{tail}'\n[compute]\nbudget_ms = 60000\n")
    root.mkdir()
    done = installer(root, profile)
    assert done.returncode == 0, done.stdout + done.stderr
    config, venv = root / "etc/signproof/device.toml", root / "opt/signproof/venv"
    assert not [path for name in ("cv2", "numpy") for path in venv.glob(f"lib/*/site-packages/{name}")]
    packaged = {path.name for path in venv.glob("lib/*/site-packages/signproof/**/*")}
    assert re.search(r"^video:.*signproof", (root / "etc/group").read_text(), re.MULTILINE)
    assert config.stat().st_mode & 0o777 == 0o640 and config.stat().st_gid
    assert (root / "etc/systemd/system/multi-user.target.wants/signproof.service").is_symlink()

    command = [f"{root}{word}" if word[0] == "/" else word for word in re.search("ExecStart=(.*)", UNIT)[1].split()]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(tmp_path / "n"))
        notify.settimeout(PATIENCE_S)
        with running(command=command, NOTIFY_SOCKET=notify.getsockname()) as run:
            assert run.until(type="sighting")["label"] == "stop"
            assert [notify.recv(99), notify.recv(99)] == [b"STATUS=camera connected", b"READY=1"]
            assert run.stop()[1] == 0

    config.write_text(edited := config.read_text() + "threads = 2\n")
    assert installer(root, profile).returncode == 0 and config.read_text() == edited
    assert installer(root, "--uninstall").returncode == 0
    left = {str(path.parent.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
    assert left == {"etc", "etc/signproof", "var/lib/signproof"}
    assert [record["type"] for record in read_log(root / "var/lib/signproof")][-2:] == ["sign", "summary"]
    assert installer(root, "--uninstall", "--purge").returncode == 0 and not config.exists()
    assert {"rpi5.toml", "preview.html"} <= packaged


def has_gstreamer():
    script = "import cv2; assert cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)"
    return not subprocess.run([DEBIAN, "-I", "-c", script], capture_output=True).returncode
