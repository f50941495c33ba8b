"""`signproof run`."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from signproof.pipeline import Summary
from signproof.pipeline.footage.gps import has_exiftool
from signproof.pipeline.frames.pictures import PICTURE_SUFFIXES

from .. import options
from ..console import complain, note, progress, say_json
from ..footage.batch import Batch
from ..live import command as live_command
from ..table import Table


def main(args: Namespace) -> int:
    if live_command.wanted(args):
        return live_command.main(args)
    recognizer, folder = options.recognizer(args), args.out or (_fresh_folder() if args.video else None)
    batch, table = Batch(args, recognizer, folder), Table(recognizer)
    status = videos = unplaced = 0
    with _bar([entry.name for entry in batch.entries]) as advance, closing(batch.records(advance)) as records:
        for record in records:
            if args.json:
                say_json(record.to_json())
            else:
                table.add(record)
            if isinstance(record, Summary):
                status |= verdict(record, args.budget_ms)
                if record.gps_error:
                    complain(f"no positions: {record.gps_error}")
                videos += bool(record.seconds)
                unplaced += bool(record.seconds and not record.gps and not record.gps_error)
    if unplaced:
        which = f" for {unplaced} of {videos} videos" if unplaced < videos else ""
        note(f"No GPS was found{which}" + ("" if has_exiftool() else "; install ExifTool to look inside videos"))
    if folder:
        note(f"Results are in {folder}")
    return status


@contextmanager
def _bar(files: list[str]) -> Iterator[Callable[[float], None]]:
    """Takes the number of files done. One picture is read sooner than a bar is imported."""
    if len(files) == 1 and Path(files[0]).suffix.lower() in PICTURE_SUFFIXES:
        yield lambda _: None
        return
    with progress(None, "file", total=len(files), bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}") as bar:

        def advance(done: float) -> None:
            bar.update(done - bar.n)

        yield advance


def verdict(summary: Summary, budget_ms: float | None) -> int:
    """1, with the cause on standard error, for a source that was not read whole or missed its budget."""
    missed = budget_ms is not None and summary.latency_ms["p99"] > budget_ms
    if summary.error:
        complain(summary.error)
    if missed:
        complain(f"{summary.source}: p99 is {summary.latency_ms['p99']} ms, over the budget of {budget_ms:g} ms")
    return int(missed or summary.status != "complete")


def _fresh_folder() -> Path:
    names = itertools.chain(["signproof-out"], (f"signproof-out-{number}" for number in itertools.count(2)))
    return next(Path(name) for name in names if not Path(name).exists())
