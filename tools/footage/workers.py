"""Spreading a batch's files over this machine's cores."""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from .job import MOST_THREADS, Job, Task, perform

#: Files are begun this far ahead of the one that is awaited, for each worker, so that a long one holds nothing up.
AHEAD = 8


def in_processes(job: Job, tasks: Sequence[Task], jobs: int) -> Iterator[list[dict[str, Any]] | None]:
    """Each task's rows in order, or None for one that ends its process whenever it is tried."""
    processes = min(jobs, len(tasks))
    # Two at least, so that the last files use the cores that the others have left.
    threads = min(max(2, math.ceil(jobs / processes)), MOST_THREADS)
    waiting, others = deque(tasks), set(multiprocessing.active_children())
    try:
        while waiting:
            pool, begun = _pool(processes), deque[Future[list[dict[str, Any]]]]()
            try:
                while waiting:
                    while len(begun) < min(len(waiting), AHEAD * processes):
                        begun.append(pool.submit(perform, job, waiting[len(begun)], threads))
                    rows = begun.popleft().result()
                    waiting.popleft()
                    yield rows
            except BrokenProcessPool:
                # Any of the files under way may have caused it, so the first is tried by itself.
                pool.shutdown()
                pool = _pool(1)
                try:
                    yield pool.submit(perform, job, waiting.popleft(), threads).result()
                except BrokenProcessPool:
                    yield None
            pool.shutdown()
    finally:
        for child in set(multiprocessing.active_children()) - others:
            child.terminate()
            child.join()


def _pool(processes: int) -> ProcessPoolExecutor:
    # Forking would copy the locks of the runtimes' threads.
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _serve_parent)


def _serve_parent() -> None:
    """The parent answers Ctrl-C, and its workers must not outlive it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
