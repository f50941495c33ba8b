"""The two runtimes behind one call: a batch of uint8 pictures in, uint8 maps out, channels last."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import lru_cache
from typing import Any

import numpy as np

from .errors import BackendError

BACKENDS = ("onnx", "tflite")

Network = Callable[[np.ndarray], np.ndarray]
#: One of onnxruntime's execution providers, by its own name, with its options.
Provider = tuple[str, dict[str, Any]]
CPU: Provider = ("CPUExecutionProvider", {})


def open_network(model: bytes, backend: str, threads: int) -> Network:
    return OnnxNetwork(model, threads) if backend == "onnx" else _TfliteNetwork(model, threads)


def import_onnxruntime() -> Any:
    # onnxruntime reads this once, on import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as fault:
        raise BackendError(f"the onnx back end needs onnxruntime: pip install onnxruntime ({fault})") from None
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def onnx_session(model: bytes | str, threads: int, provider: Provider = CPU) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # faults arrive as exceptions
    # Spinning gains a tenth on idle cores, and doubles a frame's time on busy ones.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if provider is CPU:
        return onnxruntime.InferenceSession(model, options, providers=[CPU])
    if provider[0] not in onnxruntime.get_available_providers():
        raise BackendError(f"this build of onnxruntime has no {provider[0]}")
    # A provider that is listed may still fail to load. onnxruntime then prints a warning and uses another.
    with redirect_stdout(sys.stderr):
        session = onnxruntime.InferenceSession(model, options, providers=[provider])
    if provider[0] not in session.get_providers():
        raise BackendError(f"onnxruntime could not load {provider[0]}; its libraries are missing or do not match")
    # Nor may it change provider in mid-run, to one whose arithmetic was never checked.
    session.disable_fallback()
    return session


def tflite_interpreter(model: bytes, threads: int) -> Any:
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as fault:
        try:
            from tflite_runtime.interpreter import Interpreter  # type: ignore[no-redef, unused-ignore]
        except ImportError:
            message = f"the tflite back end needs LiteRT: pip install ai-edge-litert ({fault})"
            raise BackendError(message) from None
        if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
            message = "tflite-runtime cannot load a model under numpy 2: pip install ai-edge-litert"
            raise BackendError(message) from None
    return Interpreter(model_content=model, num_threads=threads)


class OnnxNetwork:
    def __init__(self, model: bytes, threads: int, provider: Provider = CPU) -> None:
        self._session = onnx_session(model, threads, provider)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        return self._session.run(["output"], {"input": batch})[0]


class _TfliteNetwork:
    def __init__(self, model: bytes, threads: int) -> None:
        self._model, self._threads, self._lock = model, threads, threading.Lock()
        # Resizing repacks the weights, so each input size (a few, for the detector) keeps an interpreter.
        self._sized = lru_cache(maxsize=8)(self._interpreter)

    def _interpreter(self, shape: tuple[int, ...]) -> tuple[Any, int, int]:
        interpreter = tflite_interpreter(self._model, self._threads)
        given = interpreter.get_input_details()[0]["index"]
        interpreter.resize_tensor_input(given, (1, *shape))
        interpreter.allocate_tensors()
        return interpreter, given, interpreter.get_output_details()[0]["index"]

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        interpreter, given, made = self._sized(batch.shape[1:])
        maps = []
        # An interpreter has one set of tensors: two threads at once would read each other's bounds.
        with self._lock:
            for picture in (batch ^ 128).view(np.int8):
                interpreter.set_tensor(given, picture[None])
                interpreter.invoke()
                maps.append(interpreter.get_tensor(made))
        return np.concatenate(maps).view(np.uint8) ^ 128
