from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from signproof.pipeline import InputError, Noise, Recognizer, Sticker
from signproof.pipeline.frames.pictures import overlaps
from signproof.pipeline.reading.decision import decide


def test_a_frame(de, scene):
    (sign,) = de(scene)
    assert (sign.label, sign.base_label, sign.overruled, sign.allowed) == ("stop", "stop", False, {"stop"})
    assert (sign.features["colour"], sign.features["shape"]) == ({"red"}, {"octagon"})
    assert overlaps(np.array(sign.box), np.array([476, 126, 524, 174])) > 0.85
    assert [(c.threat, c) for c in sign.certificates] == [(t, {"stop", "unknown"}) for t in (Noise(4), Sticker(0.15))]


@pytest.mark.parametrize("zoom", [0.5, 3, 6])
def test_frames_and_signs_of_any_size(de, scene, zoom):
    for picture in (scene, scene[110:190, 460:540]):
        assert [sign.label for sign in de(cv2.resize(picture, None, fx=zoom, fy=zoom))] == ["stop"]


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (5000, 2), (480, 640)])
def test_blank_frames(de, shape):
    assert de(np.zeros((*shape, 3), np.uint8)) == []


def test_forty_signs(de, scene):
    assert [sign.label for sign in de(np.tile(scene[100:200, 440:560], (5, 8, 1)))] == ["stop"] * 40


def test_noise_and_blanks_read_as_unknown(de):
    random = np.random.default_rng(0)
    pictures = [random.integers(0, 256, (40, 40, 3), np.uint8) for _ in range(20)]
    assert {de.read(p).label for p in pictures + [np.full((30, 30, 3), v, np.uint8) for v in (0, 128, 255)]} == {
        "unknown"
    }


def test_a_monochrome_camera_keeps_the_true_colour(de, stop):
    reading = de.read(cv2.cvtColor(cv2.cvtColor(stop, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR))
    assert reading.label == "stop"


def test_the_mask_is_exact_for_any_scores(de):
    random, pack = np.random.default_rng(0), de.pack
    for _ in range(300):
        scores = random.choice([0, 5e-324, 1e-30, 0.3, 1e308], len(pack.labels) + 1) * (random.random() < 0.9)
        kept, weights = (random.random(len(pack.values)) < 0.6, random.choice([1e-200, 1, 1e200], len(pack.labels)))
        reading, allowed = decide(pack, scores, kept, pack.feature_names, weights), pack.allowed(kept)
        assert (reading.probabilities[~allowed] == 0).all()
        assert reading.probabilities.sum() == pytest.approx(float(allowed.any()))
        assert reading.label in reading.allowed | {"unknown"}
        assert 0 <= reading.confidence <= 1


def test_hand_computed_renormalising(de):
    scores, weights = np.zeros(len(de.labels) + 1), np.ones(len(de.labels))
    scores[[14, 1, 2, -1]], weights[1] = (0.5, 0.1, 0.2, 0.2), 6
    kept = np.array([value != ("shape", "octagon") for value in de.pack.values])
    reading = decide(de.pack, scores, kept, (), weights)
    assert reading.probabilities[[14, 1, 2]] == pytest.approx([0, 0.75, 0.25])
    assert (reading.label, reading.base_label, reading.overruled) == ("speed-limit-30", "stop", True)
    assert reading.confidence == pytest.approx(0.6)


@pytest.mark.parametrize("score", [0, -1, np.nan, np.inf])
def test_a_hostile_v_is_overruled_and_changes_nothing_else(de, stop, score):
    def hostile(pixels):
        pixels[:] = 0
        return [1 if label == "speed-limit-80" else score for label in de.labels]

    guarded, picture = Recognizer.load("de", de.backend, classifier=hostile), stop.copy()
    reading = guarded.read(picture)
    assert (reading.label, reading.base_label, reading.overruled) == ("stop", "speed-limit-80", True)
    assert reading.probabilities.tolist() == [label == "stop" for label in de.labels]
    assert np.array_equal(picture, stop)
    assert guarded.certify(picture, Noise(8)) == de.certify(stop, Noise(8))


def test_a_v_that_answers_by_name_and_a_choice_of_features(stop):
    reading = Recognizer.load("de", classifier=lambda _: {"yield": 0.9, "stop": 0.1}, features=["colour"]).read(stop)
    assert (reading.label, reading.overruled, reading.features) == ("yield", False, {"colour": {"red"}})
    for answer, cause in (([1, 2], "it returned 2"), ({"halt": 1}, "'halt'"), ("stop", "numbers")):
        with pytest.raises(InputError, match=cause):
            Recognizer.load("de", classifier=lambda _, answer=answer: answer).read(stop)


def test_a_users_detector(scene):
    boxes = [(475.6, 126, 524, 174.2, 0.9), (0, 0, 9, 9, 0.2), (700, 0, 800, 50)]
    (sign,) = Recognizer.load("de", detector=lambda _: np.array(boxes[:2]).tolist() + boxes[2:])(scene)
    assert (sign.label, sign.box, sign.score) == ("stop", (476, 126, 524, 174), 0.9)


@pytest.mark.parametrize(
    "picture", [None, np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_bad_pictures(de, picture):
    for call in (de, de.read, lambda given: de.certify(given, Noise(4))):
        with pytest.raises(InputError, match="a picture must be"):
            call(picture)


@pytest.mark.parametrize(
    "box", [(5, 5, 5, 9), (9, 9, 2, 2), (-9, -9, -2, -2), (900, 0, 990, 9), (0, 0, np.nan, 9), (1, 2, 3)]
)
def test_bad_boxes(de, scene, box):
    with pytest.raises(InputError, match="box"):
        de.read(scene, box)


def test_threads_can_share_a_recognizer(de, stop):
    pictures = [stop // divisor for divisor in range(1, 30)] * 6
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(de.proven_noise, pictures)) == list(map(de.proven_noise, pictures[:29])) * 6


def test_a_required_proof_withholds_what_it_cannot_prove(stop):
    assert Recognizer.load("de", require_proof=Noise(4)).read(stop).label == "stop"
    strict = Recognizer.load("de", require_proof=Noise(200))
    assert (strict.read(stop).label, strict.threats[-1]) == ("undecided", Noise(200))
    assert strict.read(np.zeros_like(stop)).label == "unknown"
