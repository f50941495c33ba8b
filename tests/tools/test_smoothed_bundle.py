import json

import cv2


def test_run_and_recheck(command, photo, tmp_path, backend):
    out, model = tmp_path / "out", ["--model", "de-pixeldp", "--backend", backend]
    sign, _ = command("run", photo, *model, "--out", out, "--json").records
    assert sign["certificates"] == [
        {"threat": "l2", "size": 0.25, "labels": ["stop", "unknown"], "failure_probability": 0.001}
    ]
    assert command("recheck", out, *model).status == 0
    sign["certificates"][0]["size"] = 3
    (out / "events.jsonl").write_text(json.dumps(sign))
    assert "contradict the l2:3 certificate" in command("recheck", out, *model).err


def test_threats_that_it_cannot_prove_are_errors(command, photo):
    assert "cannot prove noise:4" in command("run", photo, "--model", "de-pixeldp", "--threat", "noise:4").err
    assert "cannot prove l0:2" in command("run", photo, "--threat", "l0:2").err
    assert "smoothed" in command("verify", photo, "--model", "de-pixeldp").err


def test_the_audit_attacks_through_the_noise(command, stop, tmp_path):
    (tmp_path / "data/stop").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "data/stop/0.png"), stop // 3)
    words = ["--model", "de-pixeldp", "--threat", "l2:0.1,l2:4", "--steps", 15, "--out", tmp_path / "out", "--json"]
    (report,) = command("audit", tmp_path / "data", *words).records
    small, large = report["threats"].values()
    assert (small["family_certified"], small["another_family"], report["escapes"]) == (100, 0, [])
    assert (large["family_certified"], large["guarded_right"]) == (0, 0)
