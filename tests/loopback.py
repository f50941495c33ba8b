"""Real servers on loopback, and the real command as a child process."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

PASSWORD = "hunter2pw"
SIGNPROOF = (sys.executable, "-m", "signproof.tools.cli")
#: Never waited out unless something is broken.
PATIENCE_S = 60


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(condition):
    end = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.02)
    return found


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def child(*words, **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    process = subprocess.Popen([str(word) for word in words], **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def rtsp_camera(folder, port, clip):
    """MediaMTX, which asks for a password, with FFmpeg feeding it the clip for ever. Gives it and the URL."""
    user = {"user": "me", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"authInternalUsers": [user]}
    settings |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "paths": {"road": {}}}
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    url, log = f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/road", folder / "mediamtx.log"
    feed = ["-re", "-stream_loop", -1, "-i", clip, "-an", "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", url]
    with log.open("w") as output, child("mediamtx", folder / "mediamtx.yml", cwd=folder, stdout=output) as server:
        eventually(lambda: listening(port))
        with child("ffmpeg", *feed):
            eventually(lambda: "is publishing" in log.read_text())
            yield server, url


class Run:
    """`signproof run --json`, whose records can be waited for."""

    def __init__(self, process):
        self.process, self.records, self._lines = process, [], queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def until(self, **fields):
        while line := self._lines.get(timeout=PATIENCE_S):
            self.records.append(json.loads(line))
            if all(self.records[-1].get(key) == value for key, value in fields.items()):
                return self.records[-1]
        raise AssertionError(f"no record with {fields}: {self.records[-2:]} {self.process.stderr.read()}")

    def stop(self):
        """As systemd would. Gives the summary, the exit status and standard error."""
        self.process.terminate()
        return self.until(type="summary"), self.process.wait(PATIENCE_S), self.process.stderr.read()


@contextmanager
def running(*words, command=(*SIGNPROOF, "run"), **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with child(*command, *words, "--json", env=os.environ | environment, **pipes) as process:
        yield Run(process)
