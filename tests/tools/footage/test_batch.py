"""Resuming, and the same records however the work is spread."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from makers import drive, gpx, write_video

from signproof.tools.footage import batch, job

NAMES = [f"20240501_1{hour}000{second}_F.mp4" for hour in range(3) for second in range(2)]


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halves")
    return [write_video(folder / f"{start}.mp4", drive()[start : start + 10]) for start in (0, 10)]


@pytest.fixture
def card(halves, tmp_path, monkeypatch):
    """Three trips of two segments, each past one sign."""
    monkeypatch.chdir(tmp_path)
    os.mkdir("card")
    for index, name in enumerate(NAMES):
        shutil.copy(halves[index % 2], f"card/{name}")
        Path("card", name).with_suffix(".gpx").write_text(gpx(seconds=range(index % 2, index % 2 + 2)))
    return Path("card")


@pytest.fixture
def reads(monkeypatch):
    names = []
    monkeypatch.setattr(batch, "read", lambda *given: names.append(Path(given[1].name).name) or job.read(*given))
    return names


def untimed(records):
    return [{k: v for k, v in record.items() if k not in ("latency_ms", "stages_ms", "overruns")} for record in records]


def stored(folder):
    records = [json.loads(line) for line in Path(folder, "events.jsonl").read_text().splitlines()]
    named = {record[field] for record in records for field in ("crop", "picture", "video") if field in record}
    assert {f"{file.parent.name}/{file.name}" for file in Path(folder).glob("[cpv]*/*")} == named
    return untimed(records), {name: Path(folder, name).read_bytes() for name in named}


def test_an_interrupted_batch_resumes(command, card, reads, monkeypatch):
    whole = command("run", card, "--out", "whole", "--json")
    assert [record["frames_read"] for record in whole.records if record["type"] == "sign"] == [20] * 3
    with monkeypatch.context() as patch:
        # The handler itself, since a background job ignores the signal.
        read, interrupt = batch.read, lambda: signal.default_int_handler(signal.SIGINT, None)
        patch.setattr(batch, "read", lambda *given: interrupt() if len(reads) == 9 else read(*given))
        assert command("run", card, "--out", "out").status == 130
    assert not Path("out/events.jsonl").exists()
    reads.clear()
    resumed = command("run", card, "--out", "out", "--json")
    assert (resumed.status, reads, untimed(resumed.records)) == (0, NAMES[3:], untimed(whole.records))
    assert stored("out") == stored("whole")
    assert command("recheck", "out").out == "3 signs rechecked, 0 faults\n"


def test_only_what_changed_is_read_again(command, card, reads):
    first = command("run", card, "--out", card / "out", "--json").records
    os.utime(card / NAMES[0], (1, 1))
    (card / "out" / first[4]["crop"]).unlink()
    reads.clear()
    moved = command("run", card, "--out", card / "out", "--json", "--gps-offset", 0.5).records
    assert reads == [NAMES[0], NAMES[3]]
    assert moved[7]["position"]["longitude"] == pytest.approx(first[7]["position"]["longitude"] + 0.00005, abs=1e-7)
    assert len(stored(card / "out")[0]) == 9


def test_a_later_card_is_added_and_joined(command, card):
    command("run", card, "--out", "whole")
    os.mkdir("later")
    for file in sorted(card.iterdir())[6:]:
        shutil.move(file, "later")
    command("run", card, "--out", "out")
    shutil.rmtree(card)
    os.rename("later", card)
    assert len(command("run", card, "--out", "out", "--json").records) == 5
    assert stored("out") == stored("whole")


@pytest.mark.parametrize(
    "words",
    [["--threat", "noise:8"], ["--threshold", 0.9], ["--backend", "tflite"], ["--every-frame"], ["--model", "bundle"]],
)
def test_other_settings_are_not_mistaken_for_done(command, photo, bundle_copy, monkeypatch, words):
    from signproof.pipeline.bundle import checksum

    monkeypatch.chdir(photo.parent)
    manifest = json.loads((bundle_copy / "manifest.json").read_text()) | {"note": "retrained"}
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest | {"checksum": checksum(manifest)}))
    command("run", photo, "--out", "out")
    before, done = stored("out"), command("run", photo, "--out", "out", *words)
    assert (done.status, stored("out")) == (2, before)
    assert f"another {words[0].replace('--model', 'bundle')}" in done.err


def test_nothing_of_the_users_is_overwritten(command, photo, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "report.html").write_text("mine")
    assert "already holds report.html" in command("run", photo, "--out", tmp_path).err
    assert "is a file" in command("run", photo, "--out", photo).err
    records = command(
        "run", photo, shutil.copy(photo, tmp_path / "a"), photo, "--out", tmp_path / "a", "--json"
    ).records
    assert len({record["crop"] for record in records[::2]}) == 3 and len(stored(tmp_path / "a")[1]) == 6


def test_processes_give_the_same_records(command, card):
    (card / "broken.mp4").write_text("words")
    runs = [command("run", card, "--out", f"out{jobs}", "--jobs", jobs) for jobs in (1, 2)]
    assert [run.status for run in runs] == [1, 1] and "signproof: card/broken.mp4: not a video" in runs[1].err
    assert stored("out1") == stored("out2")


def test_a_file_that_kills_its_process_stops_nothing(command, photo, tmp_path, monkeypatch):
    from signproof.tools.footage import workers

    (tmp_path / "fragile.py").write_text(
        "import os\nfrom signproof.tools.footage import job\n"
        "def perform(*given):\n    return os._exit(9) if 'bad' in given[1].name else job.perform(*given)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(workers, "perform", __import__("fragile").perform)
    done = command("run", shutil.copy(photo, tmp_path / "bad.png"), photo, "--jobs", 2, "--json")
    assert [record.get("status") for record in done.records] == ["failed", None, "complete"]


def test_a_cluster_that_loses_a_worker_gives_the_same_records(command, card, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", *map(str, words)], **options))
            stack.callback(process.kill)
            return process

        known = ["--scheduler-file", tmp_path / "scheduler.json"]
        start("distributed.cli.dask_scheduler", *local, *known, "--port", 0)
        worker = ["distributed.cli.dask_worker", *local, *known, "--no-nanny", "--nthreads", 1]
        workers = [start(*worker, "--name", name, "--local-directory", tmp_path, cwd="/") for name in "ab"]
        command("run", card, "--out", "local")
        client = stack.enter_context(distributed.Client(scheduler_file=known[1], set_as_default=False, timeout=120))
        client.wait_for_workers(2, timeout=120)
        victim = next(address for address, pid in client.run(os.getpid).items() if pid == workers[0].pid)
        run = start("signproof.tools.cli", "run", card, "--out", "out", "--cluster", client.scheduler.address)
        while not client.processing()[victim]:
            assert run.poll() is None
            time.sleep(0.02)
        workers[0].kill()
        assert run.wait(120) == 0
    assert stored("out") == stored("local")


def test_a_wrong_cluster_address(command, photo):
    done = command("run", photo, "--cluster", "127.0.0.1")
    assert done.status == 2 and "such as tcp://host:8786" in done.err
