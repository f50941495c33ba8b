"""A run over recorded footage: what is left to read, who reads it, and the records in order."""

from __future__ import annotations

import hashlib
import itertools
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from signproof.pipeline import Recognizer, SignEvent, SourceError, Summary
from signproof.pipeline.footage.cards import footage_of, name_of
from signproof.pipeline.footage.positions import Locator, placed
from signproof.pipeline.footage.route import Route
from signproof.pipeline.footage.segment import Opening, Part, failed
from signproof.pipeline.footage.trips import Trips
from signproof.pipeline.frames.listing import VIDEO_SUFFIXES
from signproof.pipeline.timing import DEFAULT_BUDGET_MS

from ..console import note
from ..cores import cores
from . import parts
from .box_files import open_boxes
from .job import MOST_THREADS, Job, Task, read
from .store import Store, key_of, stamp

#: Below both, starting processes takes longer than they would save.
_POOL_BYTES, _POOL_FILES = 8_000_000, 100


class Batch:
    def __init__(self, args: Namespace, recognizer: Recognizer, folder: Path | None) -> None:
        self._args, self._recognizer, self._job = args, recognizer, Job.of(args, recognizer, folder)
        self._store = Store(folder) if folder else None
        # Listed before anything is written, so that a run cannot read its own output.
        self.entries = [entry for source in args.sources for entry in footage_of(source)]
        names = [entry.name for entry in self.entries]
        self._boxes = open_boxes(args.boxes, list(map(Path, names)), args.threshold) if args.boxes else None
        self._locator = Locator(args.gps or (), args.gps_offset, alone=len(names) == 1)
        self._paths, given = [str(Path(name).absolute()) for name in names], Counter[str]()
        self._keys = []
        for path in map(os.path.abspath, names):
            self._keys.append(key_of(path, given[path]))
            given[path] += 1

    def records(self, on_progress: Callable[[float], Any]) -> Generator[SignEvent | Summary, None, None]:
        """`on_progress` is told how many files are done, fractions included."""
        with ExitStack() as stack:
            earlier, outputs = {}, None
            if self._store:
                from .outputs import Outputs

                sources = {key: entry.name for key, entry in zip(self._keys, self.entries, strict=True)}
                earlier = stack.enter_context(self._store.claimed(_settings(self._args, self._recognizer), sources))
                outputs = stack.enter_context(Outputs(self._store, self._recognizer))
            trips = Trips([*earlier.values(), *(entry.name for entry in self.entries)])
            files = itertools.chain(
                map(self._kept, earlier, earlier.values()),
                stack.enter_context(closing(self._files(trips, len(earlier), on_progress))),
            )
            if outputs:
                files = map(outputs.noted, files, [*earlier, *self._keys])  # type: ignore[assignment]
            summaries = 0
            for record in trips.join(files, itertools.count(1)):
                if outputs:
                    outputs.add(record)
                if summaries >= len(earlier):
                    yield record
                summaries += isinstance(record, Summary)

    def _kept(self, key: str, name: str) -> Iterable[Part]:
        """A source of an earlier run into the same folder."""
        store = self._store
        assert store
        found = store.load(key)[1] or [self._failed(name, f"{name}: its stored results are damaged")]
        return placed(found, lambda opening: store.load_route(key))

    def _files(
        self, trips: Trips, first: int, on_progress: Callable[[float], None]
    ) -> Generator[Iterable[Part], None, None]:
        store, tasks = self._store, {}
        for index, ((name, error), path, key) in enumerate(zip(self.entries, self._paths, self._keys, strict=True)):
            # A later run into the folder may bring a neighbour.
            edges = trips.has_neighbour(first + index) or bool(store and name_of(name))
            embedded = Path(name).suffix.lower() in VIDEO_SUFFIXES and not self._locator.has_track(name)
            if not error and not (store and store.is_done(key, path, edges, embedded, self._args.video)):
                tasks[index] = Task(name, path, key, edges, embedded)
        if done := sum(not entry.error for entry in self.entries) - len(tasks):
            note(f"Resuming: {done} of {len(self.entries)} files are already done")
        finished = 0
        with closing(self._read(list(tasks.values()), lambda share: on_progress(finished + share))) as results:
            for finished, (name, error) in enumerate(self.entries):
                on_progress(finished)
                if error:
                    yield [self._failed(name, error)]
                    continue
                found: Iterable[Part]
                if finished not in tasks:
                    assert store
                    found = store.load(self._keys[finished])[1]
                elif (rows := next(results)) is None:
                    found = [self._failed(name, f"{name}: the process reading it died each time")]
                else:
                    found = map(parts.from_json, rows)
                yield placed(found, partial(self._route, finished))

    def _read(
        self, tasks: list[Task], on_progress: Callable[[float], None]
    ) -> Generator[Iterable[Any] | None, None, None]:
        args = self._args
        # Frames that are timed against a budget do not share the cores.
        jobs = args.jobs or (1 if args.budget_ms else cores())
        size = sum((stamp(task.path) or [0])[0] for task in tasks[:_POOL_FILES])
        if args.cluster:
            from .cluster import on_cluster

            yield from on_cluster(self._job, tasks, args.cluster)
        elif min(jobs, len(tasks)) > 1 and (args.jobs or size > _POOL_BYTES or len(tasks) > _POOL_FILES):
            from .workers import in_processes

            yield from in_processes(self._job, tasks, jobs)
        else:
            for task in tasks:
                yield read(self._job, task, min(jobs, MOST_THREADS), self._recognizer, self._boxes, on_progress)

    def _route(self, index: int, opening: Opening) -> Route | None:
        store, key, name = self._store, self._keys[index], self.entries[index].name
        if store and not os.path.exists(name):
            return store.load_route(key)
        route, error = None, None
        try:
            return (route := self._locator.route(name, opening))
        except SourceError as fault:
            error = str(fault)
            raise
        finally:
            if store:
                store.save_route(key, route, error)

    def _failed(self, name: str, error: str) -> Summary:
        return failed(name, error, self._args.budget_ms or DEFAULT_BUDGET_MS)


def _settings(args: Namespace, recognizer: Recognizer) -> dict[str, Any]:
    """All that the stored records depend on. GPS is not among it, since each run places the signs afresh."""
    from importlib.metadata import version

    def digest(*files: Path) -> str:
        return hashlib.sha256(b"".join(os.fsencode(file.name) + file.read_bytes() for file in files)).hexdigest()

    boxes = args.boxes and (sorted(args.boxes.glob("*.txt")) if args.boxes.is_dir() else [args.boxes])
    return {
        "release of signproof": version("signproof"),
        "bundle": recognizer.bundle.checksum,
        "--backend": recognizer.backend,
        "--provider": args.provider or "cpu",
        "--threat": ",".join(map(str, recognizer.threats)),
        "--require-proof": recognizer.require_proof and str(recognizer.require_proof),
        "--classifier": args.classifier and digest(args.classifier, args.classifier.with_suffix(".toml")),
        "--features": ",".join(sorted(recognizer.guard.features)),
        "--context": args.context,
        "--threshold": args.threshold,
        "--every-frame": args.every_frame,
        "--budget-ms": args.budget_ms,
        "--boxes": boxes and digest(*boxes),
    }
