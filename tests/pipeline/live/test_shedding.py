from signproof.pipeline.live import heat
from signproof.pipeline.live.shedding import ORDER, Governor


def drive(seconds, cost, degrees=lambda time: None):
    """`cost(time, shed)` is a frame's latency and work. Gives each change."""
    now, changes = [0.0], []
    governor = Governor(33.3, 78, lambda: degrees(now[0]))
    for number in range(30 * seconds):
        now[0] = number / 30
        if cause := governor.update(now[0], *cost(now[0], governor.shed)):
            changes.append((now[0], cause, governor.shed))
    return changes


def test_overload_sheds_in_order_and_takes_it_all_back():
    changes = drive(60, lambda time, shed: (60, 55) if time < 10 else (8, 7))
    assert [shed for _, _, shed in changes] == [ORDER[:level] for level in (1, 2, 3, 4, 3, 2, 1, 0)]
    assert [cause for _, cause, _ in changes] == ["overload"] * 4 + ["recovered"] * 4


def test_rare_late_frames_and_a_slow_camera_shed_nothing():
    assert not drive(20, lambda time, shed: (90, 85) if round(30 * time) % 30 == 0 else (8, 7))
    assert not drive(20, lambda time, shed: (90, 7))


def test_a_board_that_always_needs_it_retries_ever_more_seldom():
    changes = drive(400, lambda time, shed: (20, 19) if "crowd" in shed else (60, 55))
    tries = [time for time, cause, _ in changes if cause == "recovered"]
    assert len(tries) < 10 and tries[-1] - tries[-2] > 60 and "detail" not in {*sum((c[2] for c in changes), ())}


def test_heat_sheds_down_to_the_rate_and_waits_until_it_is_cooler():
    changes = drive(160, lambda time, shed: (8, 7), lambda time: 82 if time < 60 else 76 if time < 100 else 60)
    assert [(cause, len(shed)) for _, cause, shed in changes[:5]] == [("heat", level) for level in range(1, 6)]
    assert changes[5][0] > 100 and changes[-1][1:] == ("recovered", ())


def test_unreadable_zones_are_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(heat, "ZONES", tmp_path)
    assert heat.temperature() is None
    for number, text in enumerate(["48250\n", "", "-256000\n", None, "61500\n"]):
        (tmp_path / f"thermal_zone{number}").mkdir()
        if text is not None:
            (tmp_path / f"thermal_zone{number}/temp").write_text(text)
    assert heat.temperature() == 61.5
