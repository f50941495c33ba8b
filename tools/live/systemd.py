"""Telling systemd that frames are flowing: the protocol of sd_notify(3)."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from time import monotonic


class Notifier:
    """Does nothing outside a service."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) if address else None
        if self._socket:
            self._socket.setblocking(False)
        micros, owner = os.environ.get("WATCHDOG_USEC", ""), os.environ.get("WATCHDOG_PID", str(os.getpid()))
        # A third of the limit, since a ping waits for the next frame.
        self._period = int(micros) / 3e6 if micros.isdigit() and owner == str(os.getpid()) else None
        self._ready, self._due = False, 0.0

    def frame(self) -> None:
        """Call when a frame has been through the whole chain, and at no other time."""
        self._ready = self._ready or self.send("READY=1")
        if self._period and monotonic() >= self._due and self.send("WATCHDOG=1"):
            self._due = monotonic() + self._period

    def send(self, message: str) -> bool:
        with suppress(OSError):
            return bool(self._socket and self._socket.sendto(message.encode(), self._address))
        return False

    def close(self) -> None:
        if self._socket:
            self._socket.close()
