"""`signproof evaluate`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from signproof.export.annotations import is_scenes, read_scenes
from signproof.export.datasets import read_crops
from signproof.export.drawings import Drawings
from signproof.pipeline import BackendError, Recognizer

from .. import options
from ..console import note, progress, say, say_json, say_table
from ..evaluation import evaluate_crops, evaluate_scenes, evaluate_strangers

_COUNTS = {"scenes": "Scenes", "signs": "Signs", "strangers": "Signs outside the pack"}
_SHARES = {
    "accuracy": "Accuracy, guarded",
    "accuracy_v_alone": "Accuracy, V alone",
    "read_as_unknown": "Read as unknown",
    "alarms": "V overruled",
    "calibration_error": "Expected calibration error",
    "backends_agree": "Same label on ONNX and TFLite",
    "strangers_read_as_unknown": "Outside the pack, read as unknown",
    "found": "Boxed signs found",
    "ap50": "AP50, all signs as one class",
    "precision": "Right box and label: precision",
    "recall": "Right box and label: recall",
}


def main(args: Namespace) -> int:
    recognizer = options.recognizer(args)
    if args.drawings:
        held_out = Drawings(args.data, recognizer.pack).unknown("test")
        figures = evaluate_strangers(recognizer, [drawing.pixels for drawing in held_out])
    elif is_scenes(args.data):
        scenes = read_scenes(args.data, recognizer.pack, test=True)
        figures = evaluate_scenes(recognizer, progress(scenes.items(), "scene"))
    else:
        examples = read_crops(args.data, recognizer.pack, test=True)
        figures = evaluate_crops(recognizer, progress(examples, "sign"), _other_backend(args), args.jitter)
    if args.json:
        origin = {"bundle": recognizer.bundle.checksum, "backend": args.backend, "data": str(args.data)}
        say_json({"type": "evaluation", "format_version": 1, **origin, **figures})
    else:
        _print(figures)
    return 0


def _other_backend(args: Namespace) -> Recognizer | None:
    try:
        return options.recognizer(args, "tflite" if args.backend == "onnx" else "onnx")
    except BackendError as fault:
        note(f"The back ends are not compared: {fault}")
        return None


def _print(figures: dict[str, Any]) -> None:
    rows = [(title, figures[key]) for key, title in _COUNTS.items() if figures.get(key)]
    say_table(
        rows + [(title, f"{figures[key]:.2f}%") for key, title in _SHARES.items() if figures.get(key) is not None]
    )
    if figures.get("certified") and figures["signs"]:
        say()
        shares = [[threat, *(f"{v:.2f}%" for v in row.values())] for threat, row in figures["certified"].items()]
        say_table([["Certified", "family", "exact", "family, no refusal"], *shares])
    if "unreachable" in figures:
        say()
        overruled = ", ".join(f"{label} ({count})" for label, count in figures["right_answers_overruled"].items())
        say(f"V's right answers that the mask overruled: {overruled or 'none'}")
        say(f"V's labels that the mask never allowed on their own signs: {', '.join(figures['unreachable']) or 'none'}")
