import shutil
import struct

import pytest
from makers import drive, ffmpeg, gpx, nmea, write_video

from signproof.pipeline import InputError, Recognizer, SourceError
from signproof.pipeline.footage.positions import Locator
from signproof.pipeline.footage.segment import Opening

NOON = "2024-05-01T12:00:00.000000Z"


@pytest.fixture
def route(tmp_path):
    def make(text, track="drive.gpx", video="drive.mp4", created=NOON, seconds=3.0, offset=None, given=False):
        (tmp_path / track).parent.mkdir(exist_ok=True)
        (tmp_path / track).write_bytes(text if isinstance(text, bytes) else text.encode())
        locator = Locator([tmp_path / track] if given else [], offset)
        return locator.route(str(tmp_path / video), Opening((640, 400), seconds, 0.1, created))

    return make


def second(route, elapsed=1.5):
    """Of the track, at this time in the video."""
    position = route.at(elapsed)
    assert (position.latitude, position.heading) == (48.1, 90)
    return round((position.longitude - 11.5) * 1e4, 2)


@pytest.mark.parametrize(
    ("track", "text"),
    [
        ("drive.gpx", gpx()),
        ("DRIVE.GPX", gpx("2024-05-01T14:00:{:02}.000+02:00").replace("1/1", "1/0").encode("utf-16")),
        ("drive.mp4.gpx", gpx(seconds=[3, 0, 1, 1, 2])),
        ("drive.gpx", gpx()[:-40]),
        ("drive.nmea", nmea()),
        ("GPS/drive.NMEA", "\0junk\n" + nmea(status=lambda s: "V" if s == 1 else "A") + "$GPRMC,1200"),
        ("drive.gps", nmea(prefix=lambda s: f"[{1714564800000 + 1000 * s}]")),
        ("drive.nmea", nmea().replace("01130.0060", "01139.0060")),
        ("drive.log", "".join(f"$GNGGA,12000{s},4806.0,N,01130.{6 * s:03},E,1,08,0.9,5,M,4,M,,\n" for s in range(4))),
    ],
    ids=["gpx", "zone", "unordered", "unclosed", "nmea", "void", "stamped", "bad checksum", "no dates"],
)
def test_sidecars_as_they_are_written(route, track, text):
    assert second(route(text, track)) == 1.5


def test_the_clocks(route):
    long, named = gpx(seconds=range(50)), {"track": "20240501_140000_N.gpx", "video": "20240501_140000_NR.mp4"}
    assert route(gpx()).at(1.5).utc == "2024-05-01T12:00:01.500Z"
    assert second(route(long, created="2024-05-01T12:00:20Z")) == 21.5
    assert second(route(long, offset=7)) == 8.5
    assert second(route(gpx(), created=None)) == second(route(gpx(), created="1970-01-01T00:00:00Z")) == 1.5
    assert second(route(gpx(), created="2024-05-01T12:00:03Z")) == 1.5  # it marks the end
    assert second(route(gpx(), created="2024-05-01T14:00:00Z", **named)) == 1.5  # local time, marked Z
    assert second(route(long, created="2024-05-01T12:00:03Z", given=True, **named)) == 1.5
    with pytest.raises(SourceError, match="unknown time zone"):
        route(long, created=None, given=True, **named)
    assert second(route(long, created=None, given=True, offset=-7190, **named)) == 11.5


def test_no_position_is_made_up(route):
    for created in ("2024-05-02T12:00:00Z", "2024-05-01T13:00:00Z", "2024-05-01T12:00:30Z"):
        with pytest.raises(SourceError, match=r"does not overlap.*--gps-offset -\d+ would"):
            route(gpx(), created=created)
    tunnel = route(gpx(seconds=[0, 1, 2, 40, 41]), seconds=60)
    assert [tunnel.at(time) and second(tunnel, time) for time in (2.5, 20, 40.5, 50)] == [2.5, None, 40.5, None]
    for text, cause in (("words", "not a GPX"), (gpx("{}"), "both a position and a time")):
        with pytest.raises(SourceError, match=cause):
            route(text)
    assert route(gpx(), track="other.gpx", video="another.mp4") is None
    with pytest.raises(InputError, match="No such file"):
        Locator(["nowhere.gpx"])


def test_south_west_standing_still_and_the_antimeridian(route):
    assert route(nmea().replace("*", ",*zz").replace(",N,", ",S,").replace(",E,", ",W,"), "a.nmea", "a.mp4").at(1)[
        :3
    ] == (
        -48.1,
        -11.5001,
        270,
    )
    assert route(gpx().replace("11.50020", "11.50010").replace("11.50030", "11.50010")).at(2.5)[1:3] == (11.5001, 90)
    across = gpx(seconds=[0, 2]).replace("11.50000", "179.9999").replace("11.50020", "-179.9999")
    assert route(across).at(1.5)[1:3] == (-179.99995, 90)


@pytest.mark.skipif(not shutil.which("exiftool"), reason="no ExifTool")
def test_gps_inside_the_video(tmp_path):
    def box(kind, body):
        return struct.pack(">I4s", len(body) + 8, kind) + body

    path, reader = write_video(tmp_path / "-drive.mp4", drive()[10:]), Recognizer.load("de")
    assert [getattr(record, "position", None) or getattr(record, "gps", None) for record in reader.events(path)] == [
        None
    ] * 2
    cues = (f"{s + 1}\n00:00:0{s},000 --> 00:00:0{s + 1},000\n{nmea([s + 5])}\n" for s in range(2))
    (tmp_path / "cues.srt").write_text("".join(cues))
    ffmpeg("-i", path, "-i", tmp_path / "cues.srt", "-c:v", "copy", "-c:s", "mov_text", tmp_path / "subtitled.mp4")
    sign, summary = reader.events(tmp_path / "subtitled.mp4")
    assert (summary.status, sign.position.longitude) == (
        "complete",
        pytest.approx(11.5005 + sign.time_s / 1e4, abs=1e-7),
    )
    # As BlackVue's cameras write it.
    track = nmea(prefix=lambda s: f"[{1714564800000 + 1000 * s}]")
    path.write_bytes(path.read_bytes() + box(b"free", box(b"gps ", track.encode())))
    sign, summary = reader.events(path)
    assert (summary.gps, summary.status) == ("embedded", "complete")
    assert sign.position[:3] == pytest.approx((48.1, 11.5 + sign.time_s / 1e4, 90), abs=1e-7)
