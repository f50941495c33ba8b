"""VNN-LIB properties: linear comparisons of inputs `X_i` and outputs `Y_i` that describe the unsafe region."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import chain, pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from signproof.pipeline.errors import InputError
from signproof.pipeline.files import read_text

MAX_BYTES, MAX_CASES, MAX_COMPARISONS, MAX_DEPTH = 20_000_000, 10_000, 5_000_000, 50
_CONSTANT = -1
_OPPOSITE = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "and": "or", "or": "and"}


class Comparison(NamedTuple):
    """`sum(weight * variable) + constant <= 0`, or `< 0`. The inputs are numbered first, and then the outputs."""

    terms: tuple[tuple[int, float], ...]
    constant: float
    strict: bool

    def holds(self, variables: np.ndarray) -> bool:
        total = math.fsum([self.constant, *(weight * variables[index] for index, weight in self.terms)])
        return total < 0 if self.strict else total <= 0


@dataclass(frozen=True)
class Unsafe:
    """A box of inputs, within which any one of the cases is unsafe."""

    low: np.ndarray
    high: np.ndarray
    cases: list[list[Comparison]]


def read_property(path: Path, inputs: int, outputs: int) -> list[Unsafe]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a property may have at most {MAX_BYTES:,} bytes")
    text = read_text(path, InputError)
    names = {f"X_{i}": i for i in range(inputs)} | {f"Y_{i}": inputs + i for i in range(outputs)}
    declared: dict[str, int] = {}
    parts, where = [], ""
    try:
        for line, form in _forms(text):
            where = f", line {line}"
            if form[:1] == ["declare-const"] and form[2:] == ["Real"] and isinstance(form[1], str):
                if form[1] not in names:
                    raise InputError(f"the network has {inputs} inputs and {outputs} outputs, so no {form[1]}")
                declared[form[1]] = names[form[1]]
            elif form[:1] == ["assert"] and len(form) == 2:
                parts.append(_cases(form[1], declared))
            elif form[:1] not in (["set-logic"], ["set-info"], ["check-sat"], ["get-model"], ["exit"]):
                raise InputError("expected (declare-const X_0 Real) or (assert ...), as in VNN-LIB 1.0")
        where = ""
        return _boxed(_all_of(parts), inputs)
    except InputError as fault:
        raise InputError(f"{path}{where}: {fault}") from None


def _forms(text: str) -> list[tuple[int, list[Any]]]:
    """Each outermost bracket as nested lists, with the line that it starts on."""
    forms: list[tuple[int, list[Any]]] = []
    stack: list[list[Any]] = []
    for line, content in enumerate(text.splitlines(), 1):
        for token in re.findall(r"[()]|[^\s()]+", content.partition(";")[0]):
            if token == "(":
                stack.append([])
                if len(stack) > MAX_DEPTH:
                    raise InputError(f"line {line} has brackets more than {MAX_DEPTH} deep")
                if len(stack) > 1:
                    stack[-2].append(stack[-1])
                else:
                    forms.append((line, stack[0]))
            elif not stack:
                raise InputError(f"line {line} has {token[:40]!r} outside any bracket")
            elif token == ")":
                stack.pop()
            else:
                stack[-1].append(token)
    if stack:
        raise InputError(f"the bracket opened on line {forms[-1][0]} is never closed")
    return forms


def _cases(form: Any, declared: dict[str, int], negated: bool = False) -> list[list[Comparison]]:
    """A formula as alternatives, each a list of comparisons that all hold."""
    head, *rest = form if isinstance(form, list) and form and isinstance(form[0], str) else [None]
    if head == "not" and len(rest) == 1:
        return _cases(rest[0], declared, not negated)
    if head == "=" and len(rest) > 1:
        return _cases(["and", ["<=", *rest], [">=", *rest]], declared, negated)
    if head not in _OPPOSITE or len(rest) < (1 if head in ("and", "or") else 2):
        raise InputError("expected and, or, not, or a comparison of two terms")
    if head not in ("and", "or") and len(rest) > 2:
        return _cases(["and", *([head, *pair] for pair in pairwise(rest))], declared, negated)
    head = _OPPOSITE[head] if negated else head
    if head in ("and", "or"):
        parts = [_cases(part, declared, negated) for part in rest]
        return _all_of(parts) if head == "and" else list(chain(*parts))
    terms = _linear(["-", *(rest if "<" in head else rest[::-1])], declared)
    if not all(map(math.isfinite, terms.values())):
        raise InputError("a number is not finite")
    constant = terms.pop(_CONSTANT, 0.0)
    return [[Comparison(tuple(sorted(term for term in terms.items() if term[1])), constant, "=" not in head)]]


def _all_of(parts: list[list[list[Comparison]]]) -> list[list[Comparison]]:
    count = math.prod(map(len, parts))
    if count > MAX_CASES or count * sum(max(map(len, part)) for part in parts) > MAX_COMPARISONS:
        raise InputError(f"multiplied out, it has over {MAX_CASES:,} cases or {MAX_COMPARISONS:,} comparisons")
    return [list(chain(*choice)) for choice in product(*parts)]


def _linear(form: Any, declared: dict[str, int]) -> dict[int, float]:
    if isinstance(form, str):
        try:
            return {declared[form]: 1.0} if form in declared else {_CONSTANT: float(form)}
        except ValueError:
            raise InputError(f"{form[:40]!r} is neither a number nor a declared variable") from None
    if len(form) < 2 or form[0] not in ("+", "-", "*"):
        raise InputError("a term must be a number, a variable, or +, - or * of terms")
    total, *rest = (_linear(part, declared) for part in form[1:])
    if form[0] == "-" and not rest:
        total, rest = {}, [total]
    for part in rest:
        if form[0] == "*":
            factor, other = (part, total) if set(part) == {_CONSTANT} else (total, part)
            if set(factor) != {_CONSTANT}:
                raise InputError("a product of variables is not linear")
            total = {index: factor[_CONSTANT] * weight for index, weight in other.items()}
        else:
            for index, weight in part.items():
                total[index] = total.get(index, 0) + (weight if form[0] == "+" else -weight)
    return total


def _boxed(cases: list[list[Comparison]], inputs: int) -> list[Unsafe]:
    boxes: dict[bytes, Unsafe] = {}
    for case in cases:
        low, high, rest = np.full(inputs, -np.inf), np.full(inputs, np.inf), []
        for comparison in case:
            bound = len(comparison.terms) == 1 and comparison.terms[0][0] < inputs
            if bound:
                index, weight = comparison.terms[0]
                if weight > 0:
                    high[index] = min(high[index], -comparison.constant / weight)
                else:
                    low[index] = max(low[index], -comparison.constant / weight)
            if not bound or comparison.strict:
                rest.append(comparison)
        for index in np.flatnonzero(~(np.maximum(-low, high) < 1e30)).tolist():
            raise InputError(f"X_{index} needs a lower and an upper bound, within 1e30")
        if (low <= high).all():
            boxes.setdefault(low.tobytes() + high.tobytes(), Unsafe(low + 0.0, high + 0.0, [])).cases.append(rest)
    if not boxes:
        raise InputError("no input lies within the bounds, so there is nothing to prove")
    return list(boxes.values())
