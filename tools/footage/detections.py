"""Results as `supervision.Detections`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from signproof.pipeline import UNDECIDED, UNKNOWN, Sign, SignEvent, SignproofError

if TYPE_CHECKING:
    import supervision


def to_detections(results: Iterable[Any], labels: Sequence[str]) -> supervision.Detections:
    """From the signs of `de(frame)`, the records of `de.events`, or those records as JSON. Only signs are kept.

    A class id is an index into `labels`, and those of `unknown` and `undecided` come next.
    """
    try:
        import supervision
    except ImportError:
        raise SignproofError("converting results needs supervision: pip install supervision") from None
    given = [SignEvent.from_json(r) if isinstance(r, dict) and r.get("type") == "sign" else r for r in results]
    signs = [result for result in given if isinstance(result, Sign | SignEvent)]
    events = [sign for sign in signs if isinstance(sign, SignEvent)]
    numbers = {label: number for number, label in enumerate((*labels, UNKNOWN, UNDECIDED))}
    for sign in signs:
        if sign.label not in numbers:
            raise SignproofError(f"{sign.label} is not one of the labels; give those of the bundle that read it")
    data: dict[str, Any] = {
        "class_name": np.array([sign.label for sign in signs], str),
        "base_label": np.array([sign.base_label for sign in signs], str),
        "overruled": np.array([sign.overruled for sign in signs], bool),
        "certificates": [{str(c.threat): sorted(c) for c in sign.certificates} for sign in signs],
    }
    tracked = bool(signs) and len(events) == len(signs)
    if tracked:
        data |= {"source": np.array([e.source for e in events]), "frame": np.array([e.frame for e in events])}
    return supervision.Detections(
        xyxy=np.array([sign.box for sign in signs], np.float32).reshape(-1, 4),
        confidence=np.array([sign.confidence for sign in signs], np.float32),
        class_id=np.array([numbers[sign.label] for sign in signs], int),
        tracker_id=np.array([event.id for event in events]) if tracked else None,
        data=data,
    )
