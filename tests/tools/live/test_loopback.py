"""The command against real parts: MediaMTX, Mosquitto, a notify socket and Chromium."""

import base64
import http.client
import json
import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from loopback import PASSWORD, PATIENCE_S, child, eventually, free_port, listening, program, rtsp_camera, running

AMPLE = ("--budget-ms", 60_000)


def needs(*names):
    return pytest.mark.skipif(not all(map(program, names)), reason=f"needs {' and '.join(names)}")


def heard(notify):
    notify.setblocking(False)
    messages = []
    while True:
        try:
            messages.append(notify.recv(100).decode())
        except BlockingIOError:
            return messages


@needs("mediamtx", "ffmpeg")
def test_an_rtsp_server_that_freezes_dies_and_returns(clip, tmp_path):
    port, name = free_port(), f"signproof-test-{os.getpid()}"
    url = f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/road"
    service = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "1500000"}
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify,
        running(url, "--wait", "--log", tmp_path / "log", *AMPLE, **service) as run,
    ):
        notify.bind(f"\0{name}")
        assert run.until(type="camera")["detail"] == "Connection refused"
        assert not {"READY=1", "WATCHDOG=1"} & set(heard(notify))
        with rtsp_camera(tmp_path, port, clip) as (server, _):
            assert run.until(type="sighting")["label"] == "stop"
            assert {"READY=1", "WATCHDOG=1"} <= set(heard(notify))
            server.send_signal(signal.SIGSTOP)
            assert run.until(type="camera")["state"] in ("stalled", "lost")
            heard(notify)
            assert run.until(type="sign")["label"] == "stop"
            server.send_signal(signal.SIGCONT)
            run.until(state="connected")
        run.until(state="lost")
        heard(notify)
        with pytest.raises(TimeoutError):
            notify.settimeout(1)
            notify.recv(100)
        with rtsp_camera(tmp_path, port, clip):
            run.until(state="connected")
            assert run.until(type="sighting")["label"] == "stop" and "WATCHDOG=1" in heard(notify)
            summary, status, err = run.stop()
    assert (status, summary["status"], summary["source"]) == (1, "partial", f"rtsp://127.0.0.1:{port}")
    assert summary["outages"] >= 2 and "Traceback" not in err
    told, closed = ({r["id"] for r in run.records if r["type"] == kind} for kind in ("sighting", "sign"))
    assert told == closed
    assert PASSWORD not in err + json.dumps(run.records) + "".join(p.read_text() for p in (tmp_path / "log").iterdir())


@needs("mediamtx", "ffmpeg")
def test_a_wrong_password_is_named_as_the_cause_and_not_shown(clip, tmp_path, command):
    with rtsp_camera(tmp_path, free_port(), clip) as (_, url):
        done = command("run", url.replace(PASSWORD, "guess42"), "--json")
    assert (done.status, done.records[-1]["status"]) == (1, "failed")
    assert "401 Unauthorized" in done.err and "guess42" not in done.out + done.err


@contextmanager
def broker(folder, port):
    """Mosquitto with a subscriber. Gives the messages so far, by topic."""
    from paho.mqtt.client import CallbackAPIVersion, Client

    subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "users", "car", f"{PASSWORD}/"], check=True)
    (folder / "conf").write_text(f"user root\nlistener {port} 127.0.0.1\npassword_file {folder}/users\n")
    with child(program("mosquitto"), "-c", folder / "conf"):
        eventually(lambda: listening(port))
        client, messages = Client(CallbackAPIVersion.VERSION2), {}
        client.username_pw_set("car", f"{PASSWORD}/")
        client.on_message = lambda _, __, got: messages.setdefault(got.topic, []).append(json.loads(got.payload))
        client.on_subscribe = lambda *_: messages.update(subscribed=True)
        client.connect("127.0.0.1", port)
        client.subscribe("#", qos=1)
        client.loop_start()
        try:
            eventually(lambda: messages)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()


@needs("mosquitto")
def test_records_reach_mosquitto_and_its_absence_stops_nothing(clip, tmp_path, command):
    pytest.importorskip("paho.mqtt")
    port = free_port()
    url = f"mqtt://car:{PASSWORD}%2F@127.0.0.1:{port}/van/7"
    with broker(tmp_path, port) as messages:
        done = command("run", clip, "--replay", "--mqtt", url, "--json", *AMPLE)
        eventually(lambda: messages.get("van/7/online") == [True, False])
        assert done.status == 0 and {"sighting", "sign", "summary"} <= {record["type"] for record in done.records}
        assert all(record in messages[f"van/7/{record['type']}"] for record in done.records)
        refused = command("run", clip, "--replay", "--seconds", 0.1, "--mqtt", url.replace("%2F", "x"))
        assert "the broker refuses" in refused.err and PASSWORD not in refused.err
    with running(clip, "--loop", "--mqtt", url, *AMPLE) as run:
        stale = run.until(type="sighting")
        with broker(tmp_path, port) as messages:
            eventually(lambda: messages.get("van/7/online") == [True])
            assert "cannot be reached" in run.process.stderr.readline()
            run.process.kill()
            eventually(lambda: messages["van/7/online"] == [True, False])
            assert stale not in messages.get("van/7/sighting", [])


def fetched(port, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read()


@pytest.fixture
def preview(photo):
    with running(photo, "--loop", "--preview", 0, *AMPLE) as run:
        port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", run.process.stderr.readline())[1])
        run.until(type="sighting")
        yield port
        assert run.stop()[1] == 0


def test_the_preview_is_on_loopback_and_answers_only_to_its_own_name(preview):
    state = json.loads(fetched(preview, "/state.json")[1])
    assert cv2.imdecode(np.frombuffer(base64.b64decode(state["picture"]), np.uint8), 1).shape == (400, 640, 3)
    assert [fetched(preview, "/", Host=host)[0] for host in ("localhost:1", "elsewhere.example")] == [200, 403]
    assert fetched(preview, "/preview.py")[0] == 404
    with open("/proc/net/tcp") as sockets:
        assert f" 0100007F:{preview:04X} 00000000:0000 0A" in sockets.read()


@needs("chromium")
def test_the_preview_in_chromium(preview, tmp_path):
    quiet = "gpu quic background-networking component-update sync"
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path}", *(f"--disable-{x}" for x in quiet.split())]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *["--no-sandbox"] * (os.geteuid() == 0)]
    shown = ["--virtual-time-budget=700", "--dump-dom", f"http://127.0.0.1:{preview}/"]
    page = subprocess.run(["chromium", *flags, *shown], capture_output=True, text=True, timeout=PATIENCE_S).stdout
    assert re.search(r"<td>stop</td>.*noise:4 exact, sticker:0.15 exact", page) and re.search(r"p99 [\d.]+ ms", page)
    assert "Camera connected: 640x400" in page and 'src="data:image/jpeg;base64,/9j/' in page
