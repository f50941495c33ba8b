import itertools
import threading
from time import perf_counter
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from loopback import eventually
from makers import drive, write_video

from signproof.pipeline import Recognizer, SourceError
from signproof.pipeline.live import capture, mailbox, replay
from signproof.pipeline.live.cameras import CameraSettings
from signproof.pipeline.live.capture import Capture, Captured
from signproof.pipeline.live.shedding import FEW_SIGNS, ORDER
from signproof.pipeline.live.shots import Shot
from signproof.pipeline.live.watch import Watch
from signproof.tools.live.measure import FlatOut
from signproof.tools.live.worst_case import crowd

AMPLE = {"budget_ms": 60_000}


@pytest.fixture(scope="module")
def reader():
    return Recognizer.load("de")


@pytest.fixture(scope="module")
def passing():
    return drive()


def watched(reader, pictures, work_shed=(), **options):
    """Each record, with the number of frames that had been finished when it came."""
    looks, records = [], []
    watch = Watch(reader, on_look=looks.append, **AMPLE | {"shed": False} | options)
    watch.chain.shed = work_shed
    feed = FlatOut("road", ((number / 10, picture) for number, picture in enumerate(pictures)))
    summary = watch.run(feed, lambda record: records.append((len(looks), record)))
    return records, summary, looks


def test_a_sign_is_told_while_it_is_ahead_and_closed_under_the_same_id(reader, passing):
    (told, sighting), (closed, sign) = (found := watched(reader, passing + [passing[0] * 0] * 15))[0]
    assert (sighting.type, sign.type, sighting.label, sign.label) == ("sighting", "sign", "stop", "stop")
    assert sighting.id == sign.id and told == 2 and 20 < closed < 35 and sighting.delay_ms >= 200
    for record in (sighting, sign):
        assert record.certificates == tuple(
            reader.certify(passing[record.frame], t, record.box) for t in reader.threats
        )
    assert (found[1].signs, found[1].smallest_sign_px) == (1, max(np.subtract(sighting.box[2:], sighting.box[:2])))


@pytest.mark.parametrize(("turn", "labels"), [(4, ["stop", "unknown"]), (8, ["stop"])])
def test_a_label_that_changes_is_told_again_and_always_closed(scene, turn, labels):
    """With the later turn, the vote goes to a label with too few frames for the tracker to report."""
    calls = itertools.count()

    boxes = iter([[(476, 126, 524, 174)]] * 12 + [[]] * 30)
    verdicts = {True: {"stop": 0.6, "unknown": 0.4}, False: {"unknown": 1}}
    reader = Recognizer.load("de", classifier=lambda _: verdicts[next(calls) < turn], detector=lambda _: next(boxes))
    records = [record for _, record in watched(reader, [scene[:174]] * turn + [scene] * (42 - turn))[0]]
    assert [(r.label, r.revision) for r in records[:-1]] == list(zip(labels, itertools.count()))
    assert {record.id for record in records} == {1} and (records[-1].type, records[-1].label) == ("sign", "unknown")


def test_late_proofs_are_spread_over_frames_and_none_is_skipped(reader):
    picture = crowd((640, 360))[:120, :320]
    records, summary, looks = watched(reader, [picture] * 8, budget_ms=0.001)
    signs = len(looks[0].sightings)
    told = [(frame, record) for frame, record in records if record.type == "sighting"]
    assert signs > 16 and len(told) == summary.signs == signs and len({frame for frame, _ in told}) == 7
    assert all(len(record.certificates) == 2 for _, record in records)


def test_shedding_everything_keeps_true_certificates(reader, passing):
    large = [cv2.resize(picture, None, fx=2, fy=2) for picture in passing]
    records, summary, _ = watched(reader, large, ORDER)
    sign = records[-1][1]
    assert (sign.label, sign.proven_noise, summary.frames, summary.dropped, summary.frames_shed) == (
        "stop",
        None,
        10,
        10,
        10,
    )
    assert sign.certificates == tuple(reader.certify(large[sign.frame], threat, sign.box) for threat in reader.threats)
    assert len(watched(reader, [crowd((640, 360))], ORDER)[2][0].sightings) == FEW_SIGNS


def test_overload_is_announced(reader, passing):
    records = watched(reader, passing, shed=True, budget_ms=0.001)[0]
    assert [(r.cause, r.shed) for _, r in records if r.type == "shedding"][:2] == [
        ("overload", ORDER[:n]) for n in (1, 2)
    ]


def test_a_camera_on_its_side_is_turned_upright(reader, passing):
    lying = [cv2.rotate(picture, cv2.ROTATE_90_COUNTERCLOCKWISE) for picture in passing[-4:]]
    assert watched(reader, lying, camera=CameraSettings(rotation=90))[0][-1][1].label == "stop"


def test_only_the_newest_frame_is_given_and_the_rest_are_counted():
    given = threading.Event()

    def connect():
        yield from (Shot(np.full((4, 4, 3), number, np.uint8), number / 30, number == 5) for number in range(10))
        given.set()

    feed = Capture("cam", connect)
    assert given.wait(60) and feed.take().state == "connected"
    frame = feed.take().frame
    assert (frame.number, frame.picture.max(), frame.time, feed.dropped) == (10, 9, 0.3, 10)


@pytest.mark.parametrize("hiccup", [3, 8])
def test_a_late_replay_skips_to_the_frame_that_is_due(monkeypatch, hiccup):
    now = [50.0]
    monkeypatch.setattr(replay, "perf_counter", lambda: now[0])
    monkeypatch.setattr(replay, "time", SimpleNamespace(sleep=lambda seconds: now.append(now.pop() + seconds)))

    def frames():
        for number in range(10):
            now[0] += 0.15 * (number == hiccup)
            yield number / 30, number

    shots = list(replay.paced(frames()))
    assert [shot.picture for shot in shots] == {3: [0, 1, 2, 6, 7, 8, 9], 8: [*range(8), 9]}[hiccup]
    assert sum(1 + shot.missed for shot in shots) == 10
    assert [shot.captured for shot in shots] == pytest.approx([50 + shot.picture / 30 for shot in shots])


def test_a_stall_and_an_unplugging_are_reported_and_survived(reader, scene, monkeypatch):
    assert capture.STALL_S + 2 * capture.POLL_S < 2
    monkeypatch.setattr(capture, "STALL_S", 0.3)
    monkeypatch.setattr(capture, "RETRY_S", 0.01)
    records, looks, attempts = [], [], itertools.count()

    def connect():
        if next(attempts) in (0, 2, 3):
            raise SourceError("unplugged")
        for _ in range(4):
            seen = len(looks)
            yield Shot(scene, perf_counter())
            eventually(lambda seen=seen: len(looks) > seen)
        if len(looks) == 4:
            eventually(lambda: records[-1].type == "sign")
            raise SourceError("unplugged")

    summary = Watch(reader, on_look=looks.append, **AMPLE).run(Capture("cam", connect, wait=True), records.append)
    story = [getattr(record, "state", record.type) for record in records]
    assert story == ["lost", "connected", "sighting", "stalled", "sign", "lost", "connected", "sighting", "sign"]
    assert (summary.status, summary.outages, summary.frames) == ("partial", 1, 8)


def test_latency_counts_from_capture(reader, scene):
    feed = FlatOut("road", [])
    late = [Captured(capture.Frame(0, 0, scene), perf_counter() - 0.5)]
    feed.take = lambda: late.pop() if late else FlatOut.take(feed)
    assert Watch(reader).run(feed, list().append).latency_ms["p50"] > 500


def test_an_idle_consumer_holds_nothing_up_and_is_told_what_it_missed(reader, passing, tmp_path, monkeypatch):
    monkeypatch.setattr(mailbox, "CAPACITY", 2)
    clip = write_video(tmp_path / "drive.mp4", passing[8:])
    records = reader.events(clip, replay=True, **AMPLE)
    assert next(records).state == "connected"
    eventually(lambda: "chain" not in [thread.name for thread in threading.enumerate()])
    overflow, sign, summary = records
    assert (overflow.lost, sign.label, summary.status, summary.frames + summary.dropped) == (1, "stop", "complete", 12)
    assert summary.seconds >= 0.5


def test_closing_the_iterator_stops_the_camera(reader, photo):
    before, records = set(threading.enumerate()), reader.events(photo, replay=True, loop=True, **AMPLE)
    assert next(record for record in records if record.type == "sighting").label == "stop"
    records.close()
    assert set(threading.enumerate()) <= before


def test_a_source_that_never_opens_fails_and_a_fault_in_v_is_raised(reader, photo):
    (summary,) = reader.events("/dev/video987")
    assert (summary.status, summary.error) == ("failed", "/dev/video987: No such file or directory")
    with pytest.raises(ZeroDivisionError):
        list(Recognizer.load("de", classifier=lambda _: 1 / 0).events(photo, replay=True))
