import errno
import json
import os
import subprocess
import sys

import pytest

from signproof.pipeline import InputError
from signproof.pipeline.live.log import EventLog, read_log

# Forked, so that 200 writers cost one start of Python. Each says on a pipe what the log has accepted.
KILLER = """
import os, random, sys, time
from pathlib import Path
from signproof.pipeline.live.log import EventLog
random.seed(0)
for run in range(200):
    wait, began = os.pipe()
    if not (writer := os.fork()):
        os.write(began, b".")
        log = EventLog(Path(sys.argv[1]), 1)
        for number in range(40):
            os.write(1, b"%d %d %d\\n" % (log.write({"run": run, "n": number, "pad": "x" * 50}), run, number))
            os.write(began, b".")
        time.sleep(60)
    os.close(began)
    for _ in range(random.randint(1, 4)):
        os.read(wait, 1)
    time.sleep(random.uniform(0, 0.002))
    os.kill(writer, 9)
    assert os.waitpid(writer, 0)[1] == 9, "the log did not open"
    os.close(wait)
"""


def filled(folder, count, limit_mb=1.0, pad=0):
    log = EventLog(folder, limit_mb)
    seqs = [log.write({"n": number, "pad": "x" * pad}) for number in range(count)]
    log.close()
    return seqs


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_200_kills_lose_nothing_that_was_reported_as_written(tmp_path):

    done = subprocess.run([sys.executable, "-c", KILLER, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    reported = {tuple(map(int, line.split())) for line in done.stdout.splitlines()}
    kept = [(record["seq"], record["run"], record["n"]) for record in read_log(tmp_path)]
    assert len(reported) > 200 and reported <= set(kept)
    assert [seq for seq, _, _ in kept] == list(range(1, len(kept) + 1))


@pytest.mark.parametrize("filler", [b"", b"\0" * 300, b"\xff\xfe junk\n"])
def test_a_tail_torn_at_any_byte_costs_only_the_unfinished_record(tmp_path, filler):
    filled(tmp_path, 3)
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for cut in range(whole.rindex(b"{"), len(whole)):
        path.write_bytes(whole[:cut] + filler)
        assert filled(tmp_path, 1) == [3]
        assert [(record["seq"], record["n"]) for record in read_log(tmp_path)] == [(1, 0), (2, 1), (3, 0)]
        assert filler.endswith(b"\n") or all(map(json.loads, path.read_bytes().splitlines()))


def test_a_record_and_its_files_name_are_synced_before_it_is_reported(tmp_path, monkeypatch):
    log, synced = EventLog(tmp_path, 0.001), {}

    def fsync(handle):
        path = os.readlink(f"/proc/self/fd/{handle}")
        synced[path] = sorted(os.listdir(path)) if os.path.isdir(path) else os.path.getsize(path)

    monkeypatch.setattr(os, "fsync", fsync)
    for number in range(8):
        log.write({"n": number})
        assert synced[str(tmp_path)] == sorted(os.listdir(tmp_path))
        assert all(synced[str(path)] == path.stat().st_size for path in tmp_path.iterdir())
    assert len(os.listdir(tmp_path)) > 1


def test_the_log_is_bounded_and_keeps_the_newest_whatever_the_files_dates(tmp_path):
    for _ in range(6):
        last = filled(tmp_path, 50, 0.02, pad=100)[-1]
        for age, path in enumerate(sorted(tmp_path.iterdir())):
            os.utime(path, (1e9 - age, 1e9 - age))
        assert size(tmp_path) <= 20_000
    seqs = [record["seq"] for record in read_log(tmp_path)]
    assert seqs == list(range(seqs[0], 301)) and last == 300 and size(tmp_path) > 17_000


def test_a_full_disk_takes_old_files_but_not_all_and_leaves_no_half_line(tmp_path, monkeypatch):
    filled(tmp_path, 80, 0.02, pad=100)
    log, write, room = EventLog(tmp_path, 0.02), os.write, [size(tmp_path) + 50]

    def limited(handle, data):
        if size(tmp_path) >= room[0]:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(handle, data[: room[0] - size(tmp_path)])

    monkeypatch.setattr(os, "write", limited)
    assert [log.write({"pad": "x" * 100}) for _ in range(30)] == list(range(81, 111))
    room[0] = 0
    with pytest.raises(OSError, match="No space"):
        log.write({})
    assert len(os.listdir(tmp_path)) == 4
    room[0] = 10**6
    assert log.write({}) == 111
    seqs = [json.loads(line)["seq"] for path in sorted(tmp_path.iterdir()) for line in path.read_text().splitlines()]
    assert seqs == list(range(seqs[0], 112))


def test_two_runs_cannot_share_a_log(tmp_path):
    first = EventLog(tmp_path / "new" / "log")
    with pytest.raises(InputError, match="another run"):
        EventLog(first.folder)
