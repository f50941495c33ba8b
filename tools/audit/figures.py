"""From outcomes to the percentages that an audit reports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from signproof.pipeline import Pack

from ..metrics import percent
from .signs import Outcome


def shares(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """A sign counts as right only if it stayed right under every attack."""
    row = {
        "signs": len(outcomes),
        "v_alone_right": percent("v_wrong" not in outcome.seen for outcome in outcomes),
        "guarded_right": percent("wrong" not in outcome.seen for outcome in outcomes),
    }
    for what in ("v_another_label", "v_another_family", "another_label", "another_family", "unknown"):
        row[what] = percent(what in outcome.seen for outcome in outcomes)
    if outcomes[0].certificate is not None:
        for index, kind in enumerate(("family_certified", "exact_certified", "no_refusal")):
            row[kind] = percent(outcome.proofs[index] for outcome in outcomes)
        row["escapes"] = sum("escape" in outcome.seen for outcome in outcomes)
    return row


def broken_down(outcomes: Sequence[Outcome], pack: Pack) -> dict[str, Any]:
    labels, families = defaultdict(list), defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.target.label):
        labels[pack.labels[outcome.target.label]].append(outcome)
        families[" ".join(pack.families[pack.family_of[outcome.target.label]])].append(outcome)
    groups = {"families": families, "labels": labels}
    return shares(outcomes) | {
        key: {name: shares(part) for name, part in parts.items()} for key, parts in groups.items()
    }
