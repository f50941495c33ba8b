"""What an attacker may do, and the set of labels that is proven to survive it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError


def _check(what: str, value: Any, most: float) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise InputError(f"{what} must be a number from 0 to {most}, not {value!r}")


@dataclass(frozen=True)
class Noise:
    """Every channel of every decoded pixel may move by up to `size` of 255."""

    size: float
    name: ClassVar[str] = "noise"

    def __post_init__(self) -> None:
        _check("the size of noise, in levels of 255,", self.size, 255)
        if 0 < self.size < 1:
            # Pixels are whole, so this would quietly prove nothing.
            raise InputError(f"noise is in levels of 255: write 8 for 8/255, not {self.size!r}")

    def extremes(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The darkest and the brightest picture that it can make."""
        step = np.uint8(self.size)
        return np.maximum(pixels, step) - step, np.minimum(pixels, ~step) + step

    def __str__(self) -> str:
        return f"noise:{self.size:g}"


@dataclass(frozen=True)
class Sticker:
    """Anything may fill `count` rectangles of up to `side` of the box's width by `side` of its height."""

    side: float
    count: int = 1
    name: ClassVar[str] = "sticker"

    def __post_init__(self) -> None:
        _check("a sticker's side, as a share of the box,", self.side, 1)
        if not isinstance(self.count, Integral) or not 1 <= self.count <= 1000:
            raise InputError(f"the count of stickers must be a whole number from 1 to 1000, not {self.count!r}")

    @property
    def size(self) -> float:
        return self.side

    def pixels(self, length: float) -> int:
        return math.ceil(float(self.side) * length)

    def __str__(self) -> str:
        return f"sticker:{self.side:g}" + (f"x{self.count}" if self.count > 1 else "")


@dataclass(frozen=True)
class Norm:
    """A bound on the change to the 32x32 RGB crop, scaled to 0-1. Only a smoothed bundle can prove one."""

    size: float
    name: ClassVar[str]
    most: ClassVar[int]

    def __post_init__(self) -> None:
        _check(f"the size of an {self.name.upper()} change", self.size, self.most)

    def __str__(self) -> str:
        return f"{self.name}:{self.size:g}"


class L2(Norm):
    """Any change of length `size`."""

    name, most = "l2", 56


class L1(Norm):
    """Any change whose absolute values add up to `size`."""

    name, most = "l1", 3072


class L0(Norm):
    """Any change to `size` of the crop's pixels."""

    name, most = "l0", 1024


Threat = Noise | Sticker | Norm


def parse_threat(text: str) -> Threat:
    """The inverse of `str`: `noise:8`, `sticker:0.2` or `sticker:0.1x2`."""
    name, _, rest = text.strip().lower().partition(":")
    size, times, count = rest.partition("x")
    try:
        numbers = [float(size), int(count)] if times else [float(size)]
        kind: Any = {"noise": Noise, "sticker": Sticker, "l2": L2, "l1": L1, "l0": L0}[name]
        return kind(*(int(number) if number % 1 == 0 else number for number in numbers))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{text!r} is not a threat; write noise:8, sticker:0.2, sticker:0.1x2 or l2:0.25") from None


def threat_from_json(record: dict[str, Any]) -> Threat:
    return parse_threat(f"{record['threat']}:{record['size']}" + (f"x{record['count']}" if "count" in record else ""))


class Certificate(frozenset[str]):
    """Every label that `read` can allow, for any picture that the threat can make. It always holds `unknown`."""

    threat: Threat
    failure_probability: float

    def __new__(cls, labels: Iterable[str], threat: Threat, failure_probability: float = 0) -> Certificate:
        certificate = super().__new__(cls, labels)
        certificate.threat, certificate.failure_probability = threat, failure_probability
        return certificate

    def __init__(self, labels: Iterable[str], threat: Threat, failure_probability: float = 0) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return Certificate, (sorted(self), self.threat, self.failure_probability)

    def __repr__(self) -> str:
        return f"Certificate({sorted(self)}, {self.threat!r})"

    def to_json(self) -> dict[str, Any]:
        size = float(self.threat.size)
        record: dict[str, Any] = {"threat": self.threat.name, "size": int(size) if size % 1 == 0 else size}
        if isinstance(self.threat, Sticker):
            record["count"] = int(self.threat.count)
        return record | {"labels": sorted(self), "failure_probability": self.failure_probability}
