import av
import cv2
import numpy as np
import pytest
from makers import drive, write_video

from signproof.pipeline import Noise, Recognizer
from signproof.pipeline.footage import search
from signproof.pipeline.frames import sources


@pytest.fixture(scope="module")
def pictures():
    return drive()


@pytest.fixture(scope="module")
def reader():
    return Recognizer.load("de")


@pytest.mark.parametrize("name", ["a.mp4", "b.MKV", "c.ts", "d.avi", "mjpeg.avi", "e.flv", "Straße 12:30 %d.mov"])
def test_one_sign_gives_one_event(de, pictures, tmp_path, name):
    path = write_video(tmp_path / name, pictures, codec="mjpeg" if "mjpeg" in name else "libx264")
    sign, summary = de.events(path)
    assert (sign.label, sign.start_s, sign.end_s, sign.frames_read) == ("stop", 0, 1.9, 20)
    assert sign.certificates[0] == de.certify(sign.pixels, Noise(4)) == {"stop", "unknown"}
    assert sign.proven_noise == de.proven_noise(sign.pixels)
    assert de.read(pictures[sign.frame], sign.box).label == "stop"
    assert (summary.status, summary.frames, summary.signs) == ("complete", 20, 1)
    assert 0 < summary.stages_ms["detect"]["p50"] < summary.latency_ms["p50"] <= summary.latency_ms["max"]


def test_times_follow_the_stamps_from_the_first_frame(reader, pictures, tmp_path):
    times = [5 + 0.05 * index + 0.002 * index**2 for index in range(20)]
    for name in ("vfr.mkv", "vfr.mp4", "vfr.ts"):
        sign, summary = reader.events(write_video(tmp_path / name, pictures, times))
        assert (sign.start_s, sign.end_s, summary.status) == (0, 1.672, "complete")


def test_rotation_is_applied(reader, pictures, tmp_path):
    sideways = [cv2.rotate(picture, cv2.ROTATE_90_COUNTERCLOCKWISE) for picture in pictures]
    sign, _ = reader.events(write_video(tmp_path / "turned.mp4", sideways, rotation=90))
    assert sign.label == reader.read(pictures[sign.frame], sign.box).label == "stop"


@pytest.mark.parametrize("share", [0.55, 0.8])
@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_cut_file_is_partial_and_keeps_its_sign(reader, pictures, tmp_path, name, share):
    options = {"cut.mp4": {"movflags": "faststart"}, "cut.mkv": {}, "cut.avi": {"codec": "mjpeg"}}[name]
    path = write_video(tmp_path / name, pictures, **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    sign, summary = reader.events(path)
    assert (sign.label, summary.status) == ("stop", "partial")
    assert "cut" in summary.error


def test_files_that_cannot_be_read(reader, pictures, tmp_path):
    whole = write_video(tmp_path / "whole.mp4", pictures).read_bytes()
    jpeg = cv2.imencode(".jpg", pictures[0])[1].tobytes()
    cases = {
        "missing.mp4": (None, "No such file"),
        "missing.png": (None, "No such file"),
        "empty.mp4": (b"", "empty"),
        "empty.jpg": (b"", "empty"),
        "no-index.mp4": (whole[: len(whole) // 2], "cut off before its index"),
        "notes.txt": (b"some words\n" * 500, "not a video"),
        "text.png": (b"some words", "not a picture"),
        "cut.jpg": (jpeg[: len(jpeg) // 2], "damaged"),
        "list.mp4": (b"ffconcat version 1.0\nfile whole.mp4\n", "not a video"),
    }
    for name, (data, cause) in cases.items():
        if data is not None:
            (tmp_path / name).write_bytes(data)
        (summary,) = reader.events(tmp_path / name)
        assert (summary.status, summary.frames) == ("failed", 0), name
        assert name in summary.error and cause in summary.error


def test_a_folder(reader, scene, tmp_path):
    (summary,) = reader.events(tmp_path)
    assert "no pictures or videos" in summary.error
    (tmp_path / "ü").mkdir()
    for name in ("b.JPG", "ü/a.png", "._b.JPG", "notes.txt"):
        (tmp_path / name).write_bytes(cv2.imencode(".png", scene)[1].tobytes())
    records = [(record.type, record.source, getattr(record, "id", None)) for record in reader.events(tmp_path)]
    first, second = str(tmp_path / "b.JPG"), str(tmp_path / "ü" / "a.png")
    assert records == [("sign", first, 1), ("summary", first, None), ("sign", second, 2), ("summary", second, None)]


def test_the_alarm_reaches_the_event(pictures, tmp_path):
    fooled = Recognizer.load("de", classifier=lambda pixels: {"speed-limit-80" if len(pixels) > 27 else "stop": 1})
    sign, _ = fooled.events(write_video(tmp_path / "drive.mp4", pictures))
    assert (sign.label, sign.base_label, sign.overruled) == ("stop", "speed-limit-80", True)
    assert 5 < sign.frames_overruled < sign.frames_agreeing == 20


def test_overruns_are_counted(reader, tmp_path):
    path = write_video(tmp_path / "dark.mp4", [np.zeros((64, 64, 3), np.uint8)] * 4)
    assert [next(reader.events(path, budget_ms=ms, every_frame=True)).overruns for ms in (1e-9, 1e9)] == [4, 0]


def test_opening_a_video_is_not_counted_against_its_first_frame(reader, pictures, tmp_path, monkeypatch):
    path, opener, openings = write_video(tmp_path / "a.mp4", pictures), av.open, []
    monkeypatch.setattr(av, "open", lambda *given, **options: openings.append(1) or opener(*given, **options))
    for module in (search, sources):
        # A clock that moves only when a file is opened.
        monkeypatch.setattr(module, "perf_counter", lambda: len(openings))
    *_, summary = reader.events(path)
    assert openings and summary.stages_ms["decode"]["max"] == 0
