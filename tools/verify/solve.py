"""The two complete methods, by name."""

from __future__ import annotations

from collections.abc import Callable

from signproof.pipeline.errors import InputError

from .branching import branch_and_bound
from .milp import mixed_integer
from .problem import Answer, Deadline, Problem

#: Each raises `OutOfTime` when the deadline passes.
Solver = Callable[[Problem, Deadline], Answer]
METHODS: dict[str, Solver] = {"branch": branch_and_bound, "milp": mixed_integer}


def solver(method: str) -> Solver:
    if method not in METHODS:
        raise InputError(f"the method must be {' or '.join(METHODS)}, not {method!r}")
    return METHODS[method]
