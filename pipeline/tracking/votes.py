"""The vote by which the frames of one track agree on a label."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

from ..pack import UNDECIDED, UNKNOWN

#: The agreeing frames that make a track steady. An unknown one needs more, since clutter reads as unknown.
STEADY, STEADY_UNKNOWN = 3, 5


@dataclass
class Vote:
    """The frames of one track that gave one answer."""

    label: str
    overruled: bool
    frames: int = 0
    weight: float = 0.0
    #: Of the clearest of them.
    clarity: float = -1.0


V = TypeVar("V", bound=Vote)


def verdict(votes: Collection[V]) -> V:
    """The weightiest label's vote: an overruled one, if those outweigh the rest."""
    totals: dict[str, float] = {}
    for vote in votes:
        totals[vote.label] = totals.get(vote.label, 0) + vote.weight
    proven = totals.keys() - {UNKNOWN, UNDECIDED}
    if proven and UNDECIDED in totals:
        # An undecided frame says that there is a sign, and leaves it to the proven ones to say which.
        totals[max(sorted(proven), key=totals.__getitem__)] += totals.pop(UNDECIDED)
    winner = max(totals, key=totals.__getitem__)
    return max((vote for vote in votes if vote.label == winner), key=lambda vote: vote.weight)


def pooled(votes: Iterable[V]) -> dict[tuple[str, bool], V]:
    """One vote for each answer: the clearest, with the frames and weight of them all."""
    pool: dict[tuple[str, bool], V] = {}
    for vote in votes:
        old = pool.get((vote.label, vote.overruled))
        pool[vote.label, vote.overruled] = new = copy.copy(old if old and old.clarity >= vote.clarity else vote)
        if old:
            new.frames, new.weight = old.frames + vote.frames, old.weight + vote.weight
    return pool


def counted(votes: Collection[Vote], label: str | None = None, overruled: bool | None = None) -> int:
    return sum(vote.frames for vote in votes if label in (None, vote.label) and overruled in (None, vote.overruled))


def steady(votes: Collection[Vote], available: int) -> bool:
    """`available` is the frames that the source had, since a picture cannot give three."""
    label = verdict(votes).label
    if label == UNKNOWN:
        return counted(votes, label) >= min(available, STEADY_UNKNOWN)
    return sum(counted(votes, name) for name in {label, UNDECIDED}) >= min(available, STEADY)
