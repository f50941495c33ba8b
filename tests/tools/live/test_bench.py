import json
import math
from types import SimpleNamespace

import cv2
import pytest

from signproof.pipeline.live import heat
from signproof.pipeline.timing import Times
from signproof.tools.commands import bench
from signproof.tools.live import mlperf, sweep
from signproof.tools.live.profile import Profile, load_profile


@pytest.fixture
def quick(monkeypatch):
    times = dict.fromkeys(("live_ms", "shedding_ms", "all_proven_ms"))
    monkeypatch.setattr(bench, "worst_case", lambda *_: {"signs": 0, **times})


def test_mlperfs_rule():
    assert [mlperf.frames_needed(share) for share in (0.9, 0.95, 0.99)] == [64, 130, 662]
    chances = [math.comb(1000, slow) * 0.1**slow * 0.9 ** (1000 - slow) for slow in range(100)]
    allowed, times = mlperf.allowed_slow(1000, 0.9), Times()
    assert sum(chances[: allowed + 1]) <= 0.01 < sum(chances[: allowed + 2])
    for ms in range(1, 65):
        assert mlperf.bounds(times)["p90"]["bound_ms"] is None
        times.add(ms)
    assert mlperf.bounds(times)["p90"]["bound_ms"] == 64


def test_a_run_is_reported_plotted_and_gated(command, clip, tmp_path, monkeypatch):
    (tmp_path / "thermal_zone0").mkdir()
    (tmp_path / "thermal_zone0/temp").write_text("55000")
    monkeypatch.setattr(heat, "ZONES", tmp_path)
    done = command("bench", clip, "--seconds", 0.5, "--json", "--plot", tmp_path / "a.png", "--budget-ms", 0.001)
    (summary,) = done.records
    assert (done.status, summary["status"], summary["overruns"]) == (1, "complete", summary["frames"])
    assert (
        list(summary["stages_ms"]) == ["decode", "detect", "read", "track", "certify"] and "over the budget" in done.err
    )
    assert summary["worst_case"]["signs"] > 100 and summary["temperature_c"]["max"] == 55
    assert summary["memory_mb"]["peak"] > 50 and summary["cpu_percent"] > 0 and summary["dropped"] == 0
    assert cv2.imread(str(tmp_path / "a.png")).std() > 10


def test_a_paced_run_beside_an_earlier_one(command, clip, tmp_path, quick):
    first = command("bench", clip, "--seconds", 0.4, "--paced", "--json").records[0]
    assert first["mode"] == "paced" and first["frames"] <= 10 * first["seconds"] + 6
    for ms, status in ((1e6, 0), (0.001, 1)):
        earlier = first | {"latency_ms": dict.fromkeys(first["latency_ms"], ms)}
        (tmp_path / "a.json").write_text(json.dumps(earlier, indent=status or None))
        done = command("bench", clip, "--seconds", 0.05, "--compare", tmp_path / "a.json", "--tolerance", 10)
        assert done.status == status and "the runs differ in  mode" in done.out and "p99 needs 662" in done.out


def test_a_sweep_saves_a_profile_that_loads(command, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "SIZES", ((320, 180), (640, 360)))
    monkeypatch.setattr(sweep, "THREADS", (1,))
    saved = tmp_path / "mine.toml"
    *trials, summary = command("bench", clip, "--sweep", "--seconds", 0.02, "--save-profile", saved, "--json").records
    assert [(t["backend"], t["size"][0]) for t in trials] == [(b, w) for b in ("onnx", "tflite") for w in (320, 640)]
    profile, chosen = load_profile(saved), summary["recommended"]
    assert (profile.backend, list(profile.camera.size), profile.source) == (
        chosen["backend"],
        chosen["size"],
        "/dev/video0",
    )


def test_the_recommendation_is_the_largest_size_that_fits_at_the_least_cost():
    def trial(width, p99, cpu):
        profile = Profile(camera=type(Profile().camera)((width, 360)))
        return sweep.Trial(profile, SimpleNamespace(latency_ms={"p99": p99}), {"cpu_ms": cpu})

    tried = [trial(640, 5, 5), trial(1280, 12, 30), trial(1280, 20, 18), trial(1920, 30, 9)]
    assert sweep.recommend(tried) is tried[2]
    assert sweep.recommend([trial(640, 70, 1), trial(1280, 200, 1)]).settings()["fps"] == 10


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--plot", "a.svg"], 2, ".png"),
        (["--plot", "missing/a.png"], 2, "folder is missing"),
        (["--compare", __file__], 2, "not the output"),
        (["--tolerance", 5], 2, "needs --compare"),
        (["--sweep", "--paced"], 2, "cannot be used"),
        (["--peer", __file__], 2, "not a model"),
        ([], 1, "No such file"),
        (["--paced"], 1, "No such file"),
        (["--sweep"], 1, "No such file"),
    ],
)
def test_what_cannot_be_measured_is_refused(command, words, status, cause):
    done = command("bench", "missing.mp4", *words)
    assert done.status == status and cause in done.err
