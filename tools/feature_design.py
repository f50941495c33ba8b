"""The design loop of resilient features: what a pack's features separate, and groups found from certificates."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from signproof.pipeline import InputError, Pack


def separated(pack: Pack, features: Iterable[str]) -> np.ndarray:
    """Labels by labels: whether both state one of these features, and differ in it."""
    pairs = np.zeros((len(pack.labels),) * 2, bool)
    for name in features:
        table = pack.table[:, pack.columns([name])].astype(np.float32)
        pairs |= np.outer(table.any(1), table.any(1)) & (table @ table.T == 0)
    return pairs


def confusable(pack: Pack, features: Iterable[str]) -> list[list[str]]:
    """For each label, those that these features cannot tell from it, without repeats."""
    rows = dict.fromkeys(tuple(np.flatnonzero(~row)) for row in separated(pack, features))
    return [[pack.labels[index] for index in row] for row in rows if len(row) > 1]


def describe(pack: Pack, features: Iterable[str]) -> dict[str, Any]:
    names = list(features)
    together = int(separated(pack, names).sum()) // 2
    rows = {
        name: {
            "values": {
                value: [pack.labels[i] for i in np.flatnonzero(column)]
                for (feature, value), column in zip(pack.values, pack.table.T, strict=True)
                if feature == name
            },
            "pairs": int(separated(pack, [name]).sum()) // 2,
            "pairs_only_it": together - int(separated(pack, set(names) - {name}).sum()) // 2,
        }
        for name in names
    }
    count = len(pack.labels)
    return {
        "pairs": count * (count - 1) // 2,
        "separated": together,
        "features": rows,
        "confusable": confusable(pack, names),
    }


def ruled_out(possible: np.ndarray, groups: np.ndarray) -> float:
    """The mean number of labels in groups that a certificate rules out whole. `possible` is signs by labels."""
    return sum(_worth(possible[:, groups == group].any(1), int((groups == group).sum())) for group in set(groups))


def discover(possible: np.ndarray, count: int) -> np.ndarray:
    """Each label's group, such that certificates like these rule out as many labels as may be, group by group.

    Groups are merged where that costs least, and then single labels are moved for as long as that gains.
    """
    labels = possible.shape[1]
    if not 2 <= count <= labels:
        raise InputError(f"the number of groups must be from 2 to {labels}, not {count}")
    groups, closed, sizes = np.arange(labels), (~possible).astype(np.float32), np.ones(labels)
    both = closed.T @ closed
    for _ in range(labels - count):
        worth = sizes * both.diagonal()
        loss = worth[:, None] + worth - (sizes[:, None] + sizes) * both
        loss[(np.outer(sizes, sizes) == 0) | np.eye(labels, dtype=bool)] = np.inf
        kept, merged = np.unravel_index(loss.argmin(), loss.shape)
        groups[groups == merged], sizes[kept], sizes[merged] = kept, sizes[kept] + sizes[merged], 0
        closed[:, kept] *= closed[:, merged]
        both[kept] = both[:, kept] = closed[:, kept] @ closed
    groups = np.unique(groups, return_inverse=True)[1]
    while any([_move(possible, groups, label) for label in range(labels)]):
        pass
    return groups


def _move(possible: np.ndarray, groups: np.ndarray, label: int) -> bool:
    old, groups[label] = groups[label], -1
    gains = []
    for group in range(max(groups.max(), old) + 1):
        reached, size = possible[:, groups == group].any(1), int((groups == group).sum())
        gains.append(_worth(reached | possible[:, label], size + 1) - _worth(reached, size))
    best = int(np.argmax(gains))
    groups[label] = best if old in groups and gains[best] > gains[old] + 1e-9 else old
    return bool(groups[label] != old)


def _worth(reached: np.ndarray | np.bool_, size: int) -> float:
    return size * float(1 - reached.mean())


def with_feature(pack: Pack, name: str, groups: np.ndarray) -> str:
    """The pack's text with one more feature, its comments kept. Each value is named after its group's first label."""
    import tomlkit

    if name in pack.feature_names:
        raise InputError(f"pack {pack.name} already has a feature {name!r}; give another --name")
    document: Any = tomlkit.parse(pack.text)
    for label, group in zip(pack.labels, groups, strict=True):
        document["labels"][label]["features"][name] = f"like-{pack.labels[int(np.argmax(groups == group))]}"
    return Pack(tomlkit.dumps(document)).text
