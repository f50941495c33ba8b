"""Integer layers as a TFLite file, written straight into its schema. Activations are the uint8 ones less 128."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from signproof.pipeline.proof.integer import Layer

_OPERATORS = [(schema.BuiltinOperator.CONV_2D, 3), (schema.BuiltinOperator.PAD, 2)]  # code, version
_CONV, _PAD = range(2)


def _record(kind: Any, **fields: Any) -> Any:
    record = kind()
    vars(record).update(fields)
    return record


class _Graph:
    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.buffers: list[Any] = [schema.BufferT()]

    def activation(self, side: int, channels: int) -> int:
        scale = _record(schema.QuantizationParametersT, scale=[1.0], zeroPoint=[-128])
        shapes = {"shape": [1, side, side, channels], "shapeSignature": [1, -1, -1, channels]}
        return self._tensor(type=schema.TensorType.INT8, buffer=0, quantization=scale, **shapes)

    def constant(self, array: np.ndarray, scales: np.ndarray | None = None) -> int:
        self.buffers.append(_record(schema.BufferT, data=np.frombuffer(array.tobytes(), np.uint8)))
        kind = schema.TensorType.INT8 if array.dtype == np.int8 else schema.TensorType.INT32
        scale = None
        if scales is not None:
            scale = _record(schema.QuantizationParametersT, scale=scales, zeroPoint=[0] * len(scales))
        return self._tensor(type=kind, buffer=len(self.buffers) - 1, quantization=scale, shape=array.shape)

    def operator(self, code: int, inputs: list[int], output: int, **options: Any) -> int:
        fields = {"opcodeIndex": code, "inputs": inputs, "outputs": [output], **options}
        self.operators.append(_record(schema.OperatorT, **fields))
        return output

    def _tensor(self, **fields: Any) -> int:
        self.tensors.append(_record(schema.TensorT, name=f"t{len(self.tensors)}", **fields))
        return len(self.tensors) - 1


def to_tflite(layers: Sequence[Layer], side: int) -> bytes:
    """`side` is the input size that the file declares; the interpreter can resize it."""
    graph = _Graph()
    first = last = graph.activation(side, layers[0].weights.shape[3])
    for layer in layers:
        outputs, kernel, _, inputs = layer.weights.shape
        side += 2 * layer.padding
        # TFLite's SAME pads evenly only at stride 1.
        same = layer.stride == 1 and 2 * layer.padding == kernel - 1
        if layer.padding and not same:
            edges = np.array([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32) * layer.padding
            last = graph.operator(_PAD, [last, graph.constant(edges)], graph.activation(side, inputs))
        side = (side - kernel) // layer.stride + 1
        scales = (1 / layer.divisors).astype(np.float32)
        padding = schema.Padding.SAME if same else schema.Padding.VALID
        options = _record(schema.Conv2DOptionsT, padding=padding, strideW=layer.stride, strideH=layer.stride)
        last = graph.operator(
            _CONV,
            [last, graph.constant(layer.weights, scales), graph.constant(layer.bias, scales)],
            graph.activation(side, outputs),
            builtinOptionsType=schema.BuiltinOptions.Conv2DOptions,
            builtinOptions=options,
        )
    body = _record(schema.SubGraphT, tensors=graph.tensors, operators=graph.operators, inputs=[first], outputs=[last])
    codes = [
        _record(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, version=version)
        for code, version in _OPERATORS
    ]
    model = _record(schema.ModelT, version=3, operatorCodes=codes, subgraphs=[body], buffers=graph.buffers)
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
