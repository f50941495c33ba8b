"""A VNN-LIB property of an ONNX network."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy import sparse

from .network import Layer
from .onnx_graph import Affine, OnnxNetwork
from .problem import BORDERLINE, COUNTEREXAMPLE, PROVEN, TIMED_OUT, Answer, Deadline, OutOfTime, Problem
from .solve import solver
from .vnnlib import Comparison, Unsafe, read_property

_ALWAYS = Comparison((), -1, False)


def verify_property(network: str | Path, unsafe: str | Path, timeout: float = 60, method: str = "auto") -> Answer:
    """Proven (VNN-COMP's `unsat`) if no input is unsafe, in real arithmetic. A counterexample holds on the file."""
    solve, deadline, model = solver(method), Deadline(timeout), OnnxNetwork(Path(network))
    verdict = PROVEN
    try:
        for box in read_property(Path(unsafe), model.inputs, model.output.offset.size):
            answer = solve(_problem(model, box), deadline)
            if answer.verdict == COUNTEREXAMPLE:
                return answer
            verdict = verdict if answer.verdict == PROVEN else BORDERLINE
    except OutOfTime:
        verdict = TIMED_OUT
    return Answer(verdict)


def _problem(model: OnnxNetwork, box: Unsafe) -> Problem:
    rows = {row: index for index, row in enumerate(dict.fromkeys(r for case in box.cases for r in case or [_ALWAYS]))}
    cases = np.zeros((len(box.cases), len(rows)), bool)
    for needs, case in zip(cases, box.cases, strict=True):
        needs[[rows[row] for row in case or [_ALWAYS]]] = True
    weights = sparse.lil_array((len(rows), model.inputs + model.output.offset.size))
    for row, index in rows.items():
        for variable, weight in row.terms:
            weights[index, variable] = weight
    weights, shape = sparse.csr_array(weights), (len(rows),)
    margins = model.output.mapped(weights[:, model.inputs :], shape) + np.array([row.constant for row in rows])
    margins += Affine.of(0, (model.inputs,)).mapped(weights[:, : model.inputs], shape)

    def replay(inputs: np.ndarray) -> Answer | None:
        # Rounded into the box, wherever the box holds a number of the file's type.
        given = inputs.astype(model.dtype)
        inward = np.nextafter(given, np.where(given < box.low, np.inf, -np.inf).astype(model.dtype))
        outside, still = ((x < box.low) | (x > box.high) for x in (given, inward))
        given = np.where(outside & ~still, inward, given).astype(float)
        outputs = model(given).astype(float)
        unsafe = any(all(row.holds(np.r_[given, outputs]) for row in case) for case in box.cases)
        return Answer(COUNTEREXAMPLE, given, outputs) if unsafe else None

    return Problem([*model.layers, Layer(margins.terms, margins.offset)], box.low, box.high, cases, replay)
