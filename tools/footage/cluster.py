"""Spreading a batch's files over a Dask cluster."""

from __future__ import annotations

import json
import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from importlib.metadata import version
from typing import Any

from signproof.pipeline import InputError, SignproofError
from signproof.pipeline.frames.listing import public_name

from ..console import install_command, note
from .job import Job, Task, perform
from .workers import AHEAD

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-f:]+\]):\d{1,5}")
_CONNECT_S, _PATIENCE_S = 10, 15


def on_cluster(job: Job, tasks: Sequence[Task], address: str) -> Iterator[list[dict[str, Any]] | None]:
    """Each task's rows in order, or None for one that ends every worker that tries it."""
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"{public_name(address)} is not a Dask scheduler's address, such as tcp://host:8786")
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise SignproofError(f"--cluster needs Dask: run {install_command('cluster')}") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except RuntimeError as fault:
        raise InputError(f"Dask cannot use {address}: {fault}") from None
    except OSError:
        raise SignproofError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            _check(client)
            waiting, begun = deque(tasks), deque[Any]()
            while waiting or begun:
                room = AHEAD * max(4, sum(client.nthreads().values()))
                while waiting and len(begun) < room:
                    # The earliest first, since they are awaited in order. Dask runs a task on each of its threads.
                    begun.append(client.submit(_packed, job, waiting.popleft(), pure=False, priority=len(waiting)))
                try:
                    yield _awaited(client, begun.popleft())
                except KilledWorker:
                    yield None
        except (OSError, CancelledError, RuntimeError) as fault:
            raise SignproofError(f"the run on the cluster at {address} stopped: {fault}") from None


def _packed(job: Job, task: Task) -> str:
    """As text, which Dask passes on untouched."""
    return json.dumps(perform(job, task, 1))


def _awaited(client: Any, future: Any) -> list[dict[str, Any]]:
    from distributed import TimeoutError as Timeout

    while True:
        try:
            return json.loads(future.result(_PATIENCE_S))
        except Timeout:
            if not client.nthreads():
                note("The cluster has no worker; waiting for one")


def _check(client: Any) -> None:
    """A worker with another release or decoder could read other pixels."""
    for package in ("signproof", "av"):
        for worker, found in client.run(version, package, on_error="return").items():
            if found != version(package) and isinstance(found, str | ImportError):
                has = f"{package} {found}" if isinstance(found, str) else f"no {package}"
                raise SignproofError(f"worker {worker} has {has}, and this machine has {version(package)}")
