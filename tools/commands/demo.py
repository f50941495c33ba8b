"""`signproof demo`: a sticker that fools V is computed on the spot, and the guarded reading is set beside V's."""

from __future__ import annotations

from argparse import Namespace

import cv2
import numpy as np

from signproof.pipeline import UNKNOWN, InputError, Recognizer, Sticker
from signproof.pipeline.files import write_atomically
from signproof.pipeline.frames.pictures import Box, cut

from ..annotate import GREEN, GREY, RED, Colour, write
from ..audit.search import search
from ..console import say
from ..scene import HEIGHT, WIDTH, road_scene

_THREAT = Sticker(0.25)
_QUERIES, _RESTARTS = 6000, 8
_PANEL, _GAP = 250, 14


def main(args: Namespace) -> int:
    if args.out.suffix.lower() not in (".png", ".jpg", ".jpeg") or not args.out.parent.is_dir():
        raise InputError(f"--out must be a .png or .jpg file in a folder that exists, not {args.out}")
    recognizer, scene = Recognizer.load(args.model, args.backend, threats=[_THREAT]), road_scene()
    detections = recognizer.detect(scene)
    if not detections or recognizer.read(scene, detections[0].box).label != "stop":
        raise InputError(f"the demo draws a stop sign, which bundle {args.model} does not read")
    box, attacked = detections[0].box, scene.copy()
    cut(attacked, box)[:] = _attack(recognizer, cut(scene, box))
    reading, certificate = recognizer.read(attacked, box), recognizer.certify(attacked, _THREAT, box)
    labels = ", ".join(sorted(certificate))
    changed = np.argwhere((attacked != scene).any(2))
    height, width = np.ptp(changed, 0) + 1 if len(changed) else (0, 0)

    say(
        f"A drawn stop sign of {box[2] - box[0]}x{box[3] - box[1]} pixels, with a computed sticker of {width}x{height}:"
    )
    say(
        f"  V alone      {reading.base_label}"
        + ("  (the search did not fool it)" if reading.base_label == "stop" else "")
    )
    say(f"  guarded      {reading.label}" + ("  (the mask overruled V: alarm)" if reading.overruled else ""))
    say(f"  certificate  with any sticker of up to {_THREAT.side:.0%} a side, anywhere: one of {labels}")
    panels = [
        (scene, GREY, ["Clean sign", recognizer.read(scene, box).base_label, ""]),
        (attacked, RED, ["With a sticker: V alone", reading.base_label, ""]),
        (attacked, GREEN, ["With a sticker: signproof", reading.label, f"proven: {labels.replace(', ', ' or ')}"]),
    ]
    write_atomically(args.out, cv2.imencode(args.out.suffix, _sheet(attacked, box, panels))[1].tobytes())
    say(f"The picture is in {args.out}")
    return 0


def _attack(recognizer: Recognizer, pixels: np.ndarray) -> np.ndarray:
    """Aim V at any speed limit."""
    names = (*recognizer.labels, UNKNOWN)
    wanted = np.array([name.startswith("speed-limit") for name in names])

    def gain(picture: np.ndarray) -> float:
        scores = recognizer.classify(recognizer.guard.view(picture, None))
        return float(np.log(scores[wanted].max(initial=1e-30) / scores[~wanted].sum()))

    for seed in range(_RESTARTS):
        found = search(pixels, _THREAT, gain, _QUERIES, np.random.default_rng(seed), enough=3)
        if gain(found) > 0:
            break
    return found


def _sheet(scene: np.ndarray, box: Box, panels: list[tuple[np.ndarray, Colour, list[str]]]) -> np.ndarray:
    top, left = _GAP, 2 * _GAP + WIDTH * 3 // 4
    sheet = np.full((HEIGHT + 2 * _GAP - 50, left + 3 * (_PANEL + _GAP), 3), 255, np.uint8)
    sheet[top:-_GAP, _GAP : left - _GAP] = scene[: HEIGHT - 50, WIDTH // 4 :]
    for picture, colour, (title, label, proof) in panels:
        close = cut(picture, (box[0] - 5, box[1] - 5, box[2] + 5, box[3] + 5))
        sheet[top : top + _PANEL, left : left + _PANEL] = cv2.resize(
            close, (_PANEL, _PANEL), interpolation=cv2.INTER_NEAREST
        )
        sheet[top + _PANEL : -_GAP, left : left + _PANEL] = colour
        for text, down, size in ((title, 24, 0.55), (label, 60, 0.95), (proof, 88, 0.55)):
            write(sheet, text, left + 10, top + _PANEL + down, size)
        left += _PANEL + _GAP
    return sheet
