"""The audit is also the gradient search for escapes: it must find none, and must find one from a broken bound."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from signproof.pipeline import Noise, Sticker
from signproof.pipeline.proof import sticker
from signproof.pipeline.proof.noise import NoiseExtractor
from signproof.tools.audit import gradient
from signproof.tools.audit.copies import Batch
from signproof.tools.audit.search import search
from signproof.tools.audit.surrogate import Surrogate

QUICK = ["--steps", 15, "--queries", 20, "--json"]


@pytest.fixture
def signs(stop, tmp_path):
    (tmp_path / "<b>set" / "stop").mkdir(parents=True)
    for index, dimming in enumerate((1, 3, 5, 8, 12)):
        cv2.imwrite(str(tmp_path / f"<b>set/stop/{index}.png"), cv2.resize(stop, (48 - 5 * index, 44)) // dimming)
    return tmp_path / "<b>set"


def test_no_escape(command, signs, photo, tmp_path, backend):
    (tmp_path / "gt.txt").write_text("road.png;476;126;523;173;14\n")
    cv2.imwrite(str(signs / "band.png"), np.pad(np.full((2, 10), 255, np.uint8), ((2, 16), (5, 5))))
    extras = ["--threat", "noise:8,sticker:0.3", "--scenes", tmp_path, "--stencils", signs / "band.png"]
    done = command("audit", signs, "--out", tmp_path / "out", "--backend", backend, *extras, *QUICK)
    (report,) = done.records
    assert (done.status, report["escapes"], report["clean"]["guarded_right"]) == (0, [], 100)
    for row in report["threats"].values():
        assert row["v_alone_right"] <= 40
        assert row["another_family"] <= 100 - row["family_certified"] < 100
    assert report["stencils"]["band, black or white"]["guarded_right"] == 100
    assert report["detector"]["clean"] == {"signs": 1, "missed": 0, "another_label": 0}
    page = (tmp_path / "out" / "audit.html").read_text()
    assert "&lt;b&gt;set" in page and "<b>" not in page and "://" not in page


@pytest.mark.parametrize("threat", ["noise:8", "sticker:0.6"])
def test_a_broken_bound_fails_the_audit(command, signs, tmp_path, monkeypatch, de, threat):
    bounds, reach = NoiseExtractor.bounds, sticker._reach
    monkeypatch.setattr(
        NoiseExtractor, "bounds", lambda self, pixels, noise: bounds(self, pixels, Noise(noise.size // 4))
    )
    monkeypatch.setattr(sticker, "_reach", lambda length, covered, *voters: reach(length, covered // 4, *voters))
    done = command("audit", signs, "--out", tmp_path, "--backend", de.backend, "--threat", threat, *QUICK)
    assert done.status == 1 and "escaped" in done.err
    escape = done.records[0]["escapes"][0]
    assert de.read(cv2.imread(str(tmp_path / escape["attacked"]))).allowed - set(escape["certificate"])


@pytest.mark.parametrize("threat", [Noise(5), Sticker(0.2)])
def test_attacks_use_their_whole_budget_and_no_more(stop, threat):
    random, pictures = np.random.default_rng(0), [stop // 2, stop[:21, :33] // 2]
    found = gradient.attack(Batch(pictures), threat, lambda x: x.sum((1, 2, 3)), 10, random)
    found += [search(picture, threat, lambda x: float(x.sum()), 400, random, np.inf) for picture in pictures]
    for clean, attacked in zip(pictures * 2, found, strict=True):
        change = attacked.astype(int) - clean
        if isinstance(threat, Noise):
            assert np.abs(change).max() == 5
        else:
            assert (np.ptp(np.argwhere(change.any(2)), 0) + 1).tolist() == [threat.pixels(n) for n in clean.shape[:2]]


def test_the_surrogate_follows_the_deployed_files(de, stop):
    surrogate, batch = Surrogate(de), Batch([stop[::2] // 4, stop])
    smooth, deployed = surrogate(batch, batch.pixels), surrogate.deployed(stop[::2] // 4)
    assert smooth.logits[0].argmax() == deployed.logits.argmax() == 14
    assert (smooth.noise[0].clamp(-8, 8) - deployed.noise).abs().mean() < 0.5
    assert (smooth.sticker[0] - deployed.sticker).abs().mean() < 1


@pytest.mark.parametrize(("activation", "copied"), [("Relu", True), ("Erf", False)])
def test_a_users_v_is_attacked_through_its_own_gradients_where_it_can_be_copied(
    command, signs, tmp_path, activation, copied
):
    weights = np.random.default_rng(0).normal(0, 1, (2, 3, 16, 16)).astype(np.float32)
    weights -= weights.mean((2, 3), keepdims=True)
    constants = [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(np.array([12, 0], np.float32), "b")]
    steps = [(activation, ["x"], ["a"]), ("Conv", ["a", "w", "b"], ["c"]), ("Flatten", ["c"], ["y"])]
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in (("x", [1, 3, 16, 16]), ("y", [1, 2])))
    graph = helper.make_graph([helper.make_node(*step) for step in steps], "v", [x], [y], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), tmp_path / "v.onnx")
    (tmp_path / "v.toml").write_text(
        'size = [16, 16]\nchannels = "rgb"\nscale = 1\noutput = "logits"\nlabels = ["stop", "yield"]'
    )
    words = ["--classifier", tmp_path / "v.onnx", "--threat", "noise:8", "--queries", 0, "--steps", 10, "--json"]
    (report,) = command("audit", signs, "--out", tmp_path, *words).records
    assert ("it uses Erf" not in report["attacks"][0]) == copied
    assert report["clean"]["v_alone_right"] == 100
    assert (report["threats"]["noise:8"]["v_alone_right"] == 0) == copied
