"""Watching a camera: its newest frame through the chain, until told to stop."""

from __future__ import annotations

import atexit
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from ..chain import summary_of
from ..errors import SourceError
from ..frames.pictures import turned
from ..frames.sources import Frame
from ..timing import DEFAULT_BUDGET_MS, Stopwatch, Times
from ..tracking.tracker import Sighting
from .cameras import CameraSettings
from .capture import Captured, Feed, open_capture
from .chain import LiveChain
from .mailbox import Mailbox
from .records import CameraStatus, LiveSummary, Overflow, Shedding
from .shedding import DEFAULT_HOT_C, Governor

if TYPE_CHECKING:
    from ..recognizer import Recognizer

Emit = Callable[[Any], None]


class Look(NamedTuple):
    """One processed frame."""

    frame: Frame
    sightings: list[Sighting]
    latency_ms: float
    dropped: int
    shed: tuple[str, ...]


class Watch:
    """`emit` and `on_look` are called on the thread that runs the chain, so neither may wait for anything."""

    def __init__(
        self,
        recognizer: Recognizer,
        *,
        camera: CameraSettings | None = None,
        threshold: float = 0.5,
        budget_ms: float = DEFAULT_BUDGET_MS,
        hot_c: float = DEFAULT_HOT_C,
        shed: bool = True,
        seconds: float | None = None,
        on_look: Callable[[Look], None] | None = None,
        ids: Iterator[int] | None = None,
    ) -> None:
        self.camera, self.stopped = camera or CameraSettings(), False
        self.chain = LiveChain(recognizer, ids or itertools.count(1), threshold, budget_ms)
        self._governor = Governor(budget_ms, hot_c) if shed else None
        self._budget_ms, self._seconds, self._on_look = budget_ms, seconds, on_look
        self._began: float | None = None
        self._outages = self._frames_shed = self._skipped = self._dropped = self._forgotten = 0
        self._number, self._connected = -2, False

    def stop(self) -> None:
        """Safe from another thread or a signal handler."""
        self.stopped = True

    def forget(self) -> None:
        """End a warm-up: the summary covers only what follows."""
        self.chain.watch, self.chain.event_latency, self.chain.sighting_delay = Stopwatch(), Times(), Times()
        self._began, self._forgotten, self._frames_shed = perf_counter(), self._dropped, 0

    def run(self, feed: Feed, emit: Emit) -> LiveSummary:
        """Emits every record but the summary, and closes the feed."""
        error, opened = None, perf_counter()
        with closing(feed):
            try:
                while not self.stopped:
                    taken = feed.take()
                    self._dropped = feed.dropped + self._skipped
                    if isinstance(taken, CameraStatus):
                        self._status(taken, emit)
                    elif taken:
                        self._frame(feed.name, taken, emit)
                    if self._seconds and perf_counter() - (self._began or opened) >= self._seconds:
                        self.stop()
            except EOFError:
                pass
            except SourceError as fault:
                error = str(fault)
            seconds = perf_counter() - self._began if self._began else 0
            for record in self.chain.finish(feed.name):
                emit(record)
        if not error and not self._began:
            error = f"{feed.name}: no frame came"
        elif not error and self._outages:
            error = f"{feed.name}: the camera stalled or was lost (outages: {self._outages})"
        chain = self.chain
        summary = summary_of(
            feed.name, chain.watch, chain.signs, self._dropped - self._forgotten, self._budget_ms, error
        )
        return LiveSummary(
            **vars(
                replace(summary, seconds=round(seconds, 3), undecided=chain.undecided, frames_searched=summary.frames)
            ),
            outages=self._outages,
            frames_shed=self._frames_shed,
            event_latency_ms=chain.event_latency.percentiles() if chain.event_latency.count else None,
            sighting_delay_ms=chain.sighting_delay.percentiles() if chain.sighting_delay.count else None,
            smallest_sign_px=chain.smallest,
        )

    def _status(self, status: CameraStatus, emit: Emit) -> None:
        emit(status)
        was, self._connected = self._connected, status.state == "connected"
        if was and not self._connected:
            self._outages += 1
            # The watchdog may end this process before the camera returns.
            for record in self.chain.finish(status.source):
                emit(record)

    def _frame(self, name: str, taken: Captured, emit: Emit) -> None:
        chain, began, frame = self.chain, perf_counter(), taken.frame
        self._began = self._began or began
        if "rate" in chain.shed and frame.number == self._number + 1:
            self._skipped, self._dropped = self._skipped + 1, self._dropped + 1
            return
        self._number = frame.number
        frame = frame._replace(picture=turned(frame.picture, self.camera.rotation))
        sightings, records = chain.advance(name, Captured(frame, taken.at))
        now = perf_counter()
        latency_ms = 1000 * (now - taken.at)
        self._frames_shed += bool(chain.shed)
        for record in records:
            emit(record)
        if self._on_look:
            self._on_look(Look(frame, sightings, latency_ms, self._dropped, chain.shed))
        if self._governor and (cause := self._governor.update(frame.time, latency_ms, 1000 * (now - began))):
            chain.shed = self._governor.shed
            emit(Shedding(name, chain.shed, cause, self._governor.temperature, round(frame.time, 3)))


def live_events(
    recognizer: Recognizer, source: str | Path, *, loop: bool = False, wait: bool = False, **options: Any
) -> Iterator[Any]:
    """The chain runs on a thread of its own, so the caller may take its time. Closing the iterator stops it."""
    watch = Watch(recognizer, **options)
    feed = open_capture(source, watch.camera, loop, wait)
    mailbox: Mailbox[Any] = Mailbox(Overflow)

    def work() -> None:
        try:
            mailbox.put(watch.run(feed, mailbox.put))
        except Exception as fault:  # raised again in the caller's thread
            mailbox.put(fault)
        finally:
            mailbox.close()

    thread = threading.Thread(target=work, name="chain", daemon=True)

    def stop() -> None:
        watch.stop()
        thread.join()

    thread.start()
    # A thread that is still inside a native library when Python exits aborts the process.
    atexit.register(stop)
    try:
        for record in mailbox:
            if isinstance(record, Exception):
                raise record
            yield record
    finally:
        atexit.unregister(stop)
        stop()
