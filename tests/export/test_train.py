"""Training and export through the command, on a toy pack of discs and squares."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from makers import drive, write_video
from torch.nn.functional import cross_entropy

from signproof.export import bundling, checkpoint, convert, fit
from signproof.export.corpus import Corpus
from signproof.export.onnx_file import from_onnx
from signproof.export.recipes import Classifier, Design
from signproof.export.recipes.hardened import HardenedClassifier
from signproof.export.render import standardised, toned
from signproof.export.train import Run
from signproof.export.transfer import adopt
from signproof.pipeline import L0, L1, L2, Noise, Recognizer
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.encoding import decode, standardise
from signproof.pipeline.proof.resample import resample
from signproof.tools.cli import main
from signproof.tools.verify import Verifier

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
    return ["train", str(root / "pack.toml"), *folders, "--length", "0.003"]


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
    assert json.loads((run.parent / "bundle/manifest.json").read_text())["card"]["validation"]["photographs"] == 4


def test_a_killed_run_resumes_to_the_same_weights(toy, run, tmp_path, command, monkeypatch):
    save, saves = checkpoint.save, []

    def dying(path, network, optimiser, step, steps):
        save(path, network, optimiser, step, steps)
        saves.append(step)
        if step == 2 * fit.ROUND:
            raise KeyboardInterrupt

    monkeypatch.setattr(fit, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "save", dying)
    words = [*toy, "--out", tmp_path / "run", "--only", "finder"]
    assert command(*words).status == 130
    assert "not fully trained" in command("export", tmp_path / "run", "--out", tmp_path / "bundle").err
    assert command(*words).status == 0
    assert saves == [18, 36, 54, 60]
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


def restyled(toy, run, folder, command, *words):
    """A bundle that keeps all of the toy's networks but those that the words replace."""
    start = ["--start", run.parent / "bundle", "--out", folder / "run", "--bundle", folder / "bundle"]
    done = command(*toy, *start, *words)
    assert done.status == 0, done.err
    return folder / "bundle"


@pytest.mark.parametrize(("kept", "same"), [("noise,sticker", True), ("classifier,sticker", False)])
def test_a_bundle_names_the_one_whose_proofs_it_kept(toy, run, tmp_path, command, kept, same):
    bundle = Bundle(restyled(toy, run, tmp_path, command, "--keep", f"finder,refiner,{kept}"))
    assert bundle.same_proofs == [bundle.checksum] + [Bundle(run.parent / "bundle").checksum] * same


def test_output_codes(toy, run, tmp_path, command):
    words = ["--codes", "classifier", "--codes", "noise", "--groups", 2, "--keep", "finder,refiner,sticker"]
    bundle = restyled(toy, run, tmp_path, command, *words, "--length", 0.006)
    assert (bundle / "sticker.tflite").read_bytes() == (run.parent / "bundle/sticker.tflite").read_bytes()
    for backend in ("onnx", "tflite"):
        coded = Recognizer.load(bundle, backend)
        for name, colour in COLOURS.items():
            assert coded.read(disc(colour)[..., :3]).base_label == name
            assert coded.certify(disc(colour)[..., :3], Noise(2)) == {name, "unknown"}
    crops = toy[toy.index("--crops") + 1]
    words = ["--threat", "noise:60", "--signs", 4, "--queries", 5, "--out", tmp_path / "audit", "--json"]
    (report,) = command("audit", crops, "--model", bundle, *words).records
    assert report["escapes"] == [] and report["threats"]["noise:60"]["signs"] == 4
    verified = Verifier(coded)(disc(COLOURS[coded.labels[0]])[..., :3], Noise(255), claim="label")
    assert verified.verdict == "counterexample" and verified.read_as in coded.labels[1:]


@pytest.mark.parametrize(
    ("mechanism", "layer", "threat"), [("gaussian", "first", L2(0.25)), ("laplace", "input", L1(0.2))]
)
def test_smoothing(toy, run, tmp_path, command, mechanism, layer, threat):
    words = ["--smooth", 0.3, "--mechanism", mechanism, "--noise-at", layer, "--keep", "finder,refiner,classifier"]
    smoothed = Recognizer.load(restyled(toy, run, tmp_path, command, *words), "tflite")
    for name, colour in COLOURS.items():
        assert smoothed.certify(disc(colour)[..., :3], threat) == {name, "unknown"}
        assert smoothed.certify(disc(colour)[..., :3], L0(900)) == {*COLOURS, "unknown"}


def test_a_network_is_kept_only_for_the_same_labels(toy, tmp_path, command):
    done = command(*toy, "--out", tmp_path / "run", "--start", "de", "--keep", "classifier")
    assert done.status == 2 and "differ from de's" in done.err
    assert "--start must give" in command(*toy, "--out", tmp_path / "run", "--keep", "finder").err
    assert not (tmp_path / "run").exists()


def test_an_adopted_network_computes_what_the_bundle_does(de, scene):
    layers, network = from_onnx(de.bundle.read("classifier.onnx")), Classifier.network(de.pack, Design())
    crops = np.stack([standardise(resample(scene[100:200, x : x + 100])) for x in range(380, 500, 4)])
    x = torch.from_numpy(crops).permute(0, 3, 1, 2).float()
    names = Classifier.outputs(de.pack)
    adopt(network, layers, x, names, names[::-1])
    found = network.eval()(x).flatten(1).flip(1).detach().numpy()
    assert np.abs(found - decode(de.bundle.network("classifier", de.backend)(crops))[:, 0, 0]).mean() < 0.05


def test_hardening_raises_vs_loss_within_the_budget(run):
    trained = Run.open(run)
    corpus, network = Corpus(trained.pack, trained.sources, torch.device("cpu")), trained.network("classifier")
    corpus.decoys, recipe = torch.tensor([[0, 99.0, 99, 40]]), HardenedClassifier(corpus, trained.design)
    clean, labels = recipe.examples(48)
    attacked = recipe.perturbed(network, clean, labels)
    logits = [network.eval()(standardised(toned(corpus, x))).flatten(1) for x in (clean, attacked)]
    assert cross_entropy(logits[1], labels) > 1.2 * cross_entropy(logits[0], labels)
    assert ((attacked - clean).abs() > 8).any(1).sum((1, 2)).max() <= 100


def test_photographs_alone_on_backgrounds_from_a_video(toy, tmp_path, command):
    labels = "".join(f'[labels.{name}]\nfeatures = {{ colour = "{name}", shape = "disc" }}\n' for name in COLOURS)
    (tmp_path / "pack.toml").write_text(f'format_version = 1\nname = "plain"\n{labels}')
    words = ["train", tmp_path / "pack.toml", "--backgrounds", write_video(tmp_path / "road.mp4", drive())]
    assert "labels.red has neither photographs nor drawings" in command(*words, "--sheet", tmp_path / "a.png").err
    assert command(*words, "--crops", toy[toy.index("--crops") + 1], "--sheet", tmp_path / "a.png").status == 0
    red, blue = (cv2.imread(str(tmp_path / "a.png"))[y + 24 : y + 40, 294:310].mean((0, 1)) for y in (0, 66))
    assert red[2] > 2 * red[0] and blue[0] > 2 * blue[2]
