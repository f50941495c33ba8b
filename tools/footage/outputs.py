"""The files of a results folder. Each replaces the last run's only once the batch is through."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from types import TracebackType

from signproof.pipeline import Recognizer, SignEvent, Summary
from signproof.pipeline.footage.segment import Part

from ..results import RECORDS
from . import maps, parts
from .report import write_report
from .spreadsheet import write_table
from .store import REPORT, SIGNS_MAP, TABLE, TRIPS_MAP, Store


class Outputs:
    def __init__(self, store: Store, recognizer: Recognizer) -> None:
        self._store, self._recognizer, self._stack = store, recognizer, ExitStack()
        self._stored: set[str] = set()
        self._published: set[str] = set()
        self._keys: deque[str] = deque()
        self._lines: list[maps.Line] = []

    def __enter__(self) -> Outputs:
        self._records = self._stack.enter_context(self._store.writing(RECORDS))
        return self

    def noted(self, found: Iterable[Part], key: str) -> Iterator[Part]:
        """Each source's parts pass through here, in order, before its records are added."""
        self._keys.append(key)
        for part in found:
            self._stored.update(parts.files_in(part))
            yield part

    def add(self, record: SignEvent | Summary) -> None:
        for name in record.files.values():
            self._store.publish(name)
            self._published.add(name)
        self._records.write(json.dumps(record.to_json()) + "\n")
        if isinstance(record, Summary):
            key = self._keys.popleft()
            if record.gps and (route := self._store.load_route(key)):
                self._lines += maps.lines_of(route, record)

    def __exit__(
        self, kind: type[BaseException] | None, fault: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, fault, trace)
        if kind:
            return
        store, recognizer = self._store, self._recognizer
        places = maps.places_of(store.records())
        # Spreadsheets need the mark to read UTF-8.
        with store.writing(TABLE, "utf-8-sig") as file:
            write_table(file, store.records(), recognizer, places)
        with store.writing(SIGNS_MAP) as file:
            maps.write_features(file, map(maps.sign_feature, places))
        with store.writing(TRIPS_MAP) as file:
            maps.write_features(file, map(maps.line_feature, self._lines))
        with store.writing(REPORT) as file:
            write_report(file, store.folder, store.records(), recognizer, places, self._lines)
        store.tidy(self._published, self._stored)
