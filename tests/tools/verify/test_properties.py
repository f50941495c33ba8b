from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from signproof.pipeline import InputError
from signproof.tools.verify import BORDERLINE, COUNTEREXAMPLE, PROVEN, TIMED_OUT, verify_property
from signproof.tools.verify.network import Layer, run
from signproof.tools.verify.onnx_graph import OnnxNetwork

METHODS = ("branch", "milp")


def network(path, shape, *steps):
    """Each step is an operator, its further inputs (arrays, or the number of an earlier tensor), and attributes."""
    nodes, constants = [], []
    for index, (operator, inputs, attributes) in enumerate(steps):
        names = [f"t{given}" if isinstance(given, int) else f"c{index}-{k}" for k, given in enumerate(inputs)]
        for name, given in zip(names, inputs, strict=True):
            if not isinstance(given, int):
                given = np.array(given)
                constants.append(numpy_helper.from_array(given.astype("f") if given.dtype == float else given, name))
        nodes.append(helper.make_node(operator, [f"t{index}", *names], [f"t{index + 1}"], **attributes))
    given = helper.make_tensor_value_info("t0", TensorProto.FLOAT, shape)
    made = helper.make_tensor_value_info(f"t{len(steps)}", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "test", [given], [made], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), path / "net.onnx")
    return path / "net.onnx"


def unsafe(path, inputs, condition, outputs=1, low=-1, high=1):
    lines = [f"(declare-const {v}_{i} Real)" for v, count in (("X", inputs), ("Y", outputs)) for i in range(count)]
    lines += [f"(assert (<= {low} X_{i} {high}))" for i in range(inputs)]
    (path / "p.vnnlib").write_text("\n".join([*lines, f"(assert {condition})"]))
    return path / "p.vnnlib"


def perceptron(path, random, sizes):
    steps = []
    for before, after in pairwise(sizes):
        steps += [("Gemm", [random.normal(size=(before, after)), random.normal(size=after)], {}), ("Relu", [], {})]
    return network(path, ["batch", sizes[0]], *steps[:-1])


@pytest.fixture
def absolute(tmp_path):
    """|x0| + |x1|, whose intervals reach 4."""
    weights = [[1.0, -1, 0, 0], [0, 0, 1, -1]]
    return network(tmp_path, [1, 2], ("MatMul", [weights], {}), ("Relu", [], {}), ("MatMul", [np.ones((4, 1))], {}))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("(>= Y_0 2.001)", PROVEN),
        ("(>= Y_0 1.999)", COUNTEREXAMPLE),
        ("(>= Y_0 2)", COUNTEREXAMPLE),
        ("(> Y_0 2)", BORDERLINE),
        ("(not (<= (- 1e-3) Y_0 2.5))", PROVEN),
        ("(< (+ Y_0 0.01) (- X_0 X_1))", PROVEN),
        ("(and (>= Y_0 1.5) (<= (* 2 (+ X_0 X_1)) 0.1) (>= X_0 -0.2) (>= X_1 -0.2))", PROVEN),
        ("(or (and (>= X_0 0.5) (<= Y_0 0.4)) (and (<= X_0 -0.3) (<= Y_0 0.31)))", COUNTEREXAMPLE),
        ("(and (= X_0 0.25) (<= Y_0 0.2))", PROVEN),
        ("(>= X_0 0)", COUNTEREXAMPLE),
    ],
)
def test_answers_known_by_hand(absolute, tmp_path, method, condition, verdict):
    answer = verify_property(absolute, unsafe(tmp_path, 2, condition), method=method)
    assert answer.verdict == verdict
    if verdict == COUNTEREXAMPLE:
        assert abs(answer.inputs).max() <= 1 and answer.outputs == pytest.approx([abs(answer.inputs).sum()])


@pytest.mark.parametrize("sizes", [(2, 10, 10, 1), (20, 7, 6, 1)], ids=["splitting inputs", "splitting units"])
@pytest.mark.parametrize("seed", range(2))
def test_the_methods_agree_on_where_the_least_output_is(tmp_path, sizes, seed):
    random = np.random.default_rng(seed)
    path = perceptron(tmp_path, random, sizes)
    # Each counterexample lowers the bar, until none is left.
    least = 1e3
    while (answer := verify_property(path, unsafe(tmp_path, sizes[0], f"(<= Y_0 {least - 0.02})"))).inputs is not None:
        least = answer.outputs[0]
    assert answer.verdict == PROVEN == verify_property(path, tmp_path / "p.vnnlib", method="milp").verdict
    assert (
        verify_property(path, unsafe(tmp_path, sizes[0], f"(<= Y_0 {least + 0.02})"), method="milp").inputs is not None
    )
    model = OnnxNetwork(path)
    assert min(model(inputs)[0] for inputs in random.uniform(-1.5, 1.5, (500, sizes[0])).clip(-1, 1)) > least - 0.02


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("side", [3, 5])
def test_a_max_pool_is_exact(tmp_path, method, side):
    pool = ("MaxPool", [], {"kernel_shape": [side, side]})
    path = network(tmp_path, [1, 1, side, side], pool, ("Flatten", [], {}))
    for condition, verdict in [
        ("(>= Y_0 1.01)", PROVEN),
        ("(<= Y_0 -0.99)", COUNTEREXAMPLE),
        ("(<= (+ Y_0 0.1) X_4)", PROVEN),
    ]:
        assert verify_property(path, unsafe(tmp_path, side**2, condition), method=method).verdict == verdict


def test_every_operator_is_read_as_onnxruntime_runs_it(tmp_path):
    normal = np.random.default_rng(0).normal
    path = network(
        tmp_path,
        ["batch", 9, 8, 2],
        ("Transpose", [], {"perm": [0, 3, 1, 2]}),
        ("Conv", [normal(size=(4, 1, 3, 2)), normal(size=4)], {"group": 2, "pads": [1, 0, 2, 1], "dilations": [1, 2]}),
        ("BatchNormalization", [*normal(size=(3, 4)), np.full(4, 2.0)], {}),
        ("LeakyRelu", [], {"alpha": 0.2}),
        ("Add", [2], {}),
        ("Concat", [3], {"axis": 1}),
        ("MaxPool", [], {"kernel_shape": [3, 3], "strides": [2, 1], "pads": [1, 1, 1, 1]}),
        ("Pad", [[0, 0, 1, 0, 0, 0, 0, 1]], {}),
        ("Conv", [normal(size=(3, 8, 3, 3))], {"auto_pad": "SAME_UPPER", "strides": [2, 1]}),
        ("Clip", [-9.0, 30.0], {}),
        ("AveragePool", [], {"kernel_shape": [2, 2], "pads": [1, 0, 0, 0]}),
        ("Slice", [[1], [6], [3]], {}),
        ("Div", [np.full((3, 1, 1), 4.0)], {}),
        ("Reshape", [[0, -1]], {}),
        ("Gemm", [normal(size=(3, 45)), normal(size=3)], {"transB": 1, "alpha": 0.5, "beta": 2.0}),
    )
    model = OnnxNetwork(path)
    layers = [*model.layers, Layer(model.output.terms, model.output.offset.ravel())]
    for inputs in normal(size=(10, 144)):
        assert run(layers, inputs)[-1] == pytest.approx(model(inputs), abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_running_out_of_time_is_no_proof(absolute, tmp_path, method):
    assert verify_property(absolute, unsafe(tmp_path, 2, "(>= Y_0 1.9)"), 0, method).verdict == TIMED_OUT


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("(>= Y_3 0)", "line 6: 'Y_3' is neither"),
        ("(>= (* X_0 Y_0) 0)", "not linear"),
        ("(>= Y_0 nan)", "not finite"),
        ("(>= Y_0 0", "line 6 is never closed"),
        ("(>= X_0 5)", "no input lies within"),
        ("(and" + " (or (>= Y_0 0) (>= Y_0 1))" * 40 + ")", "multiplied out"),
        ("(not " * 999, "deep"),
        ("()", "expected and"),
    ],
    ids=range(8),
)
def test_a_bad_property_is_named(absolute, tmp_path, condition, message):
    with pytest.raises(InputError, match=message):
        verify_property(absolute, unsafe(tmp_path, 2, condition))


def test_an_unbounded_input_or_a_curved_network_is_refused(absolute, tmp_path):
    with pytest.raises(InputError, match="X_1 needs a lower and an upper bound"):
        verify_property(absolute, unsafe(tmp_path, 1, "(>= Y_0 0)"))
    for step, message in [(("Sigmoid", [], {}), "uses Sigmoid"), (("Mul", [0], {}), "not piecewise linear")]:
        with pytest.raises(InputError, match=message):
            OnnxNetwork(network(tmp_path, [1, 2], step))


def test_the_command(absolute, tmp_path, command):
    path = unsafe(tmp_path, 2, "(>= Y_0 1.9) ; a comment (\n")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    done = command("verify", absolute, path, "--json", "--out", tmp_path)
    assert done.status == 0 and done.records[0]["verdict"] == COUNTEREXAMPLE and done.records[0]["outputs"][0] >= 1.9
    assert (tmp_path / "counterexamples" / "0001.json").exists()
    assert command("verify", absolute, unsafe(tmp_path, 2, "(>= Y_0 2.1)")).out.startswith("proven")
    for words in ([absolute], [path, absolute], [tmp_path / "none.onnx", path], [absolute, absolute]):
        done = command("verify", *words)
        assert done.status == 2 and done.err.startswith("signproof: ")
