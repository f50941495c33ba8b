"""The training loop, the same for every network."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from signproof.pipeline.errors import DataError

from . import checkpoint
from .datasets import stable_hash
from .network import Network
from .recipes import Recipe

CHECKPOINT_SECONDS = 20.0
#: On a CPU, rendering costs more than learning. So a round renders this many batches, and passes over them thrice.
_FRESH, _PASSES = 6, 3
ROUND = _FRESH * _PASSES


def fit(recipe: Recipe, network: Network, path: Path, steps: int, batch: int, seed: int, warm: bool = False) -> None:
    """Train to `steps`, going on from the checkpoint at `path` if there is one.

    A `warm` network has learnt another pack: it takes smaller steps, and meets the whole threat sooner.
    """
    device = recipe.corpus.device
    gpu = device.type == "cuda"
    initial = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    rate, progress = torch.zeros((), device=device), torch.zeros((), device=device)
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": recipe.decay},
        {"params": [p for p in network.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.99), capturable=gpu, fused=gpu or None)

    def fresh_loss() -> Tensor:
        return recipe.loss(network, recipe.examples(batch, network), progress)

    # Fusing the many small operations of rendering halves a step's time on a GPU.
    fresh_loss = torch.compile(fresh_loss, dynamic=False) if gpu else fresh_loss
    waiting: list[Sequence[Tensor]] = []

    def learn() -> Tensor:
        optimiser.zero_grad()
        loss = recipe.loss(network, waiting.pop(), progress) if waiting else fresh_loss()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        return loss.detach()

    # A first step creates the optimiser's state, which is then reset or restored in place.
    if gpu:
        learn = _recorded(learn)
    else:
        learn()
    network.load_state_dict(initial)
    for state in optimiser.state.values():
        for tensor in state.values():
            tensor.zero_()
    done = checkpoint.restore(path, network, optimiser)[0] if path.exists() else 0

    saved = time.monotonic()
    with tqdm(range(done, steps), path.stem, steps, initial=done, unit="step", mininterval=2) as bar:
        for step in bar:
            # Seeding each step makes a resumed run draw the batches that an unbroken one would.
            torch.manual_seed(stable_hash(f"{seed}/{path.stem}/{step}"))
            if not gpu and not waiting:
                waiting += _round(recipe, network, batch)
            share = step / steps
            progress.fill_(share + 0.1 * warm)
            rate.fill_(recipe.rate * (0.6 if warm else 1) * min((step + 1) / (0.02 * steps + 1), 1, (1 - share) / 0.7))
            loss = learn()
            due = step + 1 == steps or (not waiting and time.monotonic() - saved > CHECKPOINT_SECONDS)
            if due or step % 100 == 0:
                if not math.isfinite(loss.item()):
                    raise DataError(f"training {path.stem} diverged at step {step}; try another --seed")
                bar.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
            if due:
                checkpoint.save(path, network, optimiser, step + 1, steps)
                saved = time.monotonic()


def _round(recipe: Recipe, network: Network, batch: int) -> list[Sequence[Tensor]]:
    parts = [torch.cat(part) for part in zip(*(recipe.examples(batch, network) for _ in range(_FRESH)), strict=True)]
    order = torch.cat([torch.randperm(len(parts[0])) for _ in range(_PASSES)])
    return [[part[chosen] for part in parts] for chosen in order.chunk(ROUND)]


def _recorded(learn: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """The step as one CUDA graph: these networks are so small that launching their kernels is the main cost."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            learn()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = learn()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay
