import csv
import json
import os
import re
import shutil
import subprocess

import pytest
from makers import drive, gpx, write_video

from signproof.pipeline import Recognizer
from signproof.tools.footage.detections import to_detections
from signproof.tools.footage.maps import places_of

ODD = '=1+1;@A1,"<img src=x onerror=document.title=1><!--<script> ü'


@pytest.fixture
def out(command, tmp_path, monkeypatch):
    """The same sign passed on two days, and a third drive whose track is of another day."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4", drive()[12:], created="2024-05-01T12:00:00Z")
    for name, day in ((ODD, "01"), ("b", "01"), ("c", "09")):
        shutil.copy("a.mp4", f"{name}.mp4")
        (tmp_path / f"{name}.gpx").write_text(gpx(f"2024-05-{day}T12:00:{{:02}}Z"))
    done = command("run", f"{ODD}.mp4", "b.mp4", "c.mp4", "a.mp4", "--out", "out")
    assert done.status == 0 and "does not overlap" in done.err and "No GPS was found for 1 of 4 videos" in done.err
    return tmp_path / "out"


def test_the_spreadsheet_the_maps_and_the_page(out, tmp_path):
    rows = list(csv.DictReader((out / "signs.csv").open(encoding="utf-8-sig", newline="")))
    assert [(row["label"], row["latitude"], row["place"]) for row in rows] == [("stop", "48.1", "1")] * 2 + [
        ("stop", "", "")
    ] * 2
    assert rows[0]["source"] == "'" + ODD.replace(";", ";'") + ".mp4" and rows[0]["noise:4"] == "stop unknown"
    (sign,) = json.loads((out / "signs.geojson").read_text())["features"]
    assert sign["geometry"]["coordinates"] == pytest.approx([11.5 + float(rows[0]["time_s"]) / 1e4, 48.1], abs=1e-7)
    assert (sign["properties"]["passes"], sign["properties"]["heading"]) == (2, 90)
    lines = [line["geometry"]["coordinates"] for line in json.loads((out / "trips.geojson").read_text())["features"]]
    assert lines == [[[11.5, 48.1], [11.50008, 48.1]]] * 2

    if not shutil.which("chromium"):
        pytest.skip("no Chromium")
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags = [f"--{flag}" for flag in (*quiet.split(), "disable-sync", *["no-sandbox"] * (os.geteuid() == 0))]
    # No name resolves, so the page is shown to need no network.
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom"]
    alone = shutil.copy(out / "report.html", tmp_path / "alone.html")
    page = subprocess.run(["chromium", *flags, alone.as_uri()], capture_output=True, text=True, timeout=120).stdout
    assert "4 signs in 4 files" in page and "2 passes" in page and "<title>Signs</title>" in page
    assert "&lt;img src=x onerror" in page
    assert re.findall(r'<img src="(.{15})', page) == ["data:image/jpeg"] * 4


def test_which_passes_are_one_sign():
    def sign(trip, east=0.0, heading=90, label="stop", time=0, camera="F"):
        position = {"latitude": 0, "longitude": (east / 111_195 + 360) % 360 - 180, "heading": heading, "utc": None}
        record = {"type": "sign", "id": 1, "source": f"20240501_120000_{camera}.mp4", "overruled": False, "crop": ""}
        return record | {"trip": trip, "label": label, "time_s": time, "position": position}

    same = [sign("b", -20), sign("b", heading=120), sign("a", time=300)]
    others = [sign("b", 45), sign("b", heading=270), sign("b", label="yield"), sign("a", time=1), sign("b", camera="R")]
    assert [len(places_of([sign("a", 1), second])) for second in same + others] == [1] * 3 + [2] * 5
    assert places_of([sign("a", -15), sign("b", 5)])[0].longitude == pytest.approx(180 - 5 / 111_195, abs=1e-8)


def test_supervision(scene, photo):
    pytest.importorskip("supervision")
    de = Recognizer.load("de")
    (sign,), records = de(scene), list(de.events(photo))
    for given, ids in (([sign], None), (records, [1]), ([record.to_json() for record in records], [1])):
        found = to_detections(given, de.labels)
        assert (found.xyxy.tolist(), found.class_id.tolist()) == ([list(sign.box)], [14])
        assert (found.tracker_id and found.tracker_id.tolist()) == ids
        assert found[found["class_name"] == "stop"]["certificates"][0]["noise:4"] == ["stop", "unknown"]
    assert len(to_detections([], de.labels)) == 0
