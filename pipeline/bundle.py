"""A bundle on disk: a pack, its networks in both formats, and a manifest that vouches for them."""

from __future__ import annotations

import gzip
import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from .backends import BACKENDS, Network, open_network
from .errors import BundleError, InputError
from .pack import Pack
from .proof.guard import BoundedGuard, Guard
from .proof.noise import NoiseExtractor
from .proof.probe import PROBED, digest
from .proof.smoothing import NoiseLayer, SmoothedGuard
from .proof.sticker import StickerExtractor
from .providers import Placement

FORMAT_VERSION = 1
MANIFEST, PACK = "manifest.json", "pack.toml"
SHIPPED = Path(__file__).parent / "bundles"


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def file_name(network: str, backend: str) -> str:
    # The twin is four times the extractor's size, and half zeros.
    return f"{network}.{backend}" + (".gz" if network == "noise-bounds" else "")


def checksum(manifest: dict[str, Any]) -> str:
    """Covers every file through its hash, and every setting."""
    body = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


class Bundle:
    def __init__(self, model: str | Path, provider: str = "cpu") -> None:
        """`model` is a shipped name or a folder. For a folder that has a shipped name, write `./de`."""
        shipped = shipped_names()
        self.folder = SHIPPED / model if model in shipped else Path(model)
        if not self.folder.is_dir():
            raise BundleError(f"{model} is neither a bundle's folder nor a shipped bundle ({', '.join(shipped)})")
        try:
            self.manifest: dict[str, Any] = json.loads(self._bytes(MANIFEST))
            version = self.manifest["format_version"]
        except (ValueError, KeyError, TypeError):
            raise BundleError(f"bundle {self.folder} is damaged: {MANIFEST} is not a manifest") from None
        if version != FORMAT_VERSION:
            found = f"bundle {self.folder} has format version {version!r}"
            raise BundleError(f"{found}, and this release reads {FORMAT_VERSION}: upgrade signproof")
        self.checksum = checksum(self.manifest)
        if self.manifest.get("checksum") != self.checksum:
            raise BundleError(f"bundle {self.folder} is damaged: {MANIFEST} does not match its checksum")
        self.placement = Placement(provider, lambda name: self.read(file_name(name, "onnx")), self.manifest["probes"])

    @property
    def same_proofs(self) -> list[str]:
        """Its own checksum, and those of earlier bundles that give the same certificates."""
        return [self.checksum, *self.manifest.get("same_proofs", ())]

    @cached_property
    def pack(self) -> Pack:
        return Pack(self.read(PACK).decode(), str(self.folder / PACK))

    def read(self, name: str) -> bytes:
        data = self._bytes(name)
        if hashlib.sha256(data).hexdigest() != self.manifest["files"].get(name):
            raise BundleError(f"bundle {self.folder} is damaged: {name} does not match its checksum")
        return gzip.decompress(data) if name.endswith(".gz") else data

    def network(self, name: str, backend: str, threads: int = 1) -> Network:
        if backend not in BACKENDS:
            raise InputError(f"the back end must be {' or '.join(BACKENDS)}, not {backend!r}")
        on_cpu = open_network(self.read(file_name(name, backend)), backend, threads)
        return self.placement.place(name, backend, on_cpu)

    def guard(self, backend: str, features: Iterable[str] | None = None) -> Guard:
        """The extractors on this back end, which certify only if it passes the probes."""
        if "smoothed" in self.manifest:
            # Smoothing holds for any network, so its arithmetic needs no probe.
            layer = NoiseLayer(**self.manifest["smoothed"])
            return SmoothedGuard(self.pack, self.network("smoothed", backend), layer, features)
        networks = {name: self.network(name, backend) for name in PROBED}
        failed = [name for name in PROBED if digest(name, networks[name]) != self.manifest["probes"][name]]
        fault = (
            f"the {backend} back end rounds or saturates differently here than the proof assumes (on "
            f"{', '.join(failed)}), so it cannot certify; use the other back end, or run without threats"
        )
        noise = NoiseExtractor(networks["noise"], networks["noise-bounds"], **self.manifest["noise"])
        sticker = StickerExtractor(networks["sticker"], **self.manifest["sticker"])
        return BoundedGuard(self.pack, noise, sticker, features, fault if failed else None)

    def _bytes(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as fault:
            raise BundleError(f"bundle {self.folder} is incomplete: {name}: {fault.strerror}") from None
