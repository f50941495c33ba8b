import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from makers import drive, write_video

from signproof.pipeline.frames.sources import Source


def test_json_lines_keep_their_order_and_a_bad_source_stops_nothing(command, photo, tmp_path):
    done = command("run", tmp_path / "gone.mp4", photo, photo, "--json", "--threat", "noise:8")
    assert done.status == 1 and "gone.mp4: No such file" in done.err
    assert [record.get("status") or record["id"] for record in done.records] == ["failed", 1, "complete", 2, "complete"]
    certificate = {"threat": "noise", "size": 8, "labels": ["stop", "unknown"], "failure_probability": 0}
    expected = {"type": "sign", "format_version": 1, "source": str(photo), "backend": "onnx", "label": "stop"}
    expected |= {"overruled": False, "frame": 0, "start_s": 0, "certificates": [certificate]}
    assert expected.items() <= done.records[1].items()


def test_the_table_shows_a_files_name_as_text(command, photo):
    done = command("run", photo.rename(photo.with_name("a\x1b[2J.png")))
    assert done.out.splitlines()[1].split()[2:6] == ["stop", "1.00", "exact", "exact"]
    assert "a\\x1b[2J.png: complete, 1 sign in 1 frame" in done.out


@pytest.mark.parametrize(
    "words",
    [
        ["--threat", "fog:1"],
        ["--threat", "l2:0.5"],
        ["--threads", "0"],
        ["--threshold", "nan"],
        ["--features", "size"],
        ["--context", "moon"],
        ["--classifier", "v.pt"],
    ],
)
def test_wrong_usage(command, photo, words):
    done = command("run", photo, *words)
    assert (done.status, done.out) == (2, "")
    assert words[1] in done.err


def test_a_missed_budget_and_a_missing_bundle(command, photo):
    assert [command("run", photo, "--budget-ms", budget).status for budget in (0.001, 1e6)] == [1, 0]
    assert command("run", photo, "--model", "nowhere").status == 1


def test_out_video_and_recheck(command, photo, tmp_path):
    video, out = write_video(tmp_path / "road.mp4", drive()), tmp_path / "out"
    done = command("run", photo, video, "--out", out, "--video", "--json", "--features", "colour,shape")
    records = (out / "events.jsonl").read_text()
    assert [json.loads(line) for line in records.splitlines()] == done.records
    pictures = {out / record["picture"] for record in done.records[1:3]}
    assert len(pictures) == 2 and set((out / "pictures").iterdir()) == pictures
    data = (out / done.records[3]["video"]).read_bytes()
    assert data.index(b"moov") < data.index(b"avc1", 40) < data.index(b"mdat")
    written, given = list(Source(out / done.records[3]["video"])), list(Source(video))
    assert [frame.time for frame in written] == pytest.approx([frame.time for frame in given])
    change = cv2.absdiff(written[9].picture, given[9].picture)
    assert np.median(change) <= 3 and np.count_nonzero(change > 60) > 1000

    assert "already holds" in command("run", photo, "--out", out).err
    assert (out / "events.jsonl").read_text() == records
    for backend in ("onnx", "tflite"):
        assert command("recheck", out, "--backend", backend).out == "2 signs rechecked, 0 faults\n"
    forgeries = [
        ('"size": 4', '"size": 99'),
        ('"label": "stop"', '"label": "yield"'),
        ('"proven_noise": ', '"proven_noise": 1'),
        ('"box"', ""),
    ]
    for old, new in forgeries:
        (out / "events.jsonl").write_text(records.replace(old, new, 1))
        checked = command("recheck", out)
        assert checked.status == 1 and "line 1" in checked.err


def test_results_of_earlier_releases_are_rechecked(command, backend):
    folders = list((Path(__file__).parents[1] / "stored").iterdir())
    assert folders
    for folder in folders:
        assert command("recheck", folder, "--backend", backend).out == "1 signs rechecked, 0 faults\n"
        assert "another bundle" in command("recheck", folder, "--model", "de-pixeldp").err


def test_recheck_finds_the_shipped_bundle(command, photo, tmp_path):
    assert command("run", photo, "--model", "us9", "--out", tmp_path / "out").status == 0
    assert command("recheck", tmp_path / "out").out == "1 signs rechecked, 0 faults\n"


def test_own_boxes(command, photo, tmp_path):
    (tmp_path / "road.txt").write_text("0 0.78125 0.375 0.075 0.12 0.9\r\n\r\n3 0.1 0.1 0.1 0.1 0.2\r\n")
    coco = {
        "images": [{"id": 7, "file_name": "a/road.png"}],
        "annotations": [{"image_id": 7, "bbox": [476, 126, 48, 48]}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    for path in (tmp_path, tmp_path / "coco.json"):
        sign, _ = command("run", photo, "--boxes", path, "--json").records
        assert (sign["label"], sign["box"]) == ("stop", [476, 126, 524, 174])
    (tmp_path / "road.txt").write_text("0 500 150 48 48\n")
    assert "road.txt, line 1" in command("run", photo, "--boxes", tmp_path).err
    (tmp_path / "coco.json").write_text("[]")
    assert "not a COCO file" in command("run", photo, "--boxes", tmp_path / "coco.json").err


def test_a_url_is_refused_without_showing_its_password(command):
    done = command("run", "https://me:se@cret@127.0.0.1:9/live?token=cret", "--json")
    assert (done.status, done.records[0]["source"]) == (1, "https://127.0.0.1:9")
    assert "URLs cannot be read" in done.err and "cret" not in done.out + done.err


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 12000 12000 255 ")
    done = subprocess.run(
        [sys.executable, "-m", "signproof.tools.cli", "run", tmp_path / "huge.ppm"], capture_output=True
    )
    assert (done.returncode, b"past the limit" in done.stderr, b"Traceback" in done.stderr) == (1, True, False)


def test_undecided_signs(command, photo, tmp_path):
    video, out = write_video(tmp_path / "road.mp4", drive()[14:]), tmp_path / "out"
    records = command("run", photo, video, "--require-proof", "noise:200", "--out", out, "--video", "--json").records
    assert [record.get("label") or record["undecided"] for record in records] == ["undecided", 1] * 2
    assert command("recheck", out).out == "2 signs rechecked, 0 faults\n"
    assert (
        "another --require-proof"
        in command("run", photo, "--threat", "noise:4,sticker:0.15,noise:200", "--out", out).err
    )
    assert "1 sign in 1 frame (1 undecided)" in command("run", photo, "--require-proof", "noise:200").out
