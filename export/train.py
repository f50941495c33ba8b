"""A training run: a folder with the pack, the settings, and one checkpoint per network."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from signproof.pipeline.bundle import PACK, Bundle, file_name
from signproof.pipeline.errors import DataError, InputError
from signproof.pipeline.files import read_text, write_atomically
from signproof.pipeline.pack import Pack

from . import checkpoint
from .corpus import Corpus, Sources
from .fit import fit
from .network import Network
from .onnx_file import layers_of
from .recipes import NETWORKS, Design, Recipe, recipes
from .recipes.finder import mine_decoys
from .transfer import inherit
from .widths import pruned

_SETTINGS = "run.json"
#: A CPU learns more in a given time from smaller batches.
_CPU_BATCH_DIVISOR = 16
_LEAST_FILTERS = 32
QUICK_LENGTH = 0.15


@dataclass(frozen=True)
class Run:
    folder: Path
    pack: Pack
    sources: Sources
    seed: int = 0
    #: Scales every recipe's number of steps.
    length: float = 1.0
    #: The bundle whose networks training starts from, and those of them that are kept as they are.
    start: str | None = None
    keep: Sequence[str] = ()
    design: Design = field(default_factory=Design)

    @classmethod
    def open(cls, folder: Path) -> Run:
        try:
            saved = json.loads(read_text(folder / _SETTINGS, DataError))
            sources = Sources(**{name: Path(path) for name, path in saved["sources"].items()})
            choices = {name: saved[name] for name in ("seed", "length", "start", "keep")}
            return cls(folder, Pack.load(folder / PACK), sources, design=Design(**saved["design"]), **choices)
        except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
            raise DataError(f"{folder / _SETTINGS}: not the settings of a training run") from None

    @property
    def choices(self) -> dict[str, Any]:
        design = asdict(self._design) | {"codes": sorted(self.design.codes)}
        return {
            "seed": self.seed,
            "length": self.length,
            "start": self.start,
            "keep": sorted(self.keep),
            "design": design,
        }

    @cached_property
    def origin(self) -> Bundle | None:
        return Bundle(self.start) if self.start else None

    @cached_property
    def _design(self) -> Design:
        """A warm noise extractor has only the filters that its origin uses. More were slower, and proved no more."""
        if not self.origin or not self._inherits("noise"):
            return self.design
        first = pruned(layers_of(self.origin, "noise"))[0]
        return replace(self.design, filters=max(_LEAST_FILTERS, len(first.bias)))

    def recipes(self, corpus: Corpus) -> dict[str, Recipe]:
        return {name: recipe(corpus, self.design) for name, recipe in recipes(self.design).items()}

    def network(self, name: str) -> Network:
        network, path = recipes(self.design)[name].network(self.pack, self._design), self.folder / f"{name}.npz"
        step, steps = checkpoint.restore(path, network) if path.exists() else (0, 1)
        if step < steps:
            raise DataError(f"{self.folder}: the {name} network is not fully trained; run `signproof train` again")
        return network.eval()

    def mine(self, corpus: Corpus) -> None:
        """Give the corpus the finder's mistakes."""
        finder = (
            self._initial(self.recipes(corpus)["finder"], "finder") if "finder" in self.keep else self.network("finder")
        )
        corpus.decoys = mine_decoys(finder.to(corpus.device), corpus)

    def train(self, names: Iterable[str] = NETWORKS) -> None:
        """Train these networks, going on from their checkpoints."""
        self._refuse_other_run()
        self.check_kept()
        gpu = torch.cuda.is_available()
        corpus = Corpus(self.pack, self.sources, torch.device("cuda" if gpu else "cpu"))
        self.folder.mkdir(parents=True, exist_ok=True)
        sources = {name: str(path.resolve()) for name, path in vars(self.sources).items() if path}
        settings = {"format_version": 1, "sources": sources, **self.choices}
        write_atomically(self.folder / PACK, self.pack.text.encode())
        write_atomically(self.folder / _SETTINGS, json.dumps(settings, indent=1).encode())
        wanted = set(names) - set(self.keep)
        for name, recipe in self.recipes(corpus).items():
            if name not in wanted:
                continue
            if recipe.needs_decoys and not len(corpus.decoys):
                self.mine(corpus)
            steps, batch = (
                (recipe.steps, recipe.batch) if gpu else (recipe.cpu_steps, recipe.batch // _CPU_BATCH_DIVISOR)
            )
            network, warm = self._initial(recipe, name), self._inherits(name)
            fit(
                recipe, network, self.folder / f"{name}.npz", max(1, round(steps * self.length)), batch, self.seed, warm
            )

    def check_kept(self) -> None:
        kinds = recipes(Design(smoothing=self.design.smoothing))
        for name in self.keep:
            if name not in kinds or not self.origin or not self._inherits(name):
                raise InputError(
                    f"to keep {name!r}, --start must give a bundle with it; this run has {', '.join(kinds)}"
                )
            if list(kinds[name].outputs(self.pack)) != list(kinds[name].outputs(self.origin.pack)):
                raise InputError(f"{name} cannot be kept: the pack's labels or features differ from {self.start}'s")

    def _inherits(self, name: str) -> bool:
        return self.origin is not None and file_name(name, "onnx") in self.origin.manifest["files"]

    def _initial(self, recipe: Recipe, name: str) -> Network:
        torch.manual_seed(self.seed)
        network = recipe.network(self.pack, self._design)
        network.to(recipe.corpus.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self.origin and self._inherits(name):
            inherit(recipe, network, self.origin, name)
        return network

    def _refuse_other_run(self) -> None:
        if (self.folder / _SETTINGS).exists():
            earlier = Run.open(self.folder)
            if (earlier.pack.text, earlier.choices) != (self.pack.text, self.choices):
                raise DataError(f"{self.folder} holds a run with another pack or other options; choose a new folder")
        elif self.folder.exists() and any(self.folder.iterdir()):
            raise DataError(f"{self.folder} is not empty and is not a training run; choose a new folder")
