"""One run on a camera: the chain on this thread, and every consumer on a thread of its own."""

from __future__ import annotations

import os
import signal
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic
from typing import Any

from signproof.pipeline.live.capture import open_capture
from signproof.pipeline.live.records import CameraStatus, Started
from signproof.pipeline.live.watch import Look, Watch

from .. import options
from ..commands.run import verdict
from ..console import note
from ..results import Results
from .outlets import Console, Keeper, Outlet, Stamper
from .profile import Profile
from .systemd import Notifier

#: Once told to stop, a consumer that is stuck gets this long.
_GRACE_S = 5.0


def watch_camera(args: Namespace, profile: Profile) -> int:
    recognizer = options.recognizer(args)
    with ExitStack() as stack:
        notifier = stack.enter_context(closing(Notifier()))
        preview = publisher = log = None
        if profile.preview:
            from .preview import Preview

            preview = stack.enter_context(closing(Preview(profile.preview, recognizer, profile.budget_ms)))
            note(f"The preview is at {preview.url}")
        if profile.mqtt:
            from .mqtt import Publisher

            publisher = stack.enter_context(closing(Publisher(profile.mqtt)))
        if profile.log:
            from signproof.pipeline.live.log import EventLog

            log = stack.enter_context(closing(EventLog(Path(profile.log), profile.log_mb)))
        results = stack.enter_context(closing(Results(args.out, recognizer))) if args.out else None

        def look(seen: Look) -> None:
            notifier.frame()
            if preview:
                preview.show(seen)

        settings: dict[str, Any] = {"camera": profile.camera, "budget_ms": profile.budget_ms, "hot_c": profile.hot_c}
        watch = Watch(recognizer, threshold=args.threshold, seconds=args.seconds, on_look=look, **settings)
        # Records are printed only once they are on the disk. MQTT does not wait for that.
        console = Console(recognizer, args.json, None if log or publisher or preview or results else watch.stop)
        stamper = Stamper()
        printing = Outlet(console.add, stamper)
        keeper = Keeper(log, results, printing.put)
        outlets = [Outlet(keeper.add, stamper), *([Outlet(publisher.add, stamper)] if publisher else [])]

        def emit(record: Any) -> None:
            if isinstance(record, CameraStatus):
                notifier.send(f"STATUS=camera {record.state}")
                if preview:
                    preview.camera = f"{record.state}: {record.detail}"
            for letter in stamper.letters(record):
                for outlet in outlets:
                    outlet.put(letter)

        told: list[float] = []

        def interrupted(*_: object) -> None:
            told.append(monotonic())
            watch.stop()

        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, interrupted))
        feed = open_capture(profile.source, profile.camera, args.loop, args.wait)
        emit(Started.of(feed.name, recognizer))
        summary = watch.run(feed, emit)
        notifier.send("STOPPING=1")
        emit(summary)
        for outlet in (*outlets, printing):
            while not outlet.drained():
                if told and monotonic() - told[0] > _GRACE_S:
                    # Python cannot exit in order while a thread is stuck in a write.
                    os._exit(1)
        for outlet in (*outlets, printing):
            if outlet.fault:
                raise outlet.fault
    return verdict(summary, args.budget_ms) | keeper.failed
