"""Which of a bundle's networks may run on an accelerator: those that give the right answers there."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from .backends import Network, OnnxNetwork, Provider
from .detection.finder import MAX_PROPOSALS
from .errors import BackendError, InputError
from .proof.probe import digest, probe_input

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
    "xnnpack": "XnnpackExecutionProvider",
}
#: These have no kernel for the bundle's own files, and take the symmetric form of the networks in `UNPROVEN`.
NEEDS_SYMMETRIC = ("cuda", "tensorrt")
#: No certificate depends on these, so they need only be within `_TOLERANCE` levels of the CPU's answers.
UNPROVEN, _TOLERANCE = ("finder", "refiner", "classifier"), 4
SYMMETRIC_FOLDER = Path(sys.prefix, "share", "signproof", "symmetric")


def symmetric_path(model: bytes) -> Path:
    """Named by the original's hash, so that a retrained bundle cannot pick up a stale file."""
    return SYMMETRIC_FOLDER / f"{hashlib.sha256(model).hexdigest()}.onnx"


class Placement:
    """`places` says where each network went, and `notices` why any is not on the chosen provider."""

    def __init__(self, provider: str, read: Callable[[str], bytes], digests: Mapping[str, str]) -> None:
        if provider not in PROVIDERS:
            raise InputError(f"the provider must be one of {', '.join(PROVIDERS)}, not {provider!r}")
        self.provider, self._read, self._digests = provider, read, digests
        self.places: dict[str, str] = {}
        self.notices: list[str] = []
        self._usable = provider != "cpu"
        self._extractors: dict[str, Network] | None = None

    def place(self, name: str, backend: str, on_cpu: Network) -> Network:
        if self.provider != "cpu" and backend != "onnx":
            raise InputError(f"the provider {self.provider} needs the onnx back end; {backend} runs on the CPU")
        if self._extractors is None:
            self._extractors = self._exact_extractors() if self._usable else {}
        network = self._close(name, on_cpu) if self._usable and name in UNPROVEN else self._extractors.get(name)
        self.places[name] = self.provider if network else "cpu"
        return network or on_cpu

    def _exact_extractors(self) -> dict[str, Network]:
        """All or none, since the probe vouches for the kernels that the others run on."""
        try:
            networks = {name: self._open(self._read(name)) for name in self._digests}
            wrong = [name for name, network in networks.items() if digest(name, network) != self._digests[name]]
        except BackendError as fault:
            self._usable = False
            self._notice(f"failed to load, so everything runs on the CPU: {fault}")
            return {}
        except Exception as fault:  # onnxruntime's errors share no narrower base
            self._notice(f"cannot run the extractors, so they run on the CPU: {fault}")
            return {}
        if wrong:
            self._notice(f"differs from the proof's arithmetic on {', '.join(wrong)}, so the extractors run on the CPU")
        return {} if wrong else dict(networks)

    def _close(self, name: str, on_cpu: Network) -> Network | None:
        model = self._read(name)
        # The least and the largest batch, so that TensorRT builds for both now and not on the road.
        crops = probe_input("noise")
        batches = [crops[:1], np.resize(crops, (MAX_PROPOSALS, *crops.shape[1:]))]
        batches = batches if name == "refiner" else [crop[None] for crop in crops]
        try:
            if self.provider in NEEDS_SYMMETRIC:
                if not symmetric_path(model).exists():
                    raise BackendError("it has no symmetric form; run python -m signproof.export.tensorrt_file MODEL")
                model = symmetric_path(model).read_bytes()
            network = self._open(model)
            error = max(int(np.abs(network(batch).astype(int) - on_cpu(batch)).max()) for batch in batches)
            if error > _TOLERANCE:
                raise BackendError(f"its answers are off by {error} levels")
        except Exception as fault:  # as above
            self._notice(f"cannot run the {name}, so it runs on the CPU: {fault}")
            return None
        return network

    def _open(self, model: bytes) -> Network:
        provider: Provider = (PROVIDERS[self.provider], {})
        if self.provider == "tensorrt":
            # Engines take minutes to build. A folder per model, since the cache does not tell weights apart.
            home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            cache = Path(home, "signproof", hashlib.sha256(model).hexdigest())
            cache.mkdir(parents=True, exist_ok=True)
            provider[1].update(trt_int8_enable=True, trt_engine_cache_enable=True, trt_engine_cache_path=str(cache))
        return OnnxNetwork(model, 1, provider)

    def _notice(self, text: str) -> None:
        import logging

        self.notices.append(f"the provider {self.provider} {text}")
        logging.getLogger("signproof").warning("signproof: %s", self.notices[-1])
