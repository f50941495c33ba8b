"""The queue between the camera's thread and a consumer that may be slow."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

CAPACITY = 1000
Item = TypeVar("Item")


class Mailbox(Generic[Item]):
    """`put` never waits. When full it discards the oldest, and the reader gets `apology(count)` in their place."""

    def __init__(self, apology: Callable[[int], Item]) -> None:
        self._items: deque[Item] = deque(maxlen=CAPACITY)
        self._changed, self._apology = threading.Condition(), apology
        self._lost, self._closed = 0, False

    def put(self, item: Item) -> None:
        with self._changed:
            self._lost += len(self._items) == self._items.maxlen
            self._items.append(item)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                if not self._items:
                    return
                item, self._lost = self._apology(self._lost) if self._lost else self._items.popleft(), 0
            yield item
