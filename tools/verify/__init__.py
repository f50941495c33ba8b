"""Exact answers for piecewise-linear networks. docs/verify.md is the manual."""

from .problem import BORDERLINE, COUNTEREXAMPLE, PROVEN, TIMED_OUT, Answer
from .properties import verify_property
from .signs import Verification, Verifier

__all__ = [
    "BORDERLINE",
    "COUNTEREXAMPLE",
    "PROVEN",
    "TIMED_OUT",
    "Answer",
    "Verification",
    "Verifier",
    "verify_property",
]
