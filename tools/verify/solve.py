"""The two complete methods by name, and the mix of them that is the default."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from signproof.pipeline.errors import InputError

from .branching import branch_and_bound
from .milp import mixed_integer
from .problem import BORDERLINE, Answer, Deadline, OutOfTime, Problem

#: Each raises `OutOfTime` when the deadline passes.
Solver = Callable[[Problem, Deadline], Answer]


def automatic(problem: Problem, deadline: Deadline) -> Answer:
    """Lines lose half a level at every rounding, so HiGHS does better on integer networks; on real ones, worse."""
    if problem.whole:
        with suppress(OutOfTime):
            answer = mixed_integer(problem, Deadline(0.8 * deadline.left()))
            if answer.verdict != BORDERLINE:
                return answer
    return branch_and_bound(problem, deadline)


METHODS: dict[str, Solver] = {"auto": automatic, "branch": branch_and_bound, "milp": mixed_integer}


def solver(method: str) -> Solver:
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    return METHODS[method]
