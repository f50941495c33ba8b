"""`signproof run`."""

from __future__ import annotations

import itertools
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from signproof.pipeline import SourceError, Summary
from signproof.pipeline.sources import Frame, Source, files_of
from signproof.pipeline.timing import DEFAULT_BUDGET_MS
from signproof.pipeline.tracker import Sighting

from .. import options
from ..box_files import open_boxes
from ..console import complain, note, progress, say_json
from ..results import Results
from ..table import Table


def main(args: Namespace) -> int:
    recognizer = options.recognizer(args)
    # Listed before anything is written, so that a run cannot read its own output.
    sources = [file for source in args.sources for file in _listed(source)]
    boxes = open_boxes(args.boxes, [Path(source) for source in sources], args.threshold) if args.boxes else None
    folder = args.out or (_fresh_folder() if args.video else None)
    table, status, ids = Table(recognizer), 0, itertools.count(1)
    with ExitStack() as stack:
        results = stack.enter_context(closing(Results(folder, recognizer, args.video))) if folder else None
        bar = stack.enter_context(progress(None, "file", total=len(sources), bar_format=_BAR))
        done = 0

        def watch(source: Source, frame: Frame, sightings: list[Sighting]) -> None:
            bar.update(done + min(frame.time / (source.seconds or float("inf")), 0.999) - bar.n)
            if results:
                results.watch(source, frame, sightings)

        settings = {"threshold": args.threshold, "budget_ms": args.budget_ms or DEFAULT_BUDGET_MS, "ids": ids}
        for source in sources:
            for record in recognizer.events(
                source, on_frame=watch, boxes=boxes, keep_pictures=bool(results), **settings
            ):
                written = results.add(record) if results else record.to_json()
                if args.json:
                    say_json(written)
                else:
                    table.add(record)
                if isinstance(record, Summary):
                    status |= verdict(record, args.budget_ms)
            done += 1
    if folder:
        note(f"Results are in {folder}")
    return status


_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def verdict(summary: Summary, budget_ms: float | None) -> int:
    """1, with the cause on standard error, for a source that was not read whole or missed its budget."""
    missed = budget_ms is not None and summary.latency_ms["p99"] > budget_ms
    if summary.error:
        complain(summary.error)
    if missed:
        complain(f"{summary.source}: p99 is {summary.latency_ms['p99']} ms, over the budget of {budget_ms:g} ms")
    return int(missed or summary.status != "complete")


def _listed(source: str) -> list[str]:
    try:
        return [source if file == Path(source) else str(file) for file in files_of(source)]
    except SourceError:
        return [source]  # reading it reports the fault, in its turn


def _fresh_folder() -> Path:
    names = itertools.chain(["signproof-out"], (f"signproof-out-{number}" for number in itertools.count(2)))
    return next(Path(name) for name in names if not Path(name).exists())
