"""Reading one file of a batch, in whichever process or machine is given it."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from signproof.pipeline import BundleError, InputError, Recognizer, SignEvent, Summary
from signproof.pipeline.bundle import shipped_names
from signproof.pipeline.footage.events import with_own_track
from signproof.pipeline.footage.segment import Boxes, Options, Part, Stub, read_segment
from signproof.pipeline.frames.sources import Frame, Source
from signproof.pipeline.timing import DEFAULT_BUDGET_MS
from signproof.pipeline.tracking.tracker import Sighting

from .. import options
from ..results import Pictures
from . import parts
from .box_files import open_boxes
from .store import Store, stamp

#: For one file. FFmpeg gains nothing from more, and each holds frames.
MOST_THREADS = 16


class Task(NamedTuple):
    #: As the user wrote it, and as any worker can find it.
    name: str
    path: str
    #: Names its files in the results folder.
    key: str
    edges: bool
    #: Whether to look for GPS inside it.
    embedded: bool


@dataclass(frozen=True)
class Job:
    """What all the tasks of a run share. A worker loads the recognizer once for each `token`."""

    args: Namespace = field(compare=False)
    checksum: str
    folder: Path | None
    token: bytes = field(default_factory=lambda: os.urandom(8))

    @classmethod
    def of(cls, args: Namespace, recognizer: Recognizer, folder: Path | None) -> Job:
        found = {name: value.absolute() if isinstance(value, Path) else value for name, value in vars(args).items()}
        found |= {"sources": [], "model": args.model if args.model in shipped_names() else os.path.abspath(args.model)}
        return cls(Namespace(**found), recognizer.bundle.checksum, folder and folder.absolute())


@lru_cache(maxsize=2)
def _loaded(job: Job) -> tuple[Recognizer, Boxes | None]:
    recognizer = options.recognizer(job.args)
    if recognizer.bundle.checksum != job.checksum:
        raise BundleError(f"a worker's bundle {job.args.model} is not the same as this machine's")
    if job.folder and not Store(job.folder).work.is_dir():
        raise InputError(f"a worker cannot see {job.folder}; --out must be on storage that all the workers share")
    return recognizer, open_boxes(job.args.boxes, None, job.args.threshold) if job.args.boxes else None


def perform(job: Job, task: Task, threads: int) -> list[dict[str, Any]]:
    """`read`, for another process to call."""
    return list(read(job, task, threads, *_loaded(job)))


def read(
    job: Job,
    task: Task,
    threads: int,
    recognizer: Recognizer,
    boxes: Boxes | None,
    on_progress: Callable[[float], None] | None = None,
) -> Iterator[dict[str, Any]]:
    """The file's parts as JSON. With a results folder, they and their pictures are stored before the summary comes."""
    args, store, before = job.args, job.folder and Store(job.folder), stamp(task.path)
    settings = Options(
        args.threshold, args.budget_ms or DEFAULT_BUDGET_MS, args.every_frame, bool(store), boxes, threads
    )
    still = Source(Path(task.path)).still
    rows = []
    with closing(Pictures(store.staged if store else Path(), recognizer)) as pictures:

        def watch(source: Source, frame: Frame, sightings: list[Sighting]) -> None:
            pictures.watch(task.key, source.still, frame, sightings)

        def kept(event: SignEvent) -> SignEvent:
            name = f"{task.key}-{event.frame}-{event.box[0]}x{event.box[1]}-{event.box[2]}x{event.box[3]}-{event.label}"
            return replace(event, files=pictures.add(name, event, whole=not still)) if store else event

        watcher = watch if store and (still or args.video) else None
        found: Iterator[Part] = read_segment(recognizer, task.path, settings, task.edges, watcher, on_progress)
        for part in with_own_track(found, task.path) if task.embedded else found:
            if isinstance(part, SignEvent):
                part = kept(part)
            elif isinstance(part, Stub):
                part = part._replace(candidates=[replace(c, event=kept(c.event)) for c in part.candidates])
            elif isinstance(part, Summary):
                error = part.error and part.error.replace(task.path, task.name)
                part = replace(part, error=error, files=pictures.close())
            row = parts.to_json(part)
            if store:
                rows.append(row)
                if isinstance(part, Summary):
                    store.save(task.key, before, rows, edges=task.edges, embedded=task.embedded)
            yield row
