"""Integer layers as an ONNX file: uint8 in and out, channels last, any batch and picture size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from signproof.pipeline.bundle import Bundle, file_name
from signproof.pipeline.proof.integer import Layer


def to_onnx(layers: Sequence[Layer]) -> bytes:
    constants: dict[str, np.ndarray] = {
        "one": np.array(1, np.float32),
        "zero": np.array(0, np.uint8),
        "centre": np.array(0, np.int8),
    }
    nodes, source, kernels = [], "input", [layer.weights for layer in layers]
    strides = [[layer.stride] * 2 for layer in layers]
    outputs, side, _, channels = kernels[0].shape
    if side == layers[0].stride > 1 and not layers[0].padding:
        # Reading each row of a tile as one pixel halves the layer's time. The width must then divide into tiles.
        constants["tiles"] = np.array([0, 0, -1, side * channels], np.int64)
        nodes, source = [helper.make_node("Reshape", ["input", "tiles"], ["tiled"])], "tiled"
        kernels[0], strides[0] = kernels[0].reshape(outputs, side, 1, -1), [side, 1]
    # onnxruntime's integer kernels are channels last, so it cancels both transposes.
    nodes.append(helper.make_node("Transpose", [source], ["x0"], perm=[0, 3, 1, 2]))
    for index, layer in enumerate(layers):
        weights, scale, bias = f"weights{index}", f"scale{index}", f"bias{index}"
        constants[weights] = kernels[index].transpose(0, 3, 1, 2)
        constants[scale] = (1 / layer.divisors).astype(np.float32)
        constants[bias] = layer.bias
        inputs = [f"x{index}", "one", "zero", weights, scale, "centre", "one", "zero", bias]
        geometry: dict[str, Any] = {"strides": strides[index], "pads": [layer.padding] * 4}
        nodes.append(helper.make_node("QLinearConv", inputs, [f"x{index + 1}"], **geometry))
    nodes.append(helper.make_node("Transpose", [f"x{len(layers)}"], ["output"], perm=[0, 2, 3, 1]))
    given = ["batch", "height", "width", channels]
    made: list[str | int] = ["batch", "rows", "columns", len(layers[-1].bias)]
    graph = helper.make_graph(
        nodes,
        "signproof",
        [helper.make_tensor_value_info("input", TensorProto.UINT8, given)],
        [helper.make_tensor_value_info("output", TensorProto.UINT8, made)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    return bytes(model.SerializeToString())


def from_onnx(model: bytes) -> list[Layer]:
    """The layers of a file that `to_onnx` wrote."""
    graph = onnx.load_from_string(model).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = []
    for index, node in enumerate(node for node in graph.node if node.op_type == "QLinearConv"):
        geometry = {attribute.name: attribute.ints[0] for attribute in node.attribute}
        weights = constants[f"weights{index}"].transpose(0, 2, 3, 1)
        weights = weights.reshape(len(weights), weights.shape[1], weights.shape[1], -1)
        divisors = np.rint(1 / constants[f"scale{index}"]).astype(np.int32)
        layers.append(Layer(weights, constants[f"bias{index}"], divisors, geometry["strides"], geometry["pads"]))
    return layers


def layers_of(bundle: Bundle, name: str) -> list[Layer]:
    return from_onnx(bundle.read(file_name(name, "onnx")))
