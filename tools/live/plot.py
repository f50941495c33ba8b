"""A run's latency over time, as a picture."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from ..annotate import Colour, write

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 1000, 460, 70, 970, 80, 400
_INK, _RULE, _BLUE, _ORANGE, _RED = (50, 50, 50), (228, 228, 228), (170, 95, 20), (40, 150, 235), (50, 50, 200)
_GREY = (150, 150, 150)


def latency_plot(record: dict[str, Any], earlier: dict[str, Any] | None = None) -> bytes:
    canvas, points = np.full((_HEIGHT, _WIDTH, 3), 255, np.uint8), record["timeline"]
    levels = [("budget", record["budget_ms"], _RED)]
    levels += [("earlier p99", earlier["latency_ms"]["p99"], _GREY)] if earlier else []
    times = _ticks(max([0.001, *(point["time_s"] for point in points)]))
    heights = _ticks(1.05 * max(record["latency_ms"]["max"], *(level for _, level, _ in levels)))

    def at(time: float, ms: float) -> tuple[int, int]:
        return round(_LEFT + (_RIGHT - _LEFT) * time / times[-1]), round(_BOTTOM - (_BOTTOM - _TOP) * ms / heights[-1])

    for ms in heights:
        cv2.line(canvas, at(0, ms), at(times[-1], ms), _RULE)
        write(canvas, f"{ms:g}", _LEFT - 12 - 8 * len(f"{ms:g}"), at(0, ms)[1] + 5, 0.45, _INK)
    for time in times:
        write(canvas, f"{time:g}", at(time, 0)[0] - 4 * len(f"{time:g}"), _BOTTOM + 24, 0.45, _INK)
    for _, level, colour in levels:
        cv2.line(canvas, at(0, level), at(times[-1], level), colour)
    for key, colour in (("max_ms", _ORANGE), ("p50_ms", _BLUE)):
        line = [at(point["time_s"], point[key]) for point in points]
        for start, end in zip(line, line[1:] + line[-1:], strict=True):
            cv2.line(canvas, start, end, colour, 2, cv2.LINE_AA)
    for x, y in (at(point["time_s"], 0) for point in points if point["dropped"]):
        cv2.line(canvas, (x, y), (x, y + 8), _INK, 2)

    figures = ", ".join(f"{name} {ms:.1f}" for name, ms in record["latency_ms"].items())
    title = f"Milliseconds from capture to result: {figures}; {record['frames']} frames, {record['dropped']} dropped"
    write(canvas, title, _LEFT, 30, 0.55, _INK)
    write(canvas, "seconds", (_LEFT + _RIGHT) // 2 - 30, _HEIGHT - 12, 0.45, _INK)
    keys: list[tuple[str, Colour]] = [("median", _BLUE), ("slowest", _ORANGE), ("drops", _INK)]
    for index, (name, colour) in enumerate(keys + [(name, colour) for name, _, colour in levels]):
        x = _LEFT + 130 * index
        cv2.line(canvas, (x, 55), (x + 22, 55), colour, 2)
        write(canvas, name, x + 30, 60, 0.45, _INK)
    return cv2.imencode(".png", canvas)[1].tobytes()


def _ticks(most: float) -> list[float]:
    unit = 10 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if most / (unit * factor) <= 12)
    return [step * index for index in range(math.ceil(most / step - 0.05) + 1)]
