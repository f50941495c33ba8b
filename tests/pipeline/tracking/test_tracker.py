from types import SimpleNamespace

import numpy as np
import pytest

from signproof.pipeline.frames.sources import Frame
from signproof.pipeline.proof.guard import View
from signproof.pipeline.tracking.tracker import Sighting, Tracker

PICTURE = np.zeros((720, 1280, 3), np.uint8)


def reported(signs, fps, speed, seen=lambda time: True, misread=lambda time: False, instead="unknown", seconds=12):
    """Drive past signs of 0.6 m, each given as its label and its metres right, up and ahead."""
    tracker, tracks, random = Tracker(), [], np.random.default_rng(0)
    for number in range(seconds * fps):
        time, sightings = number / fps, []
        for label, right, up, ahead in signs:
            scale = 1000 / max(ahead - speed * time, 1e-3)
            centre, side = np.array([640 + right * scale, 360 - up * scale]), 0.6 * scale
            box = np.r_[centre - side / 2, centre + side / 2] + random.normal(0, 0.03 * side, 4)
            if side >= 14 and box.min() >= 0 and box[2] <= 1280 and seen(time):
                reading = SimpleNamespace(label=instead if misread(time) else label, confidence=1, overruled=False)
                view = View(PICTURE[:4, :4], (side, side), None, None, None)
                sightings.append(Sighting(tuple(box.round().astype(int).tolist()), reading, view))
        tracks += tracker.update(Frame(number, time, PICTURE), sightings)
    return sorted(track.verdict().best[1].reading.label for track in tracks + tracker.finish())


@pytest.mark.parametrize(("fps", "speed"), [(5, 8), (10, 14), (10, 30), (30, 14), (30, 40), (60, 25)])
def test_each_physical_sign_is_reported_once(fps, speed):
    pole = [("limit", 4, 2, 60), ("ban", 4, 1.3, 60)]
    twins = [("stop", 5, 1, 95), ("stop", -5, 1, 95)]
    assert reported([*pole, *twins, ("limit", 4, 2, 85)], fps, speed) == ["ban", "limit", "limit", "stop", "stop"]


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize("hidden", [(1.0, 1.8), (1.9, 2.5), (2.3, 2.6)])
def test_a_sign_survives_being_hidden(fps, hidden):
    assert reported([("stop", 4, 1, 50)], fps, 14, seen=lambda time: not hidden[0] < time < hidden[1]) == ["stop"]


def test_a_sign_that_is_unreadable_from_afar():
    assert reported([("stop", 4, 1, 50)], 30, 14, misread=lambda time: time < 1.8) == ["stop"]


def test_standing_still_flickers_and_steady_strangers():
    assert reported([("stop", 4, 1, 20)], 10, 0) == ["stop"]
    assert reported([("stop", 4, 1, 20)], 10, 0, seen=lambda time: 1 <= time < 1.15) == []
    assert reported([("unknown", 4, 1, 50)], 10, 14) == ["unknown"]


def test_a_proven_label_is_preferred_to_undecided_frames():
    def proven_once(time):
        return 0.95 < time < 1.05

    signs = [("stop", 4, 1, 50)]
    assert reported(signs, 10, 14, misread=lambda time: not proven_once(time), instead="undecided") == ["stop"]
    assert reported(signs, 10, 14, misread=lambda time: True, instead="undecided") == ["undecided"]


def test_a_far_sign_may_go_unseen_for_longer():
    assert reported([("stop", 4, 1, 42)], 10, 4, seen=lambda time: not 0.6 < time < 2.8) == ["stop"]
    assert reported([("stop", 4, 1, 20)], 10, 0, seen=lambda time: not 0.6 < time < 2.8) == ["stop", "stop"]


def test_two_tracks_that_take_turns_on_one_sign_are_merged():
    tracker, view = Tracker(), View(PICTURE[:4, :4], (40, 40), None, None, None)
    for number in range(24):
        # Misread, and with a box too far off to be the first track's.
        label, shift = ("yield", 24) if 8 <= number < 16 and number % 2 else ("stop", 0)
        reading = SimpleNamespace(label=label, confidence=1, overruled=False)
        tracker.update(
            Frame(number, number / 30, PICTURE), [Sighting((99 + shift, 99, 139 + shift, 139), reading, view)]
        )
    assert [(track.frames(), track.frames("stop")) for track in tracker.finish()] == [(24, 20)]
