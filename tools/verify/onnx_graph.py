"""A float ONNX network of ReLUs and max-pools, as layers. Everything between two activations becomes one matrix."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy import sparse

from signproof.pipeline.backends import onnx_session
from signproof.pipeline.errors import InputError

from .activations import Relu
from .network import Layer, Matrix, convolution, run, windows

MAX_BYTES, MAX_UNITS, MAX_WEIGHTS = 200_000_000, 1_000_000, 50_000_000
#: These only move elements about, so running them on the elements' numbers gives their matrix.
_MOVES = ("Concat", "Expand", "Flatten", "Gather", "Pad", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


@dataclass(frozen=True)
class Affine:
    """A tensor as an affine function of the input and of earlier layers. A constant has no terms."""

    terms: dict[int, Matrix]
    offset: np.ndarray

    @classmethod
    def of(cls, source: int, shape: tuple[int, ...]) -> Affine:
        return cls({source: _diagonal(np.ones(_within(math.prod(shape), MAX_UNITS, "units")))}, np.zeros(shape))

    def mapped(self, matrix: Matrix, shape: tuple[int, ...]) -> Affine:
        for term in self.terms.values():
            most = min(np.diff(term.indptr)[matrix.indices].sum(), matrix.shape[0] * term.shape[1])
            _within(int(most), MAX_WEIGHTS, "weights")
        terms = {source: matrix @ term for source, term in self.terms.items()}
        return Affine(terms, (matrix @ self.offset.ravel()).reshape(shape))

    def picked(self, index: np.ndarray) -> Affine:
        """The elements with these numbers, and 0 for -1."""
        chosen = index.ravel()
        entries = np.ones((chosen >= 0).sum()), chosen[chosen >= 0], np.r_[0, (chosen >= 0).cumsum()]
        return self.mapped(sparse.csr_array(entries, (index.size, self.offset.size)), index.shape)

    def spread(self, other: np.ndarray) -> Affine:
        shape = np.broadcast_shapes(self.offset.shape, other.shape)
        _within(math.prod(shape), MAX_UNITS, "units")
        return self if shape == self.offset.shape else self.picked(np.broadcast_to(_numbers(self.offset), shape))

    def __add__(self, other: Any) -> Affine:
        other = _affine(other)
        first, second = self.spread(other.offset), other.spread(self.offset)
        both = {source: term + second.terms[source] for source, term in first.terms.items() if source in second.terms}
        return Affine(first.terms | second.terms | both, first.offset + second.offset)

    def __mul__(self, factor: Any) -> Affine:
        spread = self.spread(factor := _constant(factor))
        return spread.mapped(_diagonal(np.broadcast_to(factor, spread.offset.shape)), spread.offset.shape)

    def __sub__(self, other: Any) -> Affine:
        return self + _affine(other) * -1

    @property
    def transposed(self) -> Affine:
        return self.picked(_numbers(self.offset).T)


class OnnxNetwork:
    """One input and one output, each numbered in row-major order. A free first axis is a batch of one."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self.layers: list[Layer] = []
        try:
            _within(path.stat().st_size, MAX_BYTES, "bytes")
            self.output = self._read(path)
            self._session = onnx_session(str(path), 1)
            self._check()
        except InputError as fault:
            raise InputError(f"{path}: {fault}") from None
        except Exception as fault:  # onnx and onnxruntime raise many unrelated types
            raise InputError(f"{path}: not an ONNX network that verify can read: {fault}") from None

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The file's own outputs, from onnxruntime."""
        return self._session.run(None, {self._name: inputs.astype(self.dtype).reshape(self._shape)})[0].ravel()

    def _read(self, path: Path) -> Affine:
        model = onnx.load(path, format="protobuf")
        graph, self._opsets = model.graph, {entry.domain: entry.version for entry in model.opset_import}
        values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        given = [value for value in graph.input if value.name not in values]
        if len(given) != 1 or len(graph.output) != 1:
            raise InputError(f"verify needs one input and one output, not {len(given)} and {len(graph.output)}")
        self._name, kind = given[0].name, given[0].type.tensor_type
        self.dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        if self.dtype not in (np.float32, np.float64):
            raise InputError(f"its input is {self.dtype}, not float; verify a bundle's integer networks with --model")
        self._shape = tuple(size.dim_value or int(not axis) for axis, size in enumerate(kind.shape.dim))
        self.inputs = math.prod(self._shape)
        if self.inputs < 1:
            raise InputError("its input has a free size other than the batch; export it with fixed sizes")
        values[self._name] = Affine.of(0, self._shape)
        for node in graph.node:
            values[node.output[0]] = self._apply(node, [values[name] if name else None for name in node.input])
            held = [*(layer.weights for layer in self.layers), getattr(values[node.output[0]], "terms", {})]
            _within(sum(matrix.nnz for terms in held for matrix in terms.values()), MAX_WEIGHTS, "weights")
        return _affine(values[graph.output[0].name])

    def _apply(self, node: onnx.NodeProto, inputs: list[Any]) -> Any:
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Shape" or not any(isinstance(value, Affine) for value in inputs):
            return self._evaluate(node, [getattr(value, "offset", value) for value in inputs])
        if node.op_type in _MOVES:
            return self._moved(node, given, inputs)
        operators: dict[str, Callable[..., Affine]] = {
            "Add": lambda a, b: _affine(a) + b,
            "Sub": lambda a, b: _affine(a) - b,
            "Mul": lambda a, b: a * b if isinstance(a, Affine) else b * a,
            "Div": lambda a, b: _affine(a) * (1 / _constant(b)),
            "Neg": lambda x: x * -1,
            "Identity": lambda x: x,
            "Dropout": lambda x, *_: x,
            "MatMul": _product,
            "Gemm": lambda *parts: _gemm(given, *parts),
            "Conv": lambda *parts: _conv(given, *parts),
            "BatchNormalization": lambda *parts: _normalised(given, *parts),
            "AveragePool": lambda x: _averaged(given, x),
            "GlobalAveragePool": lambda x: _averaged({"kernel_shape": x.offset.shape[2:]}, x),
            "Relu": self._relu,
            "LeakyRelu": lambda x: x * given.get("alpha", 0.01) + self._relu(x) * (1 - given.get("alpha", 0.01)),
            "Clip": lambda x, *limits: self._clipped(x, *limits or (given.get("min"), given.get("max"))),
            "MaxPool": lambda x: self._pooled(given, x),
        }
        if node.op_type not in operators:
            known = ", ".join(sorted([*operators, *_MOVES]))
            raise InputError(f"it uses {node.op_type}, and verify reads only these piecewise-linear operators: {known}")
        return operators[node.op_type](*inputs)

    def _evaluate(self, node: onnx.NodeProto, inputs: list[Any]) -> np.ndarray:
        from onnx.reference import ReferenceEvaluator

        feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
        given, made = ([helper.make_empty_tensor_value_info(n) for n in names] for names in (feeds, node.output))
        results: Any = ReferenceEvaluator(helper.make_graph([node], "", given, made), self._opsets).run(None, feeds)
        return results[0]

    def _moved(self, node: onnx.NodeProto, given: dict[str, Any], inputs: list[Any]) -> Affine:
        if node.op_type in ("Flatten", "Reshape") and not given.get("allowzero"):
            # The usual ones, without the reference evaluator's slow start.
            shape = inputs[0].offset.shape
            rows = [math.prod(shape[: given.get("axis", 1)]), -1]
            sizes = [size or shape[axis] for axis, size in enumerate(inputs[1])] if inputs[1:] else rows
            return Affine(inputs[0].terms, inputs[0].offset.reshape(sizes))
        count = len(inputs) if node.op_type == "Concat" else 1
        if node.op_type == "Pad" and (given.get("value") or (inputs[2:] and inputs[2])):
            raise InputError("it pads with a value other than 0")
        parts = [_affine(part) for part in inputs[:count]]
        starts = np.cumsum([1, *(part.offset.size for part in parts)])
        numbers = [(_numbers(part.offset) + start).astype(float) for part, start in zip(parts, starts, strict=False)]
        renamed = onnx.NodeProto()
        renamed.CopyFrom(node)
        renamed.input[:count] = [f"{node.input[0]}/{index}" for index in range(count)]
        moved = self._evaluate(renamed, [*numbers, *(_fixed(part) for part in inputs[count:])]).astype(int)
        pieces = (
            part.picked(np.where((start <= moved) & (moved < start + part.offset.size), moved - start, -1))
            for part, start in zip(parts, starts, strict=False)
        )
        return reduce(Affine.__add__, pieces)

    def _relu(self, x: Affine) -> Affine:
        self.layers.append(Layer(x.terms, x.offset.ravel(), Relu()))
        _within(sum(len(layer.bias) for layer in self.layers), MAX_UNITS, "units")
        return Affine.of(len(self.layers), x.offset.shape)

    def _clipped(self, x: Affine, low: Any, high: Any = None) -> Affine:
        # Exporters write float32's largest number for no limit.
        if low is not None and _constant(low) > -1e38:
            x = self._relu(x - low) + low
        return x if high is None or _constant(high) > 1e38 else x - self._relu(x - high)

    def _pooled(self, given: dict[str, Any], x: Affine) -> Affine:
        """A knockout: the greater of a and b is b + relu(a - b)."""
        seen = _windows(given, x, given["kernel_shape"])
        x = x.picked(np.where(seen < 0, seen.max(-1, keepdims=True), seen))
        while (taps := x.offset.shape[-1]) > 1:
            numbers, half = _numbers(x.offset), taps // 2
            gains = self._relu(x.picked(numbers[..., :half]) - x.picked(numbers[..., half : 2 * half]))
            bye = np.full((*numbers.shape[:-1], taps % 2), -1)
            x = x.picked(numbers[..., half:]) + gains.picked(np.concatenate([_numbers(gains.offset), bye], -1))
        return Affine(x.terms, x.offset[None, ..., 0])

    def _check(self) -> None:
        """A rare attribute may have been misread, so the layers must be seen to agree with the file."""
        layers = [*self.layers, Layer(self.output.terms, self.output.offset.ravel())]
        if not all(
            np.isfinite(a).all() for layer in layers for a in (layer.bias, *(m.data for m in layer.weights.values()))
        ):
            raise InputError("it has a weight that is not finite")
        for scale in (0.1, 0.3, 1, 3, 30):
            inputs = (scale * np.random.default_rng(0).normal(size=self.inputs)).astype(self.dtype).astype(float)
            ours, theirs = run(layers, inputs), self(inputs)
            noise = 1e-4 * abs(theirs).max() + 1e-5 * max(abs(values).max() for values in ours)
            if ours[-1].shape != theirs.shape or not np.allclose(ours[-1], theirs, 0, noise):
                raise InputError("verify's reading of it gives other outputs than onnxruntime, so it proves nothing")


def _product(a: Any, b: Any) -> Affine:
    if not isinstance(a, Affine):
        return _product(b.transposed, _constant(a).T).transposed
    weights, leading = _constant(b), a.offset.shape[:-1]
    _within(math.prod(leading) * weights.size, MAX_WEIGHTS, "weights")
    matrix = sparse.kron(_diagonal(np.ones(leading)), sparse.csr_array(weights.reshape(a.offset.shape[-1], -1).T))
    return a.mapped(sparse.csr_array(matrix), (*leading, *weights.shape[1:]))


def _gemm(given: dict[str, Any], a: Any, b: Any, c: Any = None) -> Affine:
    a, b = (
        (part.transposed if isinstance(part, Affine) else part.T) if given.get(flag) else part
        for part, flag in ((a, "transA"), (b, "transB"))
    )
    return _product(a, b) * given.get("alpha", 1) + _affine(0 if c is None else c) * given.get("beta", 1)


def _windows(given: dict[str, Any], x: Affine, kernel: Any) -> np.ndarray:
    (batch, *shape), ones = x.offset.shape, [1] * len(kernel)
    if batch != 1 or given.get("ceil_mode") or given.get("auto_pad", b"").startswith(b"SAME_LOWER"):
        raise InputError("a convolution or pool has a batch above 1, ceil_mode or SAME_LOWER padding")
    strides, dilations = given.get("strides", ones), given.get("dilations", ones)
    pads = given.get("pads", [0] * 2 * len(kernel))
    if given.get("auto_pad") == b"SAME_UPPER":
        total = np.maximum((np.array(kernel) - 1) * dilations - (np.array(shape[1:]) - 1) % strides, 0)
        pads = [*total // 2, *total - total // 2]
    _within(x.offset.size * math.prod(kernel) // math.prod(strides), MAX_WEIGHTS, "weights")
    return windows(shape, kernel, strides, pads, dilations)


def _conv(given: dict[str, Any], x: Affine, kernels: Any, bias: Any = None) -> Affine:
    kernels = _constant(kernels)
    seen = _windows(given, x, kernels.shape[2:])
    _within(math.prod(seen.shape[1:-1]) * kernels.size, MAX_WEIGHTS, "weights")
    made = x.mapped(convolution(seen, kernels, x.offset.size), (1, len(kernels), *seen.shape[1:-1]))
    return made if bias is None else made + _by_channel(bias, made)


def _averaged(given: dict[str, Any], x: Affine) -> Affine:
    seen = _windows(given, x, given["kernel_shape"])
    sums = x.mapped(convolution(seen, np.ones((len(seen), 1, seen.shape[-1])), x.offset.size), (1, *seen.shape[:-1]))
    return sums * (1 / (seen.shape[-1] if given.get("count_include_pad") else (seen >= 0).sum(-1)))


def _normalised(given: dict[str, Any], x: Affine, *statistics: Any) -> Affine:
    scale, bias, mean, variance = (_by_channel(part, x) for part in statistics)
    return (x - mean) * (scale / np.sqrt(variance + given.get("epsilon", 1e-5))) + bias


def _by_channel(values: Any, x: Affine) -> np.ndarray:
    return _constant(values).reshape(-1, *[1] * (x.offset.ndim - 2))


def _affine(value: Any) -> Affine:
    return value if isinstance(value, Affine) else Affine({}, _constant(value))


def _fixed(value: Any) -> Any:
    if isinstance(value, Affine):
        raise InputError("a weight, factor or index depends on the input, so it is not piecewise linear")
    return value


def _constant(value: Any) -> np.ndarray:
    return np.asarray(_fixed(value), float)


def _numbers(array: np.ndarray) -> np.ndarray:
    return np.arange(array.size).reshape(array.shape)


def _diagonal(values: np.ndarray) -> Matrix:
    return sparse.csr_array((values.flatten(), np.arange(values.size), np.arange(values.size + 1)))


def _within(count: int, most: int, what: str) -> int:
    if count > most:
        raise InputError(f"it has over {most:,} {what}, which is verify's limit")
    return count
