"""The detector and V in the form that TensorRT needs: QDQ pairs whose zero points are all 0, and float biases.

A level x is held as the int8 x - 128, and the shift is folded into each bias. Saturating at -128 then does the
ReLU, so no bit is lost to the sign and the file computes the same integers as the bundle's own.

    python -m signproof.export.tensorrt_file de
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference

from signproof.pipeline import SignproofError
from signproof.pipeline.bundle import Bundle, file_name, shipped_names
from signproof.pipeline.files import write_atomically
from signproof.pipeline.proof.integer import Layer
from signproof.pipeline.providers import UNPROVEN, symmetric_path

from .onnx_file import from_onnx


def to_symmetric(layers: Sequence[Layer]) -> bytes:
    """Inputs and outputs are those of `to_onnx`."""
    nodes: list[Any] = []
    constants: list[Any] = []

    def node(kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                constants.append(numpy_helper.from_array(given, f"c{len(constants)}"))
            names.append(given if isinstance(given, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"x{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def quantised(x: str | np.ndarray, scale: np.ndarray) -> str:
        zero = np.zeros(scale.shape, np.int8)
        return node("DequantizeLinear", node("QuantizeLinear", x, scale, zero, axis=0), scale, zero, axis=0)

    one, shift = np.array(1, np.float32), np.array(128, np.float32)
    x = node("Transpose", node("Sub", node("Cast", "input", to=TensorProto.FLOAT), shift), perm=[0, 3, 1, 2])
    for layer in layers:
        if layer.padding:
            # The convolution's own padding would be level 128.
            x = node("Pad", x, np.array([0, 0, layer.padding, layer.padding] * 2, np.int64), np.array(-shift))
        scale = (1 / layer.divisors).astype(np.float32)
        weights = layer.weights.transpose(0, 3, 1, 2) * scale[:, None, None, None]
        bias = (layer.bias + 128 * layer.weights.sum((1, 2, 3), dtype=np.int64)) / layer.divisors - 128
        x = node(
            "Conv", quantised(x, one), quantised(weights, scale), bias.astype(np.float32), strides=[layer.stride] * 2
        )
    x = node("Add", node("Transpose", quantised(x, one), perm=[0, 2, 3, 1]), shift)
    nodes.append(helper.make_node("Cast", [x], ["output"], to=TensorProto.UINT8))
    given, made = (
        helper.make_tensor_value_info(name, TensorProto.UINT8, ["batch", f"{name} rows", f"{name} columns", channels])
        for name, channels in (("input", layers[0].weights.shape[3]), ("output", len(layers[-1].bias)))
    )
    graph = helper.make_graph(nodes, "signproof", [given], [made], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    # onnxruntime hands TensorRT only subgraphs whose inputs have known shapes.
    return bytes(shape_inference.infer_shapes(model, strict_mode=True).SerializeToString())


def write_symmetric(model: str | Path) -> list[Path]:
    bundle, paths = Bundle(model), []
    for name in UNPROVEN:
        original = bundle.read(file_name(name, "onnx"))
        paths.append(symmetric_path(original))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        write_atomically(paths[-1], to_symmetric(from_onnx(original)))
    return paths


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Write the detector and V in TensorRT's form, where `run` finds them.")
    parser.add_argument("models", nargs="*", metavar="MODEL", help="(default: every shipped bundle)")
    try:
        for model in parser.parse_args(argv).models or shipped_names():
            for name, path in zip(UNPROVEN, write_symmetric(model), strict=True):
                print(f"{model} {name}: {path}")
    except (SignproofError, OSError) as fault:
        print(f"signproof: {fault}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
