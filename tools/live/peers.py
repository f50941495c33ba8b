"""`bench --stateless`: every frame detected, read and certified with no state, and peers timed beside that."""

from __future__ import annotations

import itertools
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import cv2
import numpy as np

from signproof.pipeline import InputError, Recognizer, Summary
from signproof.pipeline.backends import onnx_session
from signproof.pipeline.frames.listing import files_of
from signproof.pipeline.frames.sources import Source
from signproof.pipeline.timing import percentiles

from ..console import say, say_json, say_table

#: Frames are decoded beforehand, up to this many bytes of them.
_MEMORY = 1_200_000_000
#: Each contender takes this many frames in a row, so that all share any drift in the machine's speed.
_TURN, _WARM_UP = 20, 3
#: An NCNN file does not state its input's size. Ultralytics writes it in a file beside the model.
_NCNN_SIZE = (640, 384)

#: The width and height that a peer takes, and the call that runs it on a float RGB batch.
Peer = tuple[tuple[int, int], Callable[[np.ndarray], object]]


def compare_peers(args: Namespace, recognizer: Recognizer, source: str, budget_ms: float) -> Summary:
    contenders: dict[str, Callable[[np.ndarray], float]] = {"signproof": partial(timed, recognizer)}
    contenders |= {str(path): _peer(path, args.threads) for path in args.peer or []}
    frames = _frames(source)
    times: dict[str, list[float]] = {name: [] for name in contenders}
    cycle, end = itertools.cycle(frames), perf_counter() + (args.seconds or 10)
    while not times["signproof"] or perf_counter() < end:
        turn = list(itertools.islice(cycle, _TURN))
        for name, contender in contenders.items():
            times[name] += [contender(frame) for frame in turn[-_WARM_UP:] + turn][_WARM_UP:]

    ours = np.array(times["signproof"])
    signs = sum(len(recognizer.detect(frame)) for frame in frames)
    summary = Summary(
        source, "complete", None, len(ours), 0, signs, percentiles(ours), {}, budget_ms, int((ours > budget_ms).sum())
    )
    rows = {
        name: {"mean": round(float(np.mean(given)), 3), **percentiles(np.array(given))} for name, given in times.items()
    }
    ratios = {name: round(row["mean"] / rows["signproof"]["mean"], 2) for name, row in rows.items()}
    if args.json:
        peers = [{"file": name, "latency_ms": rows[name], "ratio": ratios[name]} for name in list(rows)[1:]]
        say_json(summary.to_json() | {"mode": "stateless", "mean_ms": rows["signproof"]["mean"], "peers": peers})
    else:
        say(
            f"{len(ours)} timings over {len(frames)} frames with {signs} signs; {args.backend}, threads: {args.threads}"
        )
        header = ["ms a frame", *rows["signproof"], "mean over ours"]
        say_table([header, *([name, *(f"{v:.2f}" for v in row.values()), ratios[name]] for name, row in rows.items())])
    return summary


def timed(call: Callable[..., object], *given: object) -> float:
    start = perf_counter()
    call(*given)
    return 1000 * (perf_counter() - start)


def _frames(source: str) -> list[np.ndarray]:
    frames, size = [], 0
    for frame in itertools.chain.from_iterable(map(Source, files_of(source))):
        frames.append(frame.picture)
        if (size := size + frame.picture.nbytes) > _MEMORY:
            break
    return frames


def _peer(path: Path, threads: int) -> Callable[[np.ndarray], float]:
    """Only the peer's network is timed; its resizing and box decoding are left out, in its favour."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        size, run = {".xml": _openvino, ".param": _ncnn}.get(path.suffix.lower(), _onnx)(path, threads)
        run(np.zeros((1, 3, *size[::-1]), np.float32))
    except ModuleNotFoundError as fault:
        raise InputError(f"{path}: this peer needs {fault.name}: pip install {fault.name}") from None
    except Exception as fault:  # the runtimes' errors share no narrower base
        raise InputError(f"{path}: not a model with one float RGB input of a fixed size ({fault})") from None
    return lambda frame: timed(run, cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True))


def _onnx(path: Path, threads: int) -> Peer:
    session = onnx_session(str(path), threads)
    given = session.get_inputs()[0]
    return (given.shape[3], given.shape[2]), lambda batch: session.run(None, {given.name: batch})


def _openvino(path: Path, threads: int) -> Peer:
    # OpenVINO's converter reports usage when it is imported, and does without this module if it is absent.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    model = openvino.Core().compile_model(str(path), "CPU", settings)
    shape, request = model.input().shape, model.create_infer_request()
    return (shape[3], shape[2]), lambda batch: request.infer(batch, share_inputs=True, share_outputs=True)


def _ncnn(path: Path, threads: int) -> Peer:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = threads, False
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        raise ValueError(f"NCNN cannot load it with {path.with_suffix('.bin').name}")
    notes = path.with_name("metadata.yaml")
    stated = re.search(r"imgsz:\D+(\d+)\D+(\d+)", notes.read_text()) if notes.exists() else None

    def run(batch: np.ndarray) -> Any:
        with net.create_extractor() as extractor:
            # NCNN crashes on borrowed memory if its first layer works in place.
            extractor.input(net.input_names()[0], ncnn.Mat(batch[0]).clone())
            if any(extractor.extract(name)[0] for name in net.output_names()):
                raise ValueError("NCNN cannot run it at this size")

    return (int(stated[2]), int(stated[1])) if stated else _NCNN_SIZE, run
