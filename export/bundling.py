"""Writing a bundle's folder from integer layers, once both file formats are seen to compute them exactly."""

from __future__ import annotations

import gzip
import hashlib
import json
import math
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from signproof.pipeline.backends import BACKENDS, open_network
from signproof.pipeline.bundle import FORMAT_VERSION, MANIFEST, PACK, checksum, file_name
from signproof.pipeline.errors import BundleError
from signproof.pipeline.pack import Pack
from signproof.pipeline.proof.integer import MAX_DIVISOR, MAX_WEIGHT, Layer, run, twin
from signproof.pipeline.proof.probe import PROBE_CHANNELS, PROBED, digest, probe_input
from signproof.pipeline.proof.resample import SIDE

from .onnx_file import to_onnx
from .recipes import NETWORKS
from .tflite_file import to_tflite


def write_bundle(
    folder: Path, pack: Pack, networks: dict[str, list[Layer]], samples: dict[str, np.ndarray], settings: dict[str, Any]
) -> None:
    """`samples` are inputs on which each network's files must equal its integer arithmetic."""
    if "noise" in networks:
        networks = networks | {"noise-bounds": twin(networks["noise"]), "probe": [_probe_layer()]}
        crops = samples["noise"]
        samples = samples | {"noise-bounds": np.concatenate([crops & 252, crops | 3], 3), "probe": probe_input("probe")}
        settings = settings | {"sticker": settings["sticker"] | _geometry(networks["sticker"])}
    files = {PACK: pack.text.encode()}
    for name, layers in networks.items():
        expected = run(layers, samples[name])
        for backend, model in (("onnx", to_onnx(layers)), ("tflite", to_tflite(layers, SIDE))):
            if not np.array_equal(open_network(model, backend, 1)(samples[name]), expected):
                raise BundleError(f"the {backend} file of the {name} network disagrees with its integer arithmetic")
            path = file_name(name, backend)
            files[path] = gzip.compress(model, mtime=0) if path.endswith(".gz") else model
    manifest = {
        "format_version": FORMAT_VERSION,
        **settings,
        "probes": {name: digest(name, partial(run, networks[name])) for name in PROBED if name in networks},
        "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    }
    files[MANIFEST] = (json.dumps(manifest | {"checksum": checksum(manifest)}, indent=1) + "\n").encode()
    check_destination(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        for name, data in files.items():
            (new / name).write_bytes(data)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)


def check_destination(folder: Path) -> None:
    """A bundle replaces its folder, so the folder must be new, empty, or a bundle and nothing else."""
    if not folder.exists():
        return
    ours = {MANIFEST, PACK} | {file_name(name, backend) for name in (*NETWORKS, *PROBED) for backend in BACKENDS}
    present = {path.name for path in folder.iterdir()}
    for name in sorted(present - ours if MANIFEST in present else present):
        raise BundleError(f"{folder} holds {name}, which writing a bundle there would lose; choose a new folder")


def _geometry(layers: list[Layer]) -> dict[str, int]:
    """What each voter sees, which the sticker proof relies on."""
    if any(layer.padding for layer in layers):
        raise BundleError("the sticker extractor must not pad: the proof assumes that no voter overhangs the crop")
    strides = [layer.stride for layer in layers]
    field = 1 + sum((layer.weights.shape[1] - 1) * math.prod(strides[:i]) for i, layer in enumerate(layers))
    return {"field": field, "stride": math.prod(strides)}


def _probe_layer() -> Layer:
    """The largest sums of both signs, and ramps that pass as near to a tie as each divisor allows."""
    divisors = np.array([1, 3, 5, 63, 255, 511, MAX_DIVISOR, MAX_DIVISOR], np.int32).repeat(4)
    weights = np.zeros((len(divisors), 1, 1, PROBE_CHANNELS), np.int8)
    weights[0::4], weights[1::4], weights[2::4, ..., 0], weights[3::4, ..., 0] = (MAX_WEIGHT, -MAX_WEIGHT, 1, -1)
    # Centred on a tie at the top level for the large sums, and at mid-range for the ramps.
    centres = np.tile([255, 255, 128, 128], len(divisors) // 4)
    bias = 200 * divisors + divisors // 2 - centres * weights.sum((1, 2, 3), dtype=np.int32)
    return Layer(weights, bias.astype(np.int32), divisors)
