import itertools

import cv2
import numpy as np
import pytest
from makers import deployed, random_layers

from signproof.pipeline import L2, UNKNOWN, InputError, Noise, Recognizer, Sticker
from signproof.pipeline.proof.integer import twin
from signproof.pipeline.proof.noise import NoiseExtractor
from signproof.pipeline.proof.resample import resample
from signproof.tools.verify import COUNTEREXAMPLE, PROVEN, TIMED_OUT, Verifier
from signproof.tools.verify.integers import convolutions
from signproof.tools.verify.problem import Deadline
from signproof.tools.verify.signs import _boxes
from signproof.tools.verify.solve import solver

BOX = (476, 126, 524, 174)


@pytest.fixture(scope="module")
def verifier():
    return Verifier(Recognizer.load("de"))


@pytest.fixture(scope="module")
def dusk(scene):
    return scene // 10 + 5


def test_a_certified_sign_needs_no_search(verifier, stop):
    result = verifier(stop, Noise(1), timeout=0)
    assert (result.verdict, result.label, result.open) == (PROVEN, "stop", frozenset())


def test_a_counterexample_is_within_the_threat_and_reads_as_another_family(de, dusk):
    result = Verifier(de)(dusk, Noise(8), BOX)
    change = cv2.absdiff(result.counterexample, dusk)
    assert result.verdict == COUNTEREXAMPLE and change.max() <= 8 and change.sum() == change[126:174, 476:524].sum()
    assert de.read(result.counterexample, BOX).label == result.read_as not in de.pack.family(result.label) | {UNKNOWN}


def test_a_sticker_counterexample_is_one_sticker(verifier, stop):
    result = verifier(stop, Sticker(0.9))
    rows, columns = np.nonzero((result.counterexample != stop).any(2))
    assert (
        max(np.ptp(rows), np.ptp(columns)) < 44 and verifier.recognizer.read(result.counterexample).label in result.open
    )


def test_a_change_to_unknown_is_no_counterexample(dusk):
    # This V refuses every picture but the clean one, so the reading can change, though only to unknown.
    seen = []

    def fussy(crop):
        seen.append(crop.copy())
        return {"stop" if np.array_equal(crop, seen[0]) else UNKNOWN: 1}

    result = Verifier(Recognizer.load("de", classifier=fussy))(dusk, Noise(8), BOX, timeout=3)
    assert (result.label, result.verdict, result.counterexample) == ("stop", TIMED_OUT, None)


def test_no_time_is_no_proof(verifier, dusk):
    assert verifier(dusk, Noise(8), BOX, timeout=0).verdict == TIMED_OUT


def test_the_labels_that_can_be_allowed_are_those_that_brute_force_finds():
    verifier, pixels = Verifier(Recognizer.load("de")), np.array([[[3, 2, 30], [12, 14, 0]]], np.uint8)
    guard, pack = verifier.recognizer.guard, verifier.recognizer.pack
    layers = random_layers(np.random.default_rng(0), 3, [(4, 1, 13, 0), (6, 2, 2, 0), (len(pack.values), 1, 1, 0)])
    network, verifier._twin = deployed(layers, "onnx"), deployed(twin(layers), "onnx")
    changes = np.array(list(itertools.product((-1, 0, 1), repeat=6))).reshape(-1, *pixels.shape)
    evidence = np.array([network(resample(p)[None]).ravel() for p in (pixels + changes).clip(0).astype(np.uint8)])
    # Every third limit is just out of reach, and the rest just within it.
    limits = evidence.min(0).astype(int) - (np.arange(len(pack.values)) % 3 == 2)
    limits[pack.columns(["colour", "shape"])] = 255
    guard.noise, verifier._stages = NoiseExtractor(network, verifier._twin, limits), convolutions(layers, 32, 32)
    view, reachable = guard.view(pixels, None), pack.allowed(evidence <= limits).any(0)
    spurious = guard.possible(view, Noise(1)) & ~reachable
    assert spurious.any() and reachable.any()
    assert verifier.leak(view, Noise(1), spurious, solver("auto"), Deadline(60)) is None
    for label in np.eye(len(reachable), dtype=bool)[reachable][:8]:
        found = verifier.leak(view, Noise(1), label | spurious, solver("auto"), Deadline(60))
        assert pack.allowed(guard.noise.evidence(resample(found)) <= limits)[label]


def test_every_sticker_lies_within_some_box(verifier):
    random = np.random.default_rng(0)
    pixels = random.integers(1, 255, (6, 7, 3), np.uint8)
    boxes = list(_boxes(verifier.recognizer.guard.view(pixels, None), Sticker(0.3, 2)))
    for _ in range(30):
        picture = pixels.copy()
        for top, left in random.integers(-1, 7, (2, 2)):
            picture[max(top, 0) : top + 2, max(left, 0) : left + 3] = 255 * random.integers(0, 2, 3)
        assert any((low <= picture).all() and (picture <= high).all() for low, high in boxes)


def test_what_cannot_be_verified_is_refused(verifier, stop, dusk):
    for options in ({"claim": "shape"}, {"method": "guess"}, {"timeout": -1}):
        with pytest.raises(InputError):
            verifier(stop, Noise(4), **options)
    with pytest.raises(InputError, match="not smoothed"):
        verifier(stop, L2(0.25))
    with pytest.raises(InputError, match="at most 262,144 pixels"):
        verifier(cv2.resize(dusk[126:174, 476:524], (600, 600)), Noise(40))
    smoothed = Recognizer.load("de")
    del smoothed.bundle.manifest["noise"]
    with pytest.raises(InputError, match="is smoothed"):
        Verifier(smoothed)


def test_the_command_on_a_picture(command, photo, dusk, tmp_path, verifier):
    assert "stop  noise:1  proven by the certificate" in command("verify", photo, "--threat", "noise:1").out
    cv2.imwrite(str(photo), dusk)
    words = ["verify", photo, "--box", "476, 126, 524, 174", "--threat", "noise:8", "--out", tmp_path, "--json"]
    record, summary = command(*words).records
    assert verifier.recognizer.read(cv2.imread(record["file"]), record["box"]).label == record["read_as"]
    assert summary["verdicts"] == {PROVEN: 0, COUNTEREXAMPLE: 1, TIMED_OUT: 0}
    assert "already holds" in command(*words).err
    assert command("verify", photo, "--box", "1,2,3").status == 2


def test_the_command_draws_only_open_signs_from_a_set(command, stop, dusk, tmp_path):
    (tmp_path / "stop").mkdir()
    cv2.imwrite(str(tmp_path / "stop" / "day.png"), stop)
    cv2.imwrite(str(tmp_path / "stop" / "dusk.png"), dusk[126:174, 476:524])
    out = command("verify", tmp_path, "--threat", "noise:8").out
    assert "dusk.png" in out and "day.png" not in out and "Settled 1 of 1 open signs" in out
