"""The whole chain over recorded footage: files in, one event per sign and a summary per file out."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..records import SignEvent, Summary
from ..timing import DEFAULT_BUDGET_MS
from .cards import footage_of
from .gps import embedded_track
from .positions import Locator, placed
from .segment import Boxes, Opening, Options, Part, Watcher, failed, read_segment
from .trips import Trips

if TYPE_CHECKING:
    from ..recognizer import Recognizer


def events(
    recognizer: Recognizer,
    source: str | Path | Sequence[str | Path],
    *,
    threshold: float = 0.5,
    budget_ms: float = DEFAULT_BUDGET_MS,
    every_frame: bool = False,
    workers: int = 1,
    gps: str | Path | Sequence[str | Path] = (),
    gps_offset: float | None = None,
    keep_pictures: bool = False,
    on_frame: Watcher | None = None,
    boxes: Boxes | None = None,
    ids: Iterator[int] | None = None,
) -> Iterator[SignEvent | Summary]:
    """A fault in a source does not raise: it ends in a summary that is `partial` or `failed`."""
    if not isinstance(workers, int) or not 1 <= workers <= 256:
        raise InputError(f"workers must be a whole number from 1 to 256, not {workers!r}")
    entries = [entry for given in _several(source) for entry in footage_of(given)]
    options = Options(threshold, budget_ms, every_frame, keep_pictures, boxes, workers)
    trips, locator = Trips([entry.name for entry in entries]), Locator(_several(gps), gps_offset, len(entries) == 1)

    def parts(index: int) -> Iterable[Part]:
        name, error = entries[index]
        if error:
            return [failed(name, error, budget_ms)]
        read = read_segment(recognizer, name, options, trips.has_neighbour(index), on_frame)
        return placed(read if locator.has_track(name) else with_own_track(read, name), partial(locator.route, name))

    yield from trips.join(map(parts, range(len(entries))), ids or itertools.count(1))


def with_own_track(parts: Iterable[Part], video: str) -> Iterator[Part]:
    for part in parts:
        yield part._replace(fixes=embedded_track(Path(video))) if isinstance(part, Opening) else part


def _several(given: str | Path | Sequence[str | Path]) -> Sequence[str | Path]:
    return [given] if isinstance(given, str | Path) else given
