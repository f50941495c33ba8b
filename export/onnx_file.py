"""Integer layers as an ONNX file: uint8 in and out, channels last, any batch and picture size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from .integer import Layer


def to_onnx(layers: Sequence[Layer]) -> bytes:
    constants = {"one": np.array(1, np.float32), "zero": np.array(0, np.uint8), "centre": np.array(0, np.int8)}
    # onnxruntime's integer kernels are channels last, so it cancels both transposes.
    nodes = [helper.make_node("Transpose", ["input"], ["x0"], perm=[0, 3, 1, 2])]
    for index, layer in enumerate(layers):
        weights, scale, bias = f"weights{index}", f"scale{index}", f"bias{index}"
        constants[weights] = layer.weights.transpose(0, 3, 1, 2)
        constants[scale] = (1 / layer.divisors).astype(np.float32)
        constants[bias] = layer.bias
        inputs = [f"x{index}", "one", "zero", weights, scale, "centre", "one", "zero", bias]
        geometry = {"strides": [layer.stride] * 2, "pads": [layer.padding] * 4}
        nodes.append(helper.make_node("QLinearConv", inputs, [f"x{index + 1}"], None, None, None, **geometry))
    nodes.append(helper.make_node("Transpose", [f"x{len(layers)}"], ["output"], perm=[0, 2, 3, 1]))
    given = ["batch", "height", "width", layers[0].weights.shape[3]]
    made = ["batch", "rows", "columns", len(layers[-1].bias)]
    graph = helper.make_graph(
        nodes,
        "signproof",
        [helper.make_tensor_value_info("input", TensorProto.UINT8, given)],
        [helper.make_tensor_value_info("output", TensorProto.UINT8, made)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    return bytes(model.SerializeToString())
