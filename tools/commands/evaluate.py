"""`signproof evaluate`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np

from signproof.export.annotations import is_scenes, read_scenes
from signproof.export.datasets import Example, read_crops
from signproof.export.drawings import Drawings
from signproof.pipeline import L2, BackendError, InputError, Recognizer
from signproof.pipeline.frames.pictures import cut, read_picture

from .. import options
from ..console import note, progress, say, say_json, say_table
from ..evaluation import evaluate_crops, evaluate_scenes, evaluate_strangers

_STEPS = 20
_COUNTS = {"scenes": "Scenes", "signs": "Signs", "strangers": "Signs outside the pack"}
_SHARES = {
    "accuracy": "Accuracy, guarded",
    "accuracy_v_alone": "Accuracy, V alone",
    "read_as_unknown": "Read as unknown",
    "undecided": "Undecided",
    "alarms": "V overruled",
    "calibration_error": "Expected calibration error",
    "backends_agree": "Same label on ONNX and TFLite",
    "strangers_read_as_unknown": "Outside the pack, read as unknown",
    "strangers_confidence": "Outside the pack, mean confidence in a label",
    "static_confidence": "Random pixels, mean confidence in a label",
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
        examples = [examples[i] for i in sorted(np.random.default_rng(0).permutation(len(examples))[: args.signs])]
        figures = evaluate_crops(recognizer, progress(examples, "sign"), _other_backend(args), args.jitter)
        if args.beside:
            figures["beside"] = {model: _beside(model, recognizer, examples, args) for model in args.beside}
    if args.json:
        origin = {"bundle": recognizer.bundle.checksum, "backend": args.backend, "data": str(args.data)}
        say_json({"type": "evaluation", "format_version": 1, **origin, **figures})
    else:
        _print(figures)
    return 0


def _beside(model: str, ours: Recognizer, examples: list[Example], args: Namespace) -> dict[str, Any]:
    """Another smoothed bundle's certified shares, or else the accuracy of its V alone under attack."""
    threats = [threat for threat in ours.threats if isinstance(threat, L2)]
    other = Recognizer.load(model, args.backend, threats=())
    if not threats or other.labels != ours.labels:
        raise InputError(f"--beside {model} needs an l2 threat, and a bundle with the same labels")
    if "smoothed" in other.bundle.manifest:
        other.threats = tuple(threats)
        return evaluate_crops(other, progress(examples, "sign"))
    from ..audit.figures import shares
    from ..audit.signs import Auditor, Target

    auditor = Auditor(other, _STEPS, 0, 0)
    targets = [Target("", cut(read_picture(e.path), e.box), e.label) for e in examples if e.label < len(other.labels)]
    return {
        "accuracy": shares([auditor.clean(target) for target in targets])["v_alone_right"],
        "attacked": {str(t): shares(list(progress(auditor.v_alone(targets, t), "sign"))) for t in threats},
    }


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
        _print_certified(figures["certified"])
    for model, row in figures.get("beside", {}).items():
        say()
        say(f"Beside {model}, with accuracy {row['accuracy']:.2f}%:")
        if "certified" in row:
            _print_certified(row["certified"])
        else:
            shares = [
                (t, _share(r["v_alone_right"]), _share(r["v_another_family"])) for t, r in row["attacked"].items()
            ]
            say_table([("V alone, attacked", "right", "another family"), *shares])
    if "unreachable" in figures:
        say()
        overruled = ", ".join(f"{label} ({count})" for label, count in figures["right_answers_overruled"].items())
        say(f"V's right answers that the mask overruled: {overruled or 'none'}")
        say(f"V's labels that the mask never allowed on their own signs: {', '.join(figures['unreachable']) or 'none'}")


def _print_certified(certified: dict[str, dict[str, Any]]) -> None:
    rows = [[t, *map(_share, [*row.values()][:-1]), row["ruled_out"]] for t, row in certified.items()]
    say_table([["Certified", "family", "exact", "family, no refusal", "robust precision", "labels ruled out"], *rows])


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}%"
