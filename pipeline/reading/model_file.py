"""A user's classifier in an ONNX or TFLite file, described by the TOML file beside it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..backends import onnx_session, tflite_interpreter
from ..errors import BackendError, InputError
from ..files import read_text
from ..pack import UNKNOWN
from ..settings import parse_toml, table_of
from .classifier import softmax

_KEYS = dict(size=tuple, channels=str, scale=float, mean=tuple, std=tuple, output=str, labels=list)
_MAX_SIDE = 2048


class ModelFile:
    """Called with the BGR pixels of a box, it gives one score per label of the pack, and one for `unknown`."""

    def __init__(self, path: Path, labels: Sequence[str], threads: int = 1) -> None:
        self.path, described = path, path.with_suffix(".toml")
        if path.suffix.lower() not in (".onnx", ".tflite"):
            raise InputError(f"{path}: a classifier must be a .onnx or .tflite file")
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        if not described.exists():
            raise InputError(f"{path} needs {described.name} beside it, with {', '.join(_KEYS)}")
        text = read_text(described, InputError)
        try:
            self._describe(table_of(parse_toml(text), "the file", _KEYS), (*labels, UNKNOWN))
        except InputError as fault:
            raise InputError(f"{described}: {fault}") from None
        try:
            self._run = (_Onnx if path.suffix.lower() == ".onnx" else _Tflite)(path, threads)
            self.channels_first = self._run.shape[1] == len(self.mean)
            outputs = self._outputs(np.zeros((8, 8, 3), np.uint8))
        except BackendError:
            raise
        except Exception as fault:  # the runtimes' errors share no narrower base
            message = " ".join(str(fault).split())
            raise InputError(f"{path} does not run as {described.name} describes it: {message}") from None
        if len(outputs) != len(self.outputs):
            raise InputError(f"{described} lists {len(self.outputs)} labels, but {path} has {len(outputs)} outputs")
        if not self.logits and outputs.min() < 0:
            raise InputError(f'{path} gives negative scores; in {described.name}, set output = "logits"')

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        outputs = self._outputs(pixels)
        if self.logits:
            outputs = softmax(np.where(np.isfinite(outputs), outputs, -1e30))
        return np.where(np.isfinite(outputs) & (outputs > 0), outputs, 0) @ self.mapping

    def _outputs(self, pixels: np.ndarray) -> np.ndarray:
        shrinking = pixels.shape[1] > self.size[0] and len(pixels) > self.size[1]
        x = cv2.resize(pixels, self.size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
        given = ((x @ self.mixer * self.scale - self.mean) / self.std).astype(np.float32)[None]
        return self._run(given.transpose(0, 3, 1, 2) if self.channels_first else given).astype(np.float64).ravel()

    def _describe(self, table: dict[str, Any], names: tuple[str, ...]) -> None:
        for key in ("size", "channels", "scale", "output", "labels"):
            if key not in table:
                raise InputError(f"{key} is missing; a guess would give wrong readings without an error")
        if len(table["size"]) != 2 or not all(type(side) is int and 0 < side <= _MAX_SIDE for side in table["size"]):
            raise InputError(f"size must be [width, height], each a whole number from 1 to {_MAX_SIDE}")
        mixers = {"bgr": np.eye(3), "rgb": np.eye(3)[::-1], "grey": np.array([[0.114], [0.587], [0.299]])}
        channels, output = table["channels"].lower().replace("gray", "grey"), table["output"].lower()
        if channels not in mixers:
            raise InputError(f'channels must be "rgb", "bgr" or "grey", not {table["channels"]!r}')
        if output not in ("logits", "probabilities"):
            raise InputError(f'output must be "logits" or "probabilities", not {table["output"]!r}')
        self.size: tuple[int, int] = tuple(table["size"])
        self.mixer, self.logits = mixers[channels], output == "logits"
        count = self.mixer.shape[1]
        self.mean, self.std = (np.array(table.get("mean", [0] * count)), np.array(table.get("std", [1] * count)))
        if len(self.mean) != count or len(self.std) != count or not (self.std > 0).all():
            raise InputError(f"mean and std must each list {count} numbers, and std's must be above 0")
        if not 0 < table["scale"] < np.inf:
            raise InputError("scale must be above 0: it is the value that a white pixel has before mean and std")
        self.scale: float = table["scale"] / 255
        self.outputs: list[str] = table["labels"]
        for index, label in enumerate(self.outputs):
            if label not in names:
                raise InputError(f'labels[{index}] is {label!r}, which the pack lacks; write "unknown" for such')
        #: Outputs by names. Several outputs may share a label.
        self.mapping = np.array([[label == name for name in names] for label in self.outputs], float)


class _Onnx:
    def __init__(self, path: Path, threads: int) -> None:
        # By path, since torch's exporter keeps the weights in a second file.
        self._session = onnx_session(str(path), threads)
        given = self._session.get_inputs()[0]
        self._name, self.shape = given.name, given.shape
        self._type = np.dtype(given.type[7:-1].replace("double", "float64") if given.type != "tensor(float)" else "f")

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = x if self._type.kind == "f" else np.rint(x)
        return self._session.run(None, {self._name: np.ascontiguousarray(x, self._type)})[0]


class _Tflite:
    def __init__(self, path: Path, threads: int) -> None:
        self._interpreter = tflite_interpreter(path.read_bytes(), threads)
        self._interpreter.allocate_tensors()
        self._lock = threading.Lock()
        self._given, self._made = (self._interpreter.get_input_details()[0], self._interpreter.get_output_details()[0])
        self.shape = self._given["shape"]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        kind, (scale, zero) = self._given["dtype"], self._given["quantization"]
        if np.issubdtype(kind, np.integer):
            x = np.clip(np.rint(x / (scale or 1) + zero), np.iinfo(kind).min, np.iinfo(kind).max)
        with self._lock:
            self._interpreter.set_tensor(self._given["index"], np.ascontiguousarray(x, kind))
            self._interpreter.invoke()
            made = self._interpreter.get_tensor(self._made["index"])
        scale, zero = self._made["quantization"]
        return (made.astype(np.float64) - zero) * (scale or 1)
