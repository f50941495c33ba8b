"""A page for aiming the camera. Pictures are drawn only when it asks, and on the server's threads."""

from __future__ import annotations

import base64
import ipaddress
import json
import re
import socket
import socketserver
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from time import monotonic
from typing import Any

import cv2
import numpy as np

from signproof.pipeline import InputError, Recognizer, SignproofError
from signproof.pipeline.live.watch import Look
from signproof.pipeline.timing import percentiles

from ..annotate import annotated
from ..console import proven

_PAGE = Path(__file__).with_name("preview.html")
#: Seconds between pictures, as a rule and while work is shed.
_PERIOD_S, _SHED_PERIOD_S = 0.15, 2.0
_WIDTH, _MOST_SIGNS, _MOST_CLIENTS = 960, 12, 16
_POLICY = "default-src 'none'; img-src data:; connect-src 'self'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


class Preview:
    def __init__(self, address: str, recognizer: Recognizer, budget_ms: float) -> None:
        found = re.fullmatch(r"(?:([\w.-]+):)?([0-9]{1,5})", address)
        if not found or int(found[2]) > 65535:
            raise InputError("the preview's address must be PORT or HOST:PORT, as in 8080 or 0.0.0.0:8080")
        self._recognizer, self._budget_ms = recognizer, budget_ms
        self.camera = "opening"
        self._look: Look | None = None
        self._latencies: deque[float] = deque(maxlen=300)
        self._drawing, self._due = threading.Lock(), 0.0
        self._drawn: dict[str, Any] = {}
        host = found[1] or "127.0.0.1"
        try:
            self._server = _Server(host, int(found[2]), self)
        except OSError as fault:
            raise SignproofError(f"the preview cannot listen on {address}: {fault.strerror}") from None
        self.url = f"http://{host}:{self._server.server_address[1]}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="preview", daemon=True).start()

    def show(self, look: Look) -> None:
        self._look = look
        self._latencies.append(look.latency_ms)

    def state(self) -> dict[str, Any]:
        with self._drawing:
            look = self._look
            if look and monotonic() >= self._due:
                self._drawn = self._draw(look)
                self._due = monotonic() + (_SHED_PERIOD_S if "preview" in look.shed else _PERIOD_S)
            return self._drawn | {"camera": self.camera, "budget_ms": self._budget_ms}

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        with self._drawing:
            self._look = None

    def _draw(self, look: Look) -> dict[str, Any]:
        recognizer, picture = self._recognizer, look.frame.picture
        scale = min(1, _WIDTH / max(picture.shape))
        nearest = sorted(look.sightings, key=lambda seen: seen.box[0] - seen.box[2])[:_MOST_SIGNS]
        marks: list[Any] = []
        rows = []
        for seen in nearest:
            reading, box = seen.reading, seen.box
            certificates = [recognizer.guard.certify(seen.view, threat) for threat in recognizer.threats]
            marks.append((tuple(round(scale * edge) for edge in box), reading, certificates))
            proofs = [f"{c.threat} {proven(c, reading.label, recognizer.pack)}" for c in certificates]
            label = reading.label + (f" (ALARM: V said {reading.base_label})" if reading.overruled else "")
            rows.append([label, f"{reading.confidence:.0%}", f"{box[2] - box[0]} px", ", ".join(proofs) or "none"])
        canvas = annotated(cv2.resize(picture, None, fx=scale, fy=scale), marks, recognizer.pack)
        return {
            "picture": base64.b64encode(cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].data).decode(),
            "frame": look.frame.number,
            "signs": rows,
            "latency_ms": percentiles(np.array(self._latencies.copy())),
            "dropped": look.dropped,
            "shed": look.shed,
        }


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, preview: Preview) -> None:
        self.preview, self._places = preview, threading.Semaphore(_MOST_CLIENTS)
        name = socket.gethostname().lower()
        self.names = {"localhost", host.lower(), name, f"{name}.local"}
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # the browser has gone
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_GET(self) -> None:
        if not self._addressed_here():
            self.send_error(403, "Use this machine's own name or address")
        elif self.path == "/":
            self._send("text/html; charset=utf-8", _PAGE.read_bytes())
        elif self.path == "/state.json":
            self._send("application/json", json.dumps(self.server.preview.state()).encode())
        else:
            self.send_error(404)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _addressed_here(self) -> bool:
        """Any web site could otherwise point a name of its own at this address, and watch the camera."""
        host = re.sub(r":\d+$", "", self.headers.get("Host", "").lower())
        try:
            return host in self.server.names or bool(ipaddress.ip_address(host.strip("[]")))
        except ValueError:
            return False

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", _POLICY)
        self.end_headers()
        self.wfile.write(body)
