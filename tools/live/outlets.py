"""Where a camera's records go. Each consumer has a thread and a bounded queue, so none can hold up the camera."""

from __future__ import annotations

import os
import secrets
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, NamedTuple

from signproof.pipeline import Recognizer, SignEvent, Summary
from signproof.pipeline.live.mailbox import CAPACITY, Mailbox
from signproof.pipeline.live.records import CameraStatus, ClockJump, LiveSummary, Overflow, Shedding, SightingEvent

from ..console import complain, proven, say, say_json
from ..results import Results
from ..table import Table

if TYPE_CHECKING:
    from signproof.pipeline.live.log import EventLog

_JUMP_S = 2.0


class Letter(NamedTuple):
    record: Any
    #: Added to the record's own fields.
    stamp: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return dict(self.record.to_json() | self.stamp)


class Stamper:
    """A board without a battery boots with a wrong date and later jumps, so `uptime_s` is the time to trust."""

    def __init__(self, wall: Callable[[], float] = time.time) -> None:
        self._wall, self._run, self._began = wall, secrets.token_hex(6), time.monotonic()
        self._offset = wall() - self._began

    def letter(self, record: Any) -> Letter:
        utc = datetime.fromtimestamp(self._wall(), timezone.utc).isoformat(timespec="milliseconds")
        return Letter(record, {"run": self._run, "utc": utc, "uptime_s": round(time.monotonic() - self._began, 3)})

    def letters(self, record: Any) -> list[Letter]:
        """The record, after one for any jump of the clock since the last."""
        before, self._offset = self._offset, self._wall() - time.monotonic()
        jumps = [ClockJump(round(self._offset - before, 3))] if abs(self._offset - before) > _JUMP_S else []
        return [self.letter(each) for each in (*jumps, record)]


class Outlet:
    def __init__(self, consume: Callable[[Letter], None], stamper: Stamper) -> None:
        self._mailbox = Mailbox(lambda lost: stamper.letter(Overflow(lost)))
        self.put, self._consume = self._mailbox.put, consume
        self.fault: Exception | None = None
        self._thread = threading.Thread(target=self._deliver, name="outlet", daemon=True)
        self._thread.start()

    def drained(self) -> bool:
        """Takes no more, and waits a moment for the rest to go out."""
        self._mailbox.close()
        self._thread.join(0.1)
        return not self._thread.is_alive()

    def _deliver(self) -> None:
        for letter in self._mailbox:
            try:
                self._consume(letter)
            except Exception as fault:  # raised when the run ends; the next record may fare better
                self.fault = self.fault or fault


class Keeper:
    """Writes to the disk, then passes each record on. While the disk is full, the newest are held for the log."""

    def __init__(self, log: EventLog | None, results: Results | None, onward: Callable[[Letter], None]) -> None:
        self._log, self._results, self._onward = log, results, onward
        self._held: deque[dict[str, Any]] = deque(maxlen=CAPACITY)
        self._lost, self._unsaved = 0, False

    @property
    def failed(self) -> bool:
        return bool(self._held) or self._unsaved

    def add(self, letter: Letter) -> None:
        record, stamp = letter
        if self._results and isinstance(record, SignEvent | Summary):
            try:
                stamp = stamp | self._results.add(record)
            except OSError as fault:
                self._unsaved = True
                self._onward(Letter(f"{self._results.folder}: {fault.strerror}", {}))
        if self._log:
            stamp = stamp | self._logged(self._log, Letter(record, stamp).to_json())
        self._onward(Letter(record, stamp))

    def _logged(self, log: EventLog, record: dict[str, Any]) -> dict[str, Any]:
        failing = bool(self._held)
        self._lost += len(self._held) == CAPACITY
        self._held.append(record)
        try:
            if self._lost:
                log.write(Overflow(self._lost).to_json())
                self._lost = 0
            while self._held:
                seq = log.write(self._held[0])
                self._held.popleft()
        except OSError as fault:
            if not failing:
                self._onward(Letter(f"{log.folder}: {fault.strerror}; records are held until it can be written", {}))
            return {"logged": False}
        if failing:
            self._onward(Letter(f"{log.folder}: the log is being written again", {}))
        return {"logged": True, "seq": seq}


class Console:
    def __init__(self, recognizer: Recognizer, as_json: bool, on_gone: Callable[[], None] | None) -> None:
        """`on_gone` is called if the reader of standard output leaves."""
        self._pack, self._json, self._on_gone = recognizer.pack, as_json, on_gone
        self._table, self._connected = Table(recognizer), False

    def add(self, letter: Letter) -> None:
        if trouble := self._trouble(letter.record):
            complain(trouble)
        try:
            if not self._json:
                self._say(letter.record)
            elif not isinstance(letter.record, str):
                say_json(letter.to_json())
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if self._on_gone:
                self._on_gone()

    def _trouble(self, record: Any) -> str | None:
        if isinstance(record, CameraStatus):
            first, self._connected = not self._connected, True
            return (
                None if first and record.state == "connected" else f"{record.source}: {record.state}: {record.detail}"
            )
        if isinstance(record, Shedding):
            return f"{record.cause}: shedding {', '.join(record.shed) or 'nothing'}"
        if isinstance(record, Overflow):
            return f"{record.lost} records were discarded, since their consumer was too slow"
        if isinstance(record, ClockJump):
            return f"the clock jumped by {record.jump_s:+.0f} s"
        return record if isinstance(record, str) else None

    def _say(self, record: Any) -> None:
        if isinstance(record, SightingEvent):
            proofs = "".join(f", {c.threat} {proven(c, record.label, self._pack)}" for c in record.certificates)
            alarm = ", ALARM" if record.overruled else ""
            say(f"{record.id:<4}  ahead at {record.time_s:.1f} s: {record.label}{proofs}{alarm}")
        elif isinstance(record, SignEvent | Summary):
            self._table.add(record)
        if isinstance(record, LiveSummary) and record.frames:
            line = f"{record.dropped} frames dropped"
            if record.sighting_delay_ms and record.smallest_sign_px:
                delay = record.sighting_delay_ms["p50"]
                line += f"; median delay to a sighting {delay:.0f} ms; smallest sign {record.smallest_sign_px} px"
            say(line)
