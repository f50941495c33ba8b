"""A user's ONNX classifier as a torch function, for its gradients. It knows the operators of common CNNs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper
from torch import Tensor

from signproof.pipeline.reading.model_file import ModelFile


class NotCopied(Exception):
    """Says why the file has no torch copy."""


def _padded(x: Tensor, given: dict[str, Any], value: float = 0) -> Tensor:
    top, left, bottom, right = given.get("pads", [0] * 4)
    return F.pad(x, (left, right, top, bottom), value=value)


def _gemm(given: dict[str, Any], a: Tensor, b: Tensor, c: Tensor | float = 0) -> Tensor:
    return given.get("alpha", 1) * a @ (b.T if given.get("transB") else b) + given.get("beta", 1) * c


def _mean(given: dict[str, Any], x: Tensor, axes: Tensor | None = None) -> Tensor:
    return x.mean(given["axes"] if axes is None else axes.tolist(), keepdim=bool(given.get("keepdims", 1)))


#: Each takes the node's attributes, then its inputs.
_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Conv": lambda g, x, w, b=None: F.conv2d(
        _padded(x, g), w, b, g.get("strides", 1), 0, g.get("dilations", 1), g.get("group", 1)
    ),
    "MaxPool": lambda g, x: F.max_pool2d(_padded(x, g, -1e30), g["kernel_shape"], g.get("strides", 1)),
    "AveragePool": lambda g, x: F.avg_pool2d(_padded(x, g), g["kernel_shape"], g.get("strides", 1)),
    "GlobalAveragePool": lambda g, x: x.mean((2, 3), keepdim=True),
    "BatchNormalization": lambda g, x, w, b, mean, var: F.batch_norm(x, mean, var, w, b, eps=g.get("epsilon", 1e-5)),
    "Gemm": _gemm,
    "ReduceMean": _mean,
    "MatMul": lambda g, a, b: a @ b,
    "Add": lambda g, a, b: a + b,
    "Sub": lambda g, a, b: a - b,
    "Mul": lambda g, a, b: a * b,
    "Div": lambda g, a, b: a / b,
    "Relu": lambda g, x: x.relu(),
    "Sigmoid": lambda g, x: x.sigmoid(),
    "HardSwish": lambda g, x: F.hardswish(x),
    "HardSigmoid": lambda g, x: (g.get("alpha", 0.2) * x + g.get("beta", 0.5)).clamp(0, 1),
    "Clip": lambda g, x, low=None, high=None: x.clamp(low, high),
    "Softmax": lambda g, x: x.softmax(-1),
    "Concat": lambda g, *parts: torch.cat(parts, g["axis"]),
    "Transpose": lambda g, x: x.permute(g["perm"]),
    "Flatten": lambda g, x: x.flatten(1),
    # The file may fix its batch at one picture, and the copy runs many.
    "Reshape": lambda g, x, shape: x.reshape(len(x), *shape.tolist()[1:]),
    "Identity": lambda g, x: x,
    "Constant": lambda g: torch.tensor(numpy_helper.to_array(g["value"])),
}


class OnnxCopy:
    """From each picture's source pixels to log scores over the pack's labels and `unknown`."""

    def __init__(self, model: ModelFile) -> None:
        if model.path.suffix.lower() != ".onnx":
            raise NotCopied("only ONNX files are copied")
        self._model, self._graph = model, onnx.load(model.path).graph
        if missing := sorted({node.op_type for node in self._graph.node} - set(_OPERATORS)):
            raise NotCopied(f"it uses {', '.join(missing)}")
        self._constants = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in self._graph.initializer}
        # The table ignores rare attributes, so the copy is trusted only once it is seen to agree.
        pictures = np.random.default_rng(0).integers(0, 256, (2, *model.size[::-1], 3), np.uint8)
        try:
            copied = self(list(torch.from_numpy(pictures).permute(0, 3, 1, 2).float())).exp().numpy()
        except (RuntimeError, KeyError, TypeError, ValueError, IndexError) as fault:
            raise NotCopied(f"its copy does not run: {fault}") from None
        if not np.allclose(copied, [model(picture) for picture in pictures], 0.01, 1e-4):
            raise NotCopied("its copy gives other scores")

    def __call__(self, pictures: list[Tensor]) -> Tensor:
        model = self._model
        mixer, mean, std, mapping = (
            torch.tensor(a.copy()).float() for a in (model.mixer, model.mean, model.std, model.mapping)
        )
        x = torch.cat([F.interpolate(p[None], model.size[::-1], mode="bilinear", antialias=True) for p in pictures])
        x = (x.permute(0, 2, 3, 1) @ mixer * model.scale - mean) / std
        given = next(value.name for value in self._graph.input if value.name not in self._constants)
        values = self._constants | {given: x.permute(0, 3, 1, 2) if model.channels_first else x}
        for node in self._graph.node:
            attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            values[node.output[0]] = _OPERATORS[node.op_type](attributes, *(values.get(name) for name in node.input))
        scores = values[self._graph.output[0].name].flatten(1).double()
        return ((scores.softmax(1) if model.logits else scores.clamp(min=0)) @ mapping.double() + 1e-30).log().float()
