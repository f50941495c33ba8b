import errno
import fcntl
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from loopback import PATIENCE_S, SIGNPROOF, child, eventually

from signproof.firmware_configs import profile_names
from signproof.pipeline import InputError
from signproof.pipeline.live.log import read_log
from signproof.pipeline.live.records import Overflow
from signproof.tools.live import outlets
from signproof.tools.live.profile import load_profile
from signproof.tools.live.systemd import Notifier

AMPLE = ("--budget-ms", 60_000)


def test_a_replay_is_logged_as_it_is_printed_and_can_be_rechecked(command, clip, tmp_path):
    done = command("run", clip, "--replay", "--log", tmp_path / "log", "--out", tmp_path / "out", "--json", *AMPLE)
    assert (done.status, [r["type"] for r in done.records]) == (0, ["start", "camera", "sighting", "sign", "summary"])
    assert done.records == [record | {"logged": True} for record in read_log(tmp_path / "log")]
    assert command("recheck", tmp_path / "out").status == 0
    table = command("run", clip, "--replay", *AMPLE).out
    assert "s: stop, noise:4" in table and "frames dropped; median delay to a sighting" in table


def test_a_reader_that_never_reads_stalls_neither_the_camera_nor_the_log(photo, tmp_path):
    unread, output = os.pipe()
    os.write(output, bytes(fcntl.fcntl(output, fcntl.F_GETPIPE_SZ)))
    with child(*SIGNPROOF, "run", photo, "--replay", "--json", "--log", tmp_path, *AMPLE, stdout=output) as process:
        (summary,) = eventually(lambda: [record for record in read_log(tmp_path) if record["type"] == "summary"])
        assert (summary["status"], summary["frames"] + summary["dropped"], process.poll()) == ("complete", 15, None)
    os.close(unread), os.close(output)


def test_a_reader_that_leaves_ends_the_run_quietly(photo):
    gone, output = os.pipe()
    os.close(gone)
    words = [*SIGNPROOF, "run", photo, "--loop", "--json"]
    done = subprocess.run(words, stdout=output, stderr=subprocess.PIPE, timeout=PATIENCE_S)
    os.close(output)
    assert b"Traceback" not in done.stderr and b"Broken" not in done.stderr


def test_records_wait_for_a_full_disk_and_are_not_called_logged(monkeypatch):
    monkeypatch.setattr(outlets, "CAPACITY", 2)
    disk, passed = SimpleNamespace(full=True, records=[], folder="log"), []

    def write(record):
        if disk.full:
            raise OSError(errno.ENOSPC, "No space left on device")
        disk.records.append(record.get("n", record))
        return len(disk.records)

    disk.write, keeper = write, outlets.Keeper(disk, None, passed.append)
    for number in range(4):
        disk.full = number < 3
        keeper.add(outlets.Letter(Overflow(0), {"n": number}))
        assert keeper.failed == disk.full
    assert disk.records == [Overflow(2).to_json(), 2, 3]
    assert [letter.stamp["logged"] for letter in passed if letter.stamp] == [False, False, False, True]
    assert "No space left" in passed[0].record and "written again" in passed[-2].record


def test_a_clock_that_jumps_is_recorded():
    wall = [1e9]
    stamper = outlets.Stamper(lambda: wall[0])
    (before,) = stamper.letters(Overflow(1))
    wall[0] -= 86_400
    jump, after = stamper.letters(Overflow(1))
    assert jump.to_json()["jump_s"] == pytest.approx(-86_400, abs=2) and after.stamp["utc"].startswith("2001-09-08")
    assert after.stamp["uptime_s"] >= before.stamp["uptime_s"]


@pytest.mark.parametrize(
    ("owner", "expected"), [(os.getpid(), ["READY=1", "WATCHDOG=1"]), (1, ["READY=1"])], ids=["own", "other"]
)
def test_only_the_watchdogs_own_process_feeds_it(monkeypatch, owner, expected):
    monkeypatch.setenv("WATCHDOG_USEC", "600000000")
    monkeypatch.setenv("WATCHDOG_PID", str(owner))
    notifier, sent = Notifier(), []
    notifier.send = lambda message: not sent.append(message)
    notifier.frame(), notifier.frame()
    assert sent == expected


def test_shipped_profiles_load_and_survive_being_written(tmp_path):
    assert profile_names() == ["desktop", "orin-nano", "rpi-zero2w", "rpi4", "rpi5"]
    for profile in map(load_profile, profile_names()):
        (tmp_path / "own.toml").write_text(profile.to_toml(), encoding="utf-8-sig", newline="\r\n")
        assert load_profile(tmp_path / "own.toml") == profile


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[camera]\nrotaton = 180", "unknown key 'rotaton'"),
        ("[camra]", "unknown key 'camra'"),
        ("threads = 2", "unknown key 'threads'"),
        ("[camera]\nrotation = 45", "0, 90, 180 or 270"),
        ("[camera]\nsize = [1280]", "a width and a height"),
        ("[camera]\nfps = 0", "fps must be"),
        ("[camera]\nexposure_ms = 2000", "one frame"),
        ('[compute]\nthreads = "2"', "a whole number"),
        ("[compute]\nbudget_ms = nan", "budget_ms must be"),
        ('[compute]\nprovider = "gpu"', "provider must be"),
        ('[compute]\nthreats = ["nose:4"]', "not a threat"),
        ("format_version = 2", "this release reads 1"),
        ("[camera]\nsource = rtsp://me:secret@cam", "line 2"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, text, cause):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=f"own.toml: .*{cause}") as fault:
        load_profile(tmp_path / "own.toml")
    assert "secret" not in str(fault.value)


def test_a_profile_sets_what_the_user_did_not_type(command, photo, tmp_path):
    own = tmp_path / "own.toml"
    own.write_text(
        '[camera]\nsource = "road.png"\n[compute]\nbackend = "tflite"\nthreats = ["noise:2"]\nbudget_ms = 9000'
    )
    *_, sign, summary = command("run", "camera", "--device", own, "--json").records
    assert (sign["backend"], [c["size"] for c in sign["certificates"]], summary["budget_ms"]) == ("tflite", [2], 9000)
    for typed, backend in (((), "tflite"), (("--backend", "onnx"), "onnx")):
        sign, _ = command("run", photo, "--device", own, *typed, "--json").records
        assert sign["backend"] == backend


def test_a_provider_that_is_absent_is_reported_and_the_run_goes_on(command, photo):
    done = command("run", photo, "--replay", "--provider", "cuda", "--json", *AMPLE)
    start = done.records[0]
    assert (done.status, set(start["providers"].values())) == (0, {"cpu"}) and "failed to load" in start["notices"][0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--device", "rpi6"], "one of desktop"),
        (["--mqtt", "mqtt://localhost"], "add --replay"),
        (["--replay", "--video"], "for recorded files"),
        (["/dev/video987"], "one camera"),
        (["--replay", "--preview", "road.mp4"], "PORT or HOST:PORT"),
        (["--replay", "--mqtt", "mqtt://me:se/cret@localhost"], "percent-encoded"),
        (["--replay", "--mqtt", "localhost"], "must be mqtt://"),
    ],
)
def test_wrong_usage(command, photo, words, cause):
    done = command("run", photo, *words)
    assert done.status == 2 and cause in done.err and "cret" not in done.err


def test_the_manuals_profile_loads(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/device.md").read_text()
    (tmp_path / "own.toml").write_text(manual.partition("```toml")[2].partition("```")[0])
    profile = load_profile(tmp_path / "own.toml")
    assert (profile.camera.rotation, profile.log) == (180, str(tmp_path / "events"))
