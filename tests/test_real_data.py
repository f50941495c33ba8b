"""The shipped bundle on real pictures. These skip without the data."""

import pytest


def test_the_city_clip(real, command, backend):
    done = command("run", real() / "clips" / "de-city.mp4", "--model", "de", "--backend", backend, "--json")
    *signs, summary = done.records
    assert (done.status, summary["status"]) == (0, "complete")
    assert [sign["label"] for sign in signs] == ["do-not-enter", "priority-road"]
    assert signs[1]["start_s"] <= 5.2 and 6.4 <= signs[1]["end_s"] <= 6.7
    assert [c["labels"] for c in signs[1]["certificates"]] == [["priority-road", "unknown"]] * 2


@pytest.mark.parametrize("clip", ["us-highway", "us-speed40"])
def test_clips_without_german_signs(real, command, clip):
    records = command("run", real() / "clips" / f"{clip}.mp4", "--json").records
    assert records[-1]["status"] == "complete"
    assert {record["label"] for record in records[:-1]} <= ({"unknown"} if clip == "us-speed40" else set())


def test_gtsrb(real, command):
    (figures,) = command("evaluate", real("gtsrb-test"), "--threat", "noise:4,sticker:0.15", "--json").records
    assert (figures["signs"], figures["backends_agree"]) == (12630, 100)
    assert figures["accuracy"] >= 98.5
    assert figures["certified"]["noise:4"]["family"] >= 80
    assert figures["certified"]["sticker:0.15"]["family"] >= 97
    assert figures["calibration_error"] < 2


def test_gtsdb(real, command):
    (figures,) = command("evaluate", real("gtsdb"), "--json").records
    assert (figures["scenes"], figures["signs"]) == (300, 361)
    assert figures["ap50"] >= 93


def test_unseen_drawings_read_as_unknown(real, command):
    (figures,) = command("evaluate", real("artwork"), "--drawings", "--json").records
    assert figures["strangers"] > 400
    assert figures["strangers_read_as_unknown"] >= 90
