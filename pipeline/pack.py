"""A pack: the labels, their feature values, and the table G that turns features into a mask."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, PackError
from .files import read_text
from .settings import parse_toml, table_of

UNKNOWN = "unknown"
#: Under `require_proof`, the answer for a sign whose certificate leaves another label.
UNDECIDED = "undecided"
FORMAT_VERSION = 1
FAMILY_FEATURES = ("colour", "shape")
#: Chosen like a feature, it adds an untrained extractor of `colour`.
COMMON_COLOUR = "common-colour"
MAX_LABELS = 1000


class Pack:
    """Labels in file order. A label that does not state a feature is not constrained by it."""

    def __init__(self, text: str, origin: str = "pack") -> None:
        self.text, self.origin = text, origin
        try:
            table = parse_toml(text)
            _check(table)
        except (InputError, PackError) as fault:
            raise PackError(f"{origin}: {fault}") from None
        self.name: str = table["name"]
        self.labels: tuple[str, ...] = tuple(table["labels"])
        self.entries: dict[str, dict[str, Any]] = table["labels"]
        self.unknown: dict[str, list[str]] = table.get("unknown", {})
        self.credits: list[str] = table.get("credits", [])
        self.speed_unit: str = table.get("speed_unit", "km/h")
        self._contexts: dict[str, dict[str, float]] = table.get("contexts", {})

        stated = [self.features(label) for label in self.labels]
        self.feature_names: tuple[str, ...] = tuple(dict.fromkeys(name for row in stated for name in row))
        #: Every (feature, value) pair, in the order of an extractor's outputs.
        self.values: tuple[tuple[str, str], ...] = tuple(
            dict.fromkeys((name, row[name]) for name in self.feature_names for row in stated if name in row)
        )
        #: G, labels by values: true where the label needs the value.
        self.table = np.array([[row.get(name) == value for name, value in self.values] for row in stated])
        self._needs = np.ascontiguousarray(self.table.T, np.float32)
        families = [tuple(row[name] for name in FAMILY_FEATURES) for row in stated]
        #: Each family's colour and shape, and each label's index into them.
        self.families: tuple[tuple[str, ...], ...] = tuple(dict.fromkeys(families))
        self.family_of = np.array([self.families.index(family) for family in families])

    @classmethod
    def load(cls, path: str | Path) -> Pack:
        return cls(read_text(Path(path), PackError), str(path))

    def features(self, label: str) -> dict[str, str]:
        if label not in self.entries:
            raise InputError(f"pack {self.name} has no label {label!r}")
        return dict(self.entries[label]["features"])

    def limit(self, label: str) -> int | None:
        """The speed, in `speed_unit`, of a label named `speed-limit-N`. A conditional limit has none."""
        found = re.fullmatch(r"speed-limit-(\d+)", label)
        return int(found[1]) if found else None

    def ends_limit(self, label: str) -> bool:
        return bool(re.fullmatch(r"end-of-(speed-limit(-\d+)?|all-limits)", label))

    def family(self, label: str) -> frozenset[str]:
        """The labels that share this one's colour and shape."""
        features = self.features(label)
        return self.named(self.mask(**{name: features[name] for name in FAMILY_FEATURES}) > 0)

    def mask(self, context: str | None = None, **features: str | Iterable[str]) -> np.ndarray:
        """G: one weight per label, 0 where it lacks the value (or all the values) given for a feature."""
        kept = np.ones(len(self.values), bool)
        for name, given in features.items():
            wanted = {given} if isinstance(given, str) else set(given)
            columns = self.columns([name])
            kept[columns] = [value in wanted for feature, value in self.values if feature == name]
        return self.allowed(kept) * self.weights(context)

    def allowed(self, kept: np.ndarray) -> np.ndarray:
        """The labels whose every value is kept. Leading axes of `kept` are carried through."""
        return (~kept).astype(np.float32) @ self._needs == 0

    def columns(self, features: Iterable[str]) -> np.ndarray:
        """Which of `values` belong to these features."""
        chosen = set(features)
        for name in sorted(chosen - set(self.feature_names)):
            known = ", ".join(self.feature_names)
            raise InputError(f"pack {self.name} has no feature {name!r}; it has {known}")
        return np.array([name in chosen for name, _ in self.values])

    def weights(self, context: str | None) -> np.ndarray:
        if context is None:
            return np.ones(len(self.labels))
        if context not in self._contexts:
            known = ", ".join(self._contexts) or "none"
            raise InputError(f"pack {self.name} has no context {context!r}; it has {known}")
        return np.array([self._contexts[context].get(label, 1.0) for label in self.labels], float)

    def named(self, chosen: np.ndarray) -> frozenset[str]:
        return frozenset(compress(self.labels, chosen.tolist()))


def _check(pack: dict[str, Any]) -> None:
    version = pack.get("format_version")
    if type(version) is not int:
        raise PackError(f"the pack needs the line format_version = {FORMAT_VERSION}, without quotes")
    if version != FORMAT_VERSION:
        raise PackError(f"format_version is {version!r}, and this release reads {FORMAT_VERSION}")
    keys = dict(format_version=int, name=str, speed_unit=str, credits=list, labels=dict, contexts=dict, unknown=dict)
    table_of(pack, "the pack", keys)
    for key in ("name", "labels"):
        if not pack.get(key):
            raise PackError(f"the pack needs {key}")
    if pack.get("speed_unit", "km/h") not in ("km/h", "mph"):
        raise PackError('speed_unit must be "km/h" or "mph"')
    if len(pack["labels"]) > MAX_LABELS:
        raise PackError(f"a pack holds at most {MAX_LABELS} labels")
    for label, entry in pack["labels"].items():
        if label in (UNKNOWN, UNDECIDED) or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", label):
            raise PackError(f"label {label!r} must be lower case with hyphens, and not {UNKNOWN!r} or {UNDECIDED!r}")
        table_of(entry, f"labels.{label}", dict(features=dict, drawings=Sequence, number=int))
        for drawing in entry.get("drawings", []):
            _check_drawing(drawing, f"labels.{label}.drawings")
        if entry.get("number", 0) < 0:
            raise PackError(f"labels.{label}: number must not be negative")
        features = entry.get("features", {})
        for name in (*FAMILY_FEATURES, *features):
            if name in ("context", COMMON_COLOUR):
                raise PackError(f"labels.{label}: a feature cannot be named {name!r}")
            if not isinstance(features.get(name), str):
                raise PackError(f"labels.{label}: features.{name} must be given, as a string")
    table_of(pack.get("unknown", {}), "unknown", dict(drawings=list, lookalikes=list, exclude=list))
    for context, weights in pack.get("contexts", {}).items():
        for label, weight in table_of(weights, f"contexts.{context}").items():
            if label not in pack["labels"]:
                raise PackError(f"contexts.{context}: {label!r} is not a label")
            if not isinstance(weight, int | float) or not 0 < weight < math.inf:
                raise PackError(f"contexts.{context}.{label} must be a finite number above 0")


def _check_drawing(drawing: Any, where: str) -> None:
    if isinstance(drawing, str):
        return
    if "file" not in table_of(drawing, f"each of {where}", dict(file=str, mirror=bool, board=bool, crop=tuple)):
        raise PackError(f"{where}: a table needs a file")
    crop = drawing.get("crop", [0, 0, 1, 1])
    if len(crop) != 4 or not (0 <= crop[0] < crop[2] <= 1 and 0 <= crop[1] < crop[3] <= 1):
        raise PackError(f"{where}: crop must be left, top, right and bottom, as shares from 0 to 1")
