"""A training run: a folder with the pack, the settings, and one checkpoint per network."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from signproof.pipeline.bundle import PACK, Bundle
from signproof.pipeline.errors import DataError
from signproof.pipeline.files import read_text, write_atomically
from signproof.pipeline.pack import Pack

from . import checkpoint
from .corpus import Corpus, Sources
from .fit import fit
from .network import Network
from .recipes import RECIPES
from .recipes.finder import mine_decoys
from .recipes.hardened import HardenedClassifier
from .transfer import inherit

_SETTINGS = "run.json"
_CHOICES = ("seed", "length", "hardened", "start")
#: A CPU learns more in a given time from smaller batches.
_CPU_BATCH_DIVISOR = 16
QUICK_LENGTH = 0.15


@dataclass(frozen=True)
class Run:
    folder: Path
    pack: Pack
    sources: Sources
    seed: int
    #: Scales every recipe's number of steps.
    length: float
    #: Whether V is trained adversarially.
    hardened: bool = False
    #: The bundle whose networks training starts from.
    start: str | None = None

    @classmethod
    def open(cls, folder: Path) -> Run:
        try:
            saved = json.loads(read_text(folder / _SETTINGS, DataError))
            sources = Sources(**{name: Path(path) for name, path in saved["sources"].items()})
            return cls(folder, Pack.load(folder / PACK), sources, **{name: saved[name] for name in _CHOICES})
        except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
            raise DataError(f"{folder / _SETTINGS}: not the settings of a training run") from None

    @property
    def choices(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _CHOICES}

    def network(self, name: str) -> Network:
        network, path = RECIPES[name].network(self.pack), self.folder / f"{name}.npz"
        step, steps = checkpoint.restore(path, network) if path.exists() else (0, 1)
        if step < steps:
            raise DataError(f"{self.folder}: the {name} network is not fully trained; run `signproof train` again")
        return network.eval()

    def train(self, names: Iterable[str] = tuple(RECIPES)) -> None:
        """Train these networks, going on from their checkpoints."""
        self._refuse_other_run()
        gpu = torch.cuda.is_available()
        device = torch.device("cuda" if gpu else "cpu")
        start = Bundle(self.start) if self.start else None
        corpus = Corpus(self.pack, self.sources, device)
        self.folder.mkdir(parents=True, exist_ok=True)
        sources = {name: str(path.resolve()) for name, path in vars(self.sources).items() if path}
        settings = {"format_version": 1, "sources": sources, **self.choices}
        write_atomically(self.folder / PACK, self.pack.text.encode())
        write_atomically(self.folder / _SETTINGS, json.dumps(settings, indent=1).encode())
        for name in sorted(names, key=list(RECIPES).index):
            recipe = HardenedClassifier(corpus) if self.hardened and name == "classifier" else RECIPES[name](corpus)
            if recipe.needs_decoys and not len(corpus.decoys):
                corpus.decoys = mine_decoys(self.network("finder").to(device), corpus)
            torch.manual_seed(self.seed)
            network = recipe.network(self.pack).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            if start:
                inherit(recipe, network, start, name)
            steps, batch = (
                (recipe.steps, recipe.batch) if gpu else (recipe.cpu_steps, recipe.batch // _CPU_BATCH_DIVISOR)
            )
            steps = max(1, round(steps * self.length))
            fit(recipe, network, self.folder / f"{name}.npz", steps, batch, self.seed, warm=bool(start))

    def _refuse_other_run(self) -> None:
        if (self.folder / _SETTINGS).exists():
            earlier = Run.open(self.folder)
            if (earlier.pack.text, earlier.choices) != (self.pack.text, self.choices):
                raise DataError(f"{self.folder} holds a run with another pack or other options; choose a new folder")
        elif self.folder.exists() and any(self.folder.iterdir()):
            raise DataError(f"{self.folder} is not empty and is not a training run; choose a new folder")
