import numpy as np
import onnx
import pytest
from makers import layer
from onnx import TensorProto, helper

from signproof.export.tflite_file import to_tflite
from signproof.pipeline import InputError, Recognizer

DESCRIPTION = """size = [6, 4]
channels = "rgb"
scale = 1
mean = [0.5, 0, 0]
std = [0.25, 1, 1]
output = "logits"
labels = ["stop", "yield", "unknown"]
"""
PIXELS = np.full((20, 20, 3), (51, 102, 255), np.uint8)


def channel_means(folder, first=True, description=DESCRIPTION):
    node = helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3] if first else [1, 2], keepdims=0)
    given = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 4, 6] if first else [1, 4, 6, 3])
    graph = helper.make_graph([node], "v", [given], [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 3])])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), folder / "v.onnx")
    (folder / "v.toml").write_text(description)
    return folder / "v.onnx"


@pytest.mark.parametrize("first", [True, False])
def test_onnx_gets_the_stated_order_and_scaling(tmp_path, first):
    scores = Recognizer.load("de", classifier=channel_means(tmp_path, first)).classifier(PIXELS)
    expected = np.exp([2, 0.4, 0.2])
    assert scores[[14, 13, -1]] == pytest.approx(expected / expected.sum(), rel=1e-5)
    assert np.count_nonzero(scores) == 3


def test_quantised_tflite_with_two_outputs_for_one_label(tmp_path):
    (tmp_path / "v.tflite").write_bytes(to_tflite([layer(np.eye(3)[:, None, None], [0] * 3, [1] * 3)], 1))
    text = 'size = [1, 1]\nchannels = "BGR"\nscale = 255\noutput = "probabilities"\nlabels = ["stop", "yield", "stop"]'
    (tmp_path / "v.toml").write_text(text)
    assert Recognizer.load("de", classifier=tmp_path / "v.tflite").classifier(PIXELS)[[14, 13]].tolist() == [306, 102]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('channels = "rgb"\n', "", "channels is missing"),
        ("[6, 4]", "[4, 6]", "does not run as v.toml describes"),
        ('"yield"', '"give-way"', r"labels\[1\] is 'give-way'"),
        (', "unknown"', "", "lists 2 labels, but .* has 3"),
        ('"logits"', '"probabilities"', "negative scores"),
        ("mean", "means", "unknown key 'means'"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        Recognizer.load("de", classifier=channel_means(tmp_path, description=DESCRIPTION.replace(old, new)))
