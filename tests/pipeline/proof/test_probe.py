import numpy as np
import pytest

from signproof.export.onnx_file import from_onnx
from signproof.pipeline import BackendError, Noise, Recognizer, bundle
from signproof.pipeline.backends import open_network


def saturating(layer, x):
    pairs = (x[..., None, :].astype(int) * 2 * layer.weights[:, 0, 0]).reshape(*x.shape[:3], len(layer.bias), -1, 2)
    return np.rint((pairs.sum(-1).clip(-32768, 32767).sum(-1) / 2 + layer.bias) / layer.divisors)


def sums(layer, x):
    return x.astype(int) @ layer.weights[:, 0, 0].T.astype(int) + layer.bias


KERNELS = {
    "true": lambda layer, x: np.floor(sums(layer, x) / layer.divisors + 0.5),
    "truncating": lambda layer, x: sums(layer, x) // layer.divisors,
    "rounding twice": lambda layer, x: np.floor(np.floor(4 * sums(layer, x) / layer.divisors + 0.5) / 4 + 0.5),
    "saturating": saturating,
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_only_a_back_end_with_the_assumed_arithmetic_certifies(monkeypatch, stop, kernel):
    probe = bundle.Bundle("de").read("probe.onnx")

    def opened(model, backend, threads):
        if model != probe:
            return open_network(model, backend, threads)
        return lambda x: KERNELS[kernel](from_onnx(probe)[0], x).clip(0, 255).astype(np.uint8)

    monkeypatch.setattr(bundle, "open_network", opened)
    reader = Recognizer.load("de", threats=())
    assert reader.read(stop).label == "stop"
    if kernel == "true":
        assert reader.certify(stop, Noise(4)) == {"stop", "unknown"}
        return
    with pytest.raises(BackendError, match="rounds or saturates differently"):
        reader.certify(stop, Noise(4))
    with pytest.raises(BackendError, match="cannot certify"):
        Recognizer.load("de")


@pytest.mark.parametrize("name", ["noise.onnx", "noise-bounds.onnx.gz", "sticker.onnx"])
def test_a_fault_in_one_real_network_is_noticed(monkeypatch, name):
    target = bundle.Bundle("de").read(name)

    def opened(model, backend, threads):
        network = open_network(model, backend, threads)
        return (lambda x: network(x | 1)) if model == target else network

    monkeypatch.setattr(bundle, "open_network", opened)
    with pytest.raises(BackendError, match=name.split(".")[0]):
        Recognizer.load("de")
