"""What every camera driver gives, and how long it waits."""

from __future__ import annotations

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

#: A driver gives up, so that it can be opened again, after this long.
OPEN_TIMEOUT_S, READ_TIMEOUT_S = 5.0, 2.0


class Shot(NamedTuple):
    picture: np.ndarray
    #: On `perf_counter`'s clock.
    captured: float
    #: Frames that are known to have been lost since the last.
    missed: int = 0


Shots = Generator[Shot, None, None]
