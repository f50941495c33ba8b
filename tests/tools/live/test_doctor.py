import os

import pytest

from signproof.pipeline.live import heat


@pytest.fixture
def doctor(command):
    def run(*words):
        done = command("doctor", *words, "--json")
        assert all(check["fix"] for check in done.records if check["status"] != "ok")
        return done.status, {check["name"]: check for check in done.records}

    return run


def test_a_sound_machine_passes(doctor, photo, tmp_path, monkeypatch):
    monkeypatch.setattr(heat, "ZONES", tmp_path)
    status, checks = doctor(photo)
    assert status == 0 and "640x400" in checks["camera"]["detail"]
    assert {checks[name]["status"] for name in ("bundle", "onnx", "tflite", "provider", "camera", "heat")} == {"ok"}


@pytest.mark.parametrize(("bits", "status", "fix"), [("0x50005", "fault", "5 V"), ("0x80000", "warning", "heat sink")])
def test_each_fault_comes_with_its_fix(doctor, tmp_path, monkeypatch, bits, status, fix):
    (tmp_path / "thermal_zone0").mkdir()
    (tmp_path / "thermal_zone0/temp").write_text("84000")
    (tmp_path / "vcgencmd").write_text(f"#!/bin/sh\necho throttled={bits}")
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setattr(heat, "ZONES", tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    code, checks = doctor("/dev/video987", "--provider", "cuda")
    assert code == 1 and {checks[name]["status"] for name in ("camera", "provider", "heat")} == {"fault"}
    assert checks["throttling"]["status"] == status and fix in checks["throttling"]["fix"]


def test_damage_to_a_file_that_this_back_end_never_opens_is_found(doctor, bundle_copy):
    (bundle_copy / "finder.tflite").write_bytes(b"")
    status, checks = doctor("/dev/video987", "--model", bundle_copy)
    assert status == 1 and "finder.tflite does not match" in checks["bundle"]["detail"]
