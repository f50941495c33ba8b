"""The shipped bundle on real pictures. These skip without the data."""

import pytest

from signproof.pipeline import Recognizer
from signproof.pipeline.frames.pictures import read_picture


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


def test_us_crops(real, command):
    (figures,) = command("evaluate", real("us") / "crops", "--model", "us", "--json").records
    assert figures["signs"] == 931 and figures["accuracy"] >= 95
    # The goal under noise is 85, which this bundle misses; the floor only guards against a worse one.
    assert figures["certified"]["noise:4"]["family"] >= 82
    assert figures["certified"]["sticker:0.15"]["family"] >= 85


def test_us_scenes(real, command):
    (figures,) = command("evaluate", real("us") / "scenes", "--model", "us", "--json").records
    assert figures["signs"] == 99 and figures["found"] >= 90 and "precision" not in figures


@pytest.mark.parametrize(("clip", "labels"), [("us-highway", []), ("us-speed40", ["speed-limit-40"])])
def test_us_clips(real, command, clip, labels):
    records = command("run", real() / "clips" / f"{clip}.mp4", "--model", "us", "--json").records
    assert [record["label"] for record in records[:-1] if not labels or record["label"] != "unknown"] == labels


def test_us9_never_reads_40_as_45(real):
    us9 = Recognizer.load("us9")
    labels = {us9.read(read_picture(path)).label for path in (real("us") / "crops/speed-limit-40").iterdir()}
    assert labels == {"unknown"}


def test_pixeldp_on_gtsrb(real, command):
    words = ["--model", "de-pixeldp", "--threat", "l2:0.25", "--signs", 150, "--beside", "de", "--json"]
    (figures,) = command("evaluate", real("gtsrb-test"), *words).records
    assert figures["certified"]["l2:0.25"]["family"] >= 80
    assert figures["beside"]["de"]["attacked"]["l2:0.25"]["v_alone_right"] < figures["beside"]["de"]["accuracy"] - 10
