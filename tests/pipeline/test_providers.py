"""No accelerator is at hand, so a provider's name is pointed at the CPU's kernels, and faults are put into them."""

import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from signproof.export import tensorrt_file
from signproof.export.onnx_file import from_onnx
from signproof.pipeline import InputError, Recognizer, backends, providers
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.proof.integer import run


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    monkeypatch.setitem(providers.PROVIDERS, "cuda", "CPUExecutionProvider")
    monkeypatch.setattr(providers, "SYMMETRIC_FOLDER", tmp_path / "symmetric")
    assert tensorrt_file.main(["de"]) == 0


def load(scene, provider="cuda"):
    """Wherever the networks end up, the answers are the CPU's."""
    de = Recognizer.load("de", provider=provider)
    (sign,), (expected,) = de(scene), Recognizer.load("de")(scene)
    assert (sign.label, sign.certificates) == ("stop", expected.certificates)
    placement = de.bundle.placement
    return {name for name, place in placement.places.items() if place == provider}, " ".join(placement.notices)


@pytest.mark.parametrize("name", providers.UNPROVEN)
def test_the_symmetric_form_has_no_zero_point_and_the_same_answers(name, scene):
    layers = from_onnx(Bundle("de").read(f"{name}.onnx"))
    data = tensorrt_file.to_symmetric(layers)
    model = onnx.load_from_string(data)
    onnx.checker.check_model(model, full_check=True)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    zeros = [constants[node.input[2]] for node in model.graph.node if node.op_type.endswith("Linear")]
    assert len(zeros) == 4 * len(layers) + 2 and all(zero.dtype == np.int8 and not zero.any() for zero in zeros)
    assert not any(constant.dtype == np.int32 for constant in constants.values())
    given = np.ascontiguousarray(scene[None, 134:166, 484:516])
    assert np.abs(backends.open_network(data, "onnx", 1)(given).astype(int) - run(layers, given)).max() <= 1


def test_a_provider_that_passes_the_replay_gets_every_network(gpu, scene):
    placed, notices = load(scene)
    assert placed >= {"finder", "refiner", "classifier", "noise", "noise-bounds", "sticker"} and not notices


def test_other_rounding_sends_only_the_extractors_to_the_cpu(gpu, scene, monkeypatch):
    def rounding(*given):
        network = backends.OnnxNetwork(*given)
        return lambda x: network(x) | 1

    monkeypatch.setattr(providers, "OnnxNetwork", rounding)
    placed, notices = load(scene)
    assert placed == set(providers.UNPROVEN) and "extractors run on the CPU" in notices


def test_missing_and_wrong_symmetric_files_are_not_used(gpu, scene):
    finder, refiner, classifier = tensorrt_file.write_symmetric("de")
    finder.unlink()
    layers = from_onnx(Bundle("de").read("refiner.onnx"))
    shutil.copy(refiner, classifier)
    layers[-1] = replace(layers[-1], bias=layers[-1].bias + 9 * layers[-1].divisors)
    refiner.write_bytes(tensorrt_file.to_symmetric(layers))
    placed, notices = load(scene)
    assert not placed & set(providers.UNPROVEN) and "tensorrt_file" in notices and "off by 9 levels" in notices


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("listed", [False, True])
def test_a_provider_that_fails_to_load_is_reported(scene, monkeypatch, caplog, capfd, listed, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    names = ["TensorrtExecutionProvider"] * listed + ["CPUExecutionProvider"]
    monkeypatch.setattr(backends.import_onnxruntime(), "get_available_providers", lambda: names)
    placed, notices = load(scene, "tensorrt")
    assert not placed and ("could not load" if listed else "has no Tensorrt") in notices
    assert "failed to load" in caplog.text and not capfd.readouterr().out


def test_wrong_providers_are_refused():
    with pytest.raises(InputError, match="one of cpu, cuda"):
        Recognizer.load("de", provider="gpu")
    with pytest.raises(InputError, match="needs the onnx back end"):
        Recognizer.load("de", "tflite", provider="cuda")
