"""An audit as one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import cv2
import numpy as np

from signproof.pipeline.proof.threats import parse_threat

from .signs import Outcome

COLUMNS = {
    "signs": "Signs",
    "v_alone_right": "V alone: right",
    "v_another_label": "V alone: another label",
    "v_another_family": "V alone: another family",
    "guarded_right": "Guarded: right",
    "another_label": "Guarded: another label",
    "another_family": "Guarded: another family",
    "unknown": "Turned unknown",
    "missed": "Missed",
    "family_certified": "Family-certified",
    "exact_certified": "Exact-certified",
    "no_refusal": "Family, no refusal",
    "escapes": "Escapes",
}
_CURVES = {
    "v_alone_right": "#c0392b",
    "guarded_right": "#1f6fb2",
    "v_another_family": "#d68910",
    "another_family": "#555555",
    "family_certified": "#1e8449",
    "exact_certified": "#8e44ad",
}
_EXAMPLES = 5
_STYLE = """body{font:15px/1.45 system-ui,sans-serif;max-width:1100px;margin:2em auto;padding:0 1em;color:#222}
table{border-collapse:collapse;margin:.6em 0;display:block;overflow-x:auto}
td,th{padding:.25em .6em;text-align:right;border-bottom:1px solid #ddd}
td:first-child,th:first-child{text-align:left;white-space:nowrap}
figure{display:inline-block;vertical-align:top;margin:.4em .8em .4em 0;font-size:13px;max-width:200px}
img{width:96px;height:96px;image-rendering:pixelated;margin-right:3px}svg{max-width:100%}summary{cursor:pointer}
.pass,.fail{padding:.6em 1em;color:#fff;background:#1e8449;overflow-wrap:anywhere}.fail{background:#c0392b}"""


def page(report: dict[str, Any], outcomes: Mapping[str, Sequence[Outcome]]) -> str:
    escapes = report["escapes"]
    verdict = f"Failed: {len(escapes)} pictures escaped their certificate." if escapes else "No certificate was broken."
    origin = (
        f"Bundle {report['bundle'][:12]} on {report['backend']}, with {report['classifier']} as V, on {report['data']}."
    )
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>signproof audit</title><style>{_STYLE}</style>',
        f'<h1>signproof audit</h1><p class="{"fail" if escapes else "pass"}">{verdict}</p><p>{escape(origin)}</p>',
        "<p>Figures are percentages of signs. A sign is right only if it stayed right under every attack, and it "
        "counts under each wrong outcome that any attack reached.</p>",
        _table("Threat", {"clean": report["clean"], **report["threats"]}),
        *(_chart(kind, report) for kind in ("noise", "sticker", "l2")),
        "<h2>Attacks that ran</h2><ul>",
        *(f"<li>{escape(attack)}</li>" for attack in report["attacks"]),
        "</ul>",
    ]
    for title, key, first in (
        ("Sticker shapes", "stencils", "Stencil"),
        ("Hiding signs from the detector", "detector", "Threat"),
    ):
        if report[key]:
            parts += [f"<h2>{title}</h2><p>No certificate covers these.</p>", _table(first, report[key])]
    for threat, row in report["threats"].items():
        parts += [f"<h2>{escape(threat)}</h2>", _examples(outcomes[threat]), _table("Family", row["families"])]
        parts.append(f"<details><summary>Per label</summary>{_table('Label', row['labels'])}</details>")
    return "\n".join(parts)


def cells(first: str, rows: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    keys = [key for key in COLUMNS if any(key in row for row in rows.values())]
    shown = [[name, *(row.get(key, "") for key in keys)] for name, row in rows.items()]
    body = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row] for row in shown]
    return [[first, *(COLUMNS[key] for key in keys)], *body]


def _table(first: str, rows: Mapping[str, Mapping[str, Any]]) -> str:
    lines = [
        "<tr>" + "".join(f"<{'td' if index else 'th'}>{escape(cell)}" for cell in row)
        for index, row in enumerate(cells(first, rows))
    ]
    return f"<table>{''.join(lines)}</table>"


def _chart(kind: str, report: dict[str, Any]) -> str:
    threats = {parse_threat(name): row for name, row in report["threats"].items()}
    rows = {t.size: row for t, row in threats.items() if t.name == kind and getattr(t, "count", 1) == 1}
    if not any(rows):
        return ""
    rows = dict(sorted(({0: report["clean"]} | rows).items()))
    across = {size: 40 + 320 * size / max(rows) for size in rows}
    parts = [f'<text x="200" y="262" text-anchor="middle">{kind} size</text>']
    for share in range(0, 101, 25):
        y = 220 - 2 * share
        parts.append(f'<path d="M40 {y}H360" stroke="#ddd"/><text x="34" y="{y + 4}" text-anchor="end">{share}</text>')
    parts += [f'<text x="{x:.0f}" y="240" text-anchor="middle">{size:g}</text>' for size, x in across.items()]
    for index, (key, colour) in enumerate(_CURVES.items()):
        points = [(across[size], 220 - 2 * row[key]) for size, row in rows.items() if key in row]
        dashes = 'stroke-dasharray="6 4"' if index % 2 else ""
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2" {dashes}/>')
        parts += [f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{colour}"/>' for x, y in points]
        parts.append(f'<text x="375" y="{30 + 20 * index}" fill="{colour}">{COLUMNS[key]}</text>')
    frame = f'role="img" aria-label="Shares by {kind} size" width="530" height="270" font-size="13"'
    return f"<svg {frame}>{''.join(parts)}</svg>"


def _examples(outcomes: Sequence[Outcome]) -> str:
    figures: dict[int, str] = {}
    for what in ("escape", "another_label", "v_another_label"):
        attacked = [o for o in reversed(outcomes) if what in o.seen and o.seen[what].attack != "none"]
        for outcome in attacked[: {"escape": _EXAMPLES, "another_label": 2}.get(what, _EXAMPLES - 2)]:
            attack, pixels, reading = outcome.seen[what]
            lines = [attack, f"V alone: {reading.base_label}", f"guarded: {reading.label}"]
            caption = "<br>".join(map(escape, ["ESCAPE", *lines] if what == "escape" else lines))
            pictures = _picture(outcome.target.pixels, "clean") + _picture(pixels, "attacked")
            figures.setdefault(id(pixels), f"<figure>{pictures}<figcaption>{caption}</figcaption></figure>")
    return "".join(figures.values())


def _picture(pixels: np.ndarray, text: str) -> str:
    data = base64.b64encode(cv2.imencode(".png", pixels)[1].tobytes()).decode()
    return f'<img alt="{text}" src="data:image/png;base64,{data}">'
