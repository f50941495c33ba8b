"""Training and export through the command, on a toy pack of discs and squares."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from signproof.export import bundling, checkpoint, convert, fit
from signproof.export.corpus import Corpus
from signproof.export.numerals import typeset_numbers
from signproof.export.recipes.hardened import HardenedClassifier
from signproof.export.render import standardised, toned
from signproof.export.train import Run
from signproof.pipeline import Noise, Recognizer
from signproof.tools.cli import main

COLOURS = {"red": (30, 30, 220), "blue": (220, 60, 20)}


def disc(colour, side=40):
    return cv2.circle(np.zeros((side, side, 4), np.uint8), (side // 2,) * 2, side // 2 - 1, (*colour, 255), -1)


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("toy"), np.random.default_rng(0)

    def save(name, picture):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / name), picture)

    pack, boxes = 'format_version = 1\nname = "toy"\n[unknown]\ndrawings = ["*"]\n', ""
    for index, (name, colour) in enumerate(COLOURS.items()):
        pack += f'[labels.{name}]\nfeatures = {{ colour = "{name}", shape = "disc" }}\ndrawings = ["{name}"]\n'
        save(f"drawings/{name}.png", disc(colour))
        for number in range(12):
            save(f"crops/{name}/{number}.png", disc(colour, 24 + number)[..., :3])
        scene = cv2.resize(random.integers(0, 256, (8, 12, 3), np.uint8), (240, 160))
        scene[20:60, 50:90] = disc(colour)[..., :3]
        save(f"scenes/{index}.png", scene)
        boxes += f"{index}.png;50;20;89;59;{index}\n"
    for number in range(40):
        square = f'<rect width="9" height="9" fill="rgb(0,{100 + number},0)"/>'
        (root / f"drawings/{number}.svg").write_text(
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9">{square}</svg>'
        )
    (root / "scenes/gt.txt").write_text(boxes)
    (root / "pack.toml").write_text(pack)
    folders = [word for name in ("crops", "scenes", "drawings") for word in (f"--{name}", str(root / name))]
    return ["train", str(root / "pack.toml"), *folders, "--length", "0.001"]


@pytest.fixture(scope="session")
def run(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert main([*toy, "--out", str(folder / "run"), "--bundle", str(folder / "bundle")]) == 0
    return folder / "run"


def test_the_trained_bundle_reads_and_certifies(run, backend):
    toy = Recognizer.load(run.parent / "bundle", backend)
    for name, colour in COLOURS.items():
        picture = disc(colour)[..., :3]
        assert toy.read(picture).label == name
        assert toy.certify(picture, Noise(2)) == {name, "unknown"}
    assert json.loads((run.parent / "bundle/manifest.json").read_text())["card"]["validation"]["crops"] == 4


def test_a_killed_run_resumes_to_the_same_weights(toy, run, tmp_path, command, monkeypatch):
    save, saves = checkpoint.save, []

    def dying(path, network, optimiser, step, steps):
        save(path, network, optimiser, step, steps)
        saves.append(step)
        if step == 20:
            raise KeyboardInterrupt

    monkeypatch.setattr(fit, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "save", dying)
    words = [*toy, "--out", tmp_path / "run", "--only", "finder"]
    assert command(*words).status == 130
    assert "not fully trained" in command("export", tmp_path / "run", "--out", tmp_path / "bundle").err
    assert command(*words).status == 0
    assert saves == list(range(1, 37))
    resumed, unbroken = np.load(tmp_path / "run/finder.npz"), np.load(run / "finder.npz")
    assert all(np.array_equal(resumed[name], unbroken[name]) for name in unbroken.files)
    assert "other options" in command(*words, "--seed", 1).err


@pytest.mark.parametrize("broken", ["quantise", "to_tflite"])
def test_export_refuses_files_that_disagree_and_keeps_the_old_bundle(run, tmp_path, command, monkeypatch, broken):
    module = convert if broken == "quantise" else bundling
    sound = getattr(module, broken)

    def spoiled(layers):
        return [*layers[:-1], type(layers[-1])(-layers[-1].weights, *list(vars(layers[-1]).values())[1:])]

    faults = {
        "quantise": lambda *a, **k: spoiled(sound(*a, **k)),
        "to_tflite": lambda layers, side: sound(spoiled(layers), side),
    }
    monkeypatch.setattr(module, broken, faults[broken])
    old = shutil.copytree(run.parent / "bundle", tmp_path / "bundle")
    done = command("export", run, "--out", old)
    assert done.status == 1 and "disagrees" in done.err
    assert Recognizer.load(old).bundle.checksum == Recognizer.load(run.parent / "bundle").bundle.checksum


def test_export_will_not_replace_other_files(run, tmp_path, command):
    (tmp_path / "pack.toml").write_text("mine")
    assert "would lose" in command("export", run, "--out", tmp_path).err
    assert (tmp_path / "pack.toml").read_text() == "mine"


def test_new_numbers_are_typeset_from_given_digits():
    host = np.full((100, 100, 4), 255, np.uint8)
    host[30:70, 20:28, :3] = host[30:70, 50:80, :3] = 0  # a thin 1 and a wide 0
    inked = (typeset_numbers([(host, 10)], 11)[0][50, :, 0] < 128).astype(int)
    assert (inked.sum(), np.count_nonzero(np.diff(inked))) == (16, 4)
    assert typeset_numbers([(host, 10)], 12) == []


def test_hardening_raises_vs_loss_within_the_budget(run):
    trained = Run.open(run)
    corpus, network = Corpus(trained.pack, trained.sources, torch.device("cpu")), trained.network("classifier")
    corpus.decoys, recipe = torch.tensor([[0, 99.0, 99, 40]]), HardenedClassifier(corpus)
    clean, labels = recipe.examples(48)
    attacked = recipe.perturbed(network, clean, labels)
    logits = [network.eval()(standardised(toned(corpus, x))).flatten(1) for x in (clean, attacked)]
    assert cross_entropy(logits[1], labels) > 1.2 * cross_entropy(logits[0], labels)
    assert ((attacked - clean).abs() > 8).any(1).sum((1, 2)).max() <= 100
