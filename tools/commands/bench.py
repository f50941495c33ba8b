"""`signproof bench`: every frame detected, read and certified with no state, and peers timed beside that."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

from signproof.pipeline import InputError, Summary
from signproof.pipeline.backends import onnx_session
from signproof.pipeline.sources import Source, files_of
from signproof.pipeline.timing import DEFAULT_BUDGET_MS, percentiles

from .. import options
from ..console import say, say_json, say_table
from .run import verdict

#: Frames are decoded beforehand, up to this many bytes of them.
_MEMORY = 1_200_000_000
#: Each contender takes this many frames in a row, so that all share any drift in the machine's speed.
_TURN, _WARM_UP = 20, 3


def main(args: Namespace) -> int:
    recognizer, frames = options.recognizer(args), _frames(args.source)
    contenders: dict[str, Callable[[np.ndarray], float]] = {"signproof": lambda frame: _timed(recognizer, frame)}
    contenders |= {str(path): _peer(path, args.threads) for path in args.peer or []}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    cycle, end = itertools.cycle(frames), perf_counter() + args.seconds
    while not times["signproof"] or perf_counter() < end:
        turn = list(itertools.islice(cycle, _TURN))
        for name, contender in contenders.items():
            times[name] += [contender(frame) for frame in turn[-_WARM_UP:] + turn][_WARM_UP:]

    ours, budget = np.array(times["signproof"]), args.budget_ms or DEFAULT_BUDGET_MS
    signs = sum(len(recognizer.detect(frame)) for frame in frames)
    summary = Summary(
        args.source, "complete", None, len(ours), 0, signs, percentiles(ours), {}, budget, int((ours > budget).sum())
    )
    rows = {
        name: {"mean": round(float(np.mean(given)), 3), **percentiles(np.array(given))} for name, given in times.items()
    }
    ratios = {name: round(row["mean"] / rows["signproof"]["mean"], 2) for name, row in rows.items()}
    if args.json:
        peers = [{"file": name, "latency_ms": rows[name], "ratio": ratios[name]} for name in list(rows)[1:]]
        say_json(summary.to_json() | {"mean_ms": rows["signproof"]["mean"], "peers": peers})
    else:
        say(
            f"{len(ours)} timings over {len(frames)} frames with {signs} signs; {args.backend}, threads: {args.threads}"
        )
        header = ["ms a frame", *rows["signproof"], "mean over ours"]
        say_table([header, *([name, *(f"{v:.2f}" for v in row.values()), ratios[name]] for name, row in rows.items())])
    return verdict(summary, args.budget_ms)


def _frames(source: str) -> list[np.ndarray]:
    frames, size = [], 0
    for frame in itertools.chain.from_iterable(map(Source, files_of(source))):
        frames.append(frame.picture)
        if (size := size + frame.picture.nbytes) > _MEMORY:
            break
    return frames


def _timed(call: Callable[..., object], *given: object) -> float:
    start = perf_counter()
    call(*given)
    return 1000 * (perf_counter() - start)


def _peer(path: Path, threads: int) -> Callable[[np.ndarray], float]:
    """Only the peer's network is timed; its resizing and box decoding are left out, in its favour."""
    try:
        session = onnx_session(str(path), threads)
        given = session.get_inputs()[0]
        size = given.shape[:1:-1]
        session.run(None, {given.name: np.zeros((1, 3, *size[::-1]), np.float32)})
    except Exception as fault:  # onnxruntime's errors share no narrower base
        raise InputError(f"{path}: not an ONNX model with one float RGB input of a fixed size ({fault})") from None
    return lambda frame: _timed(
        session.run, None, {given.name: cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True)}
    )
