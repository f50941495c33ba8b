"""Publishing records to an MQTT broker, which may come and go."""

from __future__ import annotations

import json
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from signproof.pipeline import InputError, SignproofError
from signproof.pipeline.live.mailbox import CAPACITY

from ..console import complain
from .outlets import Letter

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_PATIENCE_S = 2.0


class Publisher:
    """Each record goes to `TOPIC/<its type>`. `TOPIC/online` is retained, and the broker clears it on a power cut."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
            self._topic = unquote(parts.path).strip("/") or "signproof"
            # With an unescaped / ? or # in the password, part of it would be taken for the host and be shown.
            usable = host and parts.scheme in _PORTS and not (set(self._topic) & set("+#@") or set(url) & set("?#"))
            host.encode("idna")
        except (ValueError, KeyError):
            usable = False
        if not usable:
            form = "mqtt://[USER:PASSWORD@]HOST[:PORT][/TOPIC], or mqtts://"
            raise InputError(f"the MQTT address must be {form}, with any / ? or # in the password percent-encoded")
        try:
            from paho.mqtt.client import Client
            from paho.mqtt.enums import CallbackAPIVersion
        except ImportError:
            raise SignproofError("MQTT needs paho-mqtt 2: pip install 'paho-mqtt>=2'") from None
        self._name, self._state = f"{parts.scheme}://{host}:{port}", "connected"
        self._answered = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            client.username_pw_set(unquote(parts.username), parts.password and unquote(parts.password))
        if parts.scheme == "mqtts":
            client.tls_set()
        client.max_queued_messages_set(CAPACITY)
        client.reconnect_delay_set(1, 5)
        client.will_set(f"{self._topic}/online", "false", qos=1, retain=True)
        client.on_connect = self._connected
        client.on_connect_fail = lambda *_: self._tell("the broker cannot be reached; trying on")
        client.on_disconnect = self._disconnected
        client.connect_async(host, port, keepalive=10)
        client.loop_start()

    def add(self, letter: Letter) -> None:
        # The first records wait for the broker's first answer.
        self._answered.wait(_PATIENCE_S)
        self._answered.set()
        kind = letter.record.type
        # Only QoS 1 is kept through an outage, and a warning of a sign long passed is worse than none.
        self._client.publish(f"{self._topic}/{kind}", json.dumps(letter.to_json()), qos=int(kind != "sighting"))

    def close(self) -> None:
        # Messages keep their order, so once this is acknowledged the others have arrived.
        with suppress(RuntimeError, ValueError):
            self._client.publish(f"{self._topic}/online", "false", qos=1, retain=True).wait_for_publish(_PATIENCE_S)
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if not reason.is_failure:
            client.publish(f"{self._topic}/online", "true", qos=1, retain=True)
        self._tell(f"the broker refuses: {reason}" if reason.is_failure else "connected")

    def _disconnected(self, _client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure and self._state == "connected":
            self._tell("the broker cannot be reached; trying on")

    def _tell(self, state: str) -> None:
        self._answered.set()
        if state != self._state:
            self._state = state
            complain(f"{self._name}: {state}")
