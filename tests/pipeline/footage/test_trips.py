import shutil

import numpy as np
import pytest
from makers import drive, write_video

from signproof.pipeline import Recognizer
from signproof.pipeline.footage.cards import footage_of, predecessors
from signproof.pipeline.frames.sources import Source


@pytest.fixture(scope="module")
def reader():
    return Recognizer.load("de")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """`clip(0, 12)` is a file of the drive's first twelve frames."""
    folder = tmp_path_factory.mktemp("clips")

    def make(first, end):
        path = folder / f"{first}-{end}.mp4"
        return path if path.exists() else write_video(path, drive()[first:end])

    return make


def read(reader, folder, files):
    records = list(reader.events([shutil.copy(path, folder / name) for name, path in files.items()]))
    assert [record.source for record in records if record.type == "summary"] == [str(folder / name) for name in files]
    return records


@pytest.mark.parametrize(
    "names",
    [
        ("2024_0501_120000_001F.MP4", "2024_0501_120100_003F.MP4"),
        ("20240501_120000_NF.mp4", "20240501_120100_EF.mp4"),
        ("20240501_235930_0001_N_A.MP4", "20240502_000030_0002_E_A.MP4"),
        ("NO20240501-120000-000123F.MP4", "EV20240501-120100-000124F.MP4"),
        ("REC_2024_05_01_12_00_00_F.MP4", "REC_2024_05_01_12_01_00_F.MP4"),
        ("240501_120000_001_FH.MP4", "240501_120100_002_FH.MP4"),
        ("2024-05-01_12-00-00-front.mp4", "2024-05-01_12-01-00-front.mp4"),
        ("Movie/20240501120000_000001.MP4", "Movie/RO/20240501120100_000002.MP4"),
        ("GH011234.MP4", "GH021234.MP4"),
        ("GOPR1234.MP4", "GP011234.MP4"),
        ("100EVENT/GRMN0999.MP4", "101PHOTO/GRMN1000.MP4"),
        ("part9.mkv", "part10.mkv"),
    ],
)
def test_names_that_continue_each_other(names):
    assert predecessors(names[::-1]) == {0: 1}


@pytest.mark.parametrize(
    "names",
    [
        ("2024_0501_120000_001F.MP4", "2024_0501_120100_002R.MP4"),
        ("20240501_120000_1.mp4", "20240501_120100_2.mp4"),
        ("front/0001.mp4", "rear/0002.mp4"),
        ("cam1.mp4", "cam2.mp4"),
        ("GH011234.MP4", "GH011235.MP4"),
        ("a.mp4", "b.mp4"),
        ("1.png", "2.png"),
    ],
)
def test_names_that_do_not(names):
    assert predecessors(names) == {}


@pytest.mark.parametrize(
    "cuts",
    [
        {"20240501_120000_F.mp4": (0, 12), "20240501_120001_F.mp4": (12, 20)},
        {"20240501_120000_F.mp4": (0, 17), "20240501_120001_F.mp4": (10, 20)},
        {"GH021234.MP4": (12, 20), "GH011234.MP4": (0, 12)},
        {"part1.mp4": (0, 10), "part2.mp4": (10, 12), "part3.mp4": (12, 20)},
    ],
    ids=["timed", "overlapping", "given backwards", "three"],
)
def test_a_sign_on_a_boundary_is_reported_once(reader, clip, tmp_path, cuts):
    records = read(reader, tmp_path, {name: clip(*span) for name, span in cuts.items()})
    (sign,) = (record for record in records if record.type == "sign")
    first, last = (tmp_path / choose(cuts, key=cuts.get) for choose in (min, max))
    assert (sign.label, sign.frames_read, sign.source, len(sign.also_in)) == ("stop", 20, str(last), len(cuts) - 1)
    assert {record.trip for record in records} == {str(first)}
    assert records[records.index(sign) + 1].signs == 1
    # The frame, the box and the times are those of the file that the record names.
    assert (sign.start_s, sign.time_s) == (0, sign.frame / 10)
    x0, y0, x1, y1 = sign.box
    assert np.array_equal(list(Source(last))[sign.frame].picture[y0:y1, x0:x1], sign.pixels)


def test_a_sign_too_brief_for_either_file(reader, clip, tmp_path):
    empty = [np.zeros_like(drive()[0])] * 4
    files = [
        write_video(tmp_path / "a.mp4", empty + drive()[8:10]),
        write_video(tmp_path / "b.mp4", drive()[10:12] + empty),
    ]
    assert [record.type for record in reader.events(files)] == ["summary", "summary"]
    records = read(reader, tmp_path, dict(zip(["1.mp4", "2.mp4"], files, strict=True)))
    assert [record.frames_read for record in records if record.type == "sign"] == [4]


def test_front_and_rear_are_kept_apart(reader, clip, tmp_path):
    spans = {0: (0, 12), 1: (12, 20)}
    files = {f"20240501_12000{n}_{camera}.mp4": clip(*spans[n]) for n in spans for camera in "FR"}
    signs = [record for record in read(reader, tmp_path, files) if record.type == "sign"]
    assert [(sign.id, sign.trip[-12:], sign.frames_read) for sign in signs] == [
        (1, "120000_F.mp4", 20),
        (2, "120000_R.mp4", 20),
    ]


@pytest.mark.parametrize(
    "cuts",
    [{"20240501_120000_F.mp4": (0, 12), "20240501_150000_F.mp4": (12, 20)}, {"1.mp4": (0, 12), "2.mp4": (0, 12)}],
    ids=["hours apart", "copies"],
)
def test_other_drives_are_not_joined(reader, clip, tmp_path, cuts):
    records = read(reader, tmp_path, {name: clip(*span) for name, span in cuts.items()})
    assert [(record.type, record.trip == record.source) for record in records] == [
        ("sign", True),
        ("summary", True),
    ] * 2


def test_a_cards_clutter_is_passed_over(tmp_path):
    footage = ["DCIM/Movie/a.MP4", "DCIM/Movie/b_FH.MP4", "DCIM/Photo/a.JPG", "Видео/c.ts"]
    clutter = [
        "DCIM/Movie/a.THM",
        "DCIM/Movie/a.LRV",
        "DCIM/Movie/a.jpg",
        "DCIM/Movie/a_thumb.JPG",
        "DCIM/Movie/._a.MP4",
    ]
    clutter += ["DCIM/Movie/b_FL.MP4", "DCIM/Thumbs/c.jpg", "$RECYCLE.BIN/d.mp4", "out/.signproof/x", "out/crops/e.png"]
    for name in footage + clutter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    assert [entry.name for entry in footage_of(tmp_path)] == [str(tmp_path / name) for name in footage]
