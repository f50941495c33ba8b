"""A network and its optimiser in one .npz file, which holds arrays only and is never unpickled."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from signproof.pipeline.errors import DataError
from signproof.pipeline.files import write_atomically

from .network import Network


def save(path: Path, network: Network, optimiser: torch.optim.Optimizer, step: int, steps: int) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    if step < steps:
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    buffer = io.BytesIO()
    np.savez(buffer, step=step, steps=steps, **arrays)
    write_atomically(path, buffer.getvalue())


def restore(path: Path, network: Network, optimiser: torch.optim.Optimizer | None = None) -> tuple[int, int]:
    """Returns the steps done, and the steps planned."""
    try:
        with np.load(path, allow_pickle=False) as file:
            saved = {name: torch.from_numpy(file[name]) for name in file.files}
        network.load_state_dict({name: saved[f"network/{name}"] for name in network.state_dict()})
        step, steps = int(saved["step"]), int(saved["steps"])
    except (OSError, ValueError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile) as fault:
        cause = f"{path}: not a checkpoint of this network ({str(fault).splitlines()[0]})"
        raise DataError(f"{cause}; delete it and run `signproof train` again") from None
    if optimiser is not None:
        for index, parameter in enumerate(p for group in optimiser.param_groups for p in group["params"]):
            for name, tensor in optimiser.state[parameter].items():
                tensor.copy_(saved.get(f"optimiser/{index}/{name}", 0 * tensor))
    return step, steps
