import cv2
import onnx
import pytest
from onnx import TensorProto, helper

from signproof.tools.metrics import average_precision, calibration_error, match


def test_demo(command, backend, tmp_path):
    done = command("demo", "--backend", backend, "--out", tmp_path / "demo.png")
    assert done.status == 0
    for line in ("V alone      speed-limit", "guarded      stop", "one of stop, unknown"):
        assert line in done.out
    assert cv2.imread(str(tmp_path / "demo.png")).std() > 30


def test_evaluate_crops(command, stop, tmp_path):
    for name, picture in (
        ("stop/a", stop),
        ("stop/b", stop),
        ("stop/c", 0 * stop),
        ("yield/a", stop),
        ("unknown/a", 0 * stop),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / f"{name}.png"), picture)
    (figures,) = command("evaluate", tmp_path, "--json").records
    assert (figures["signs"], figures["accuracy"], figures["read_as_unknown"], figures["backends_agree"]) == (
        4,
        50,
        25,
        100,
    )
    assert (figures["certified"]["noise:4"]["exact"], figures["strangers_read_as_unknown"]) == (50, 100)
    assert figures["unreachable"] == ["yield"]
    assert "Accuracy, guarded" in command("evaluate", tmp_path).out


def test_evaluate_scenes(command, photo):
    (photo.parent / "gt.txt").write_text("road.png;476;126;523;173;14\nroad.png;10;10;40;40;1\n")
    (figures,) = command("evaluate", photo.parent, "--json").records
    assert (figures["ap50"], figures["precision"], figures["recall"]) == (50, 100, 50)


def test_bench_beside_a_peer(command, photo, tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, 8, 16]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "peer", [x], [y])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), tmp_path / "peer.onnx"
    )
    done = command("bench", photo, "--seconds", 0.01, "--peer", tmp_path / "peer.onnx", "--json", "--budget-ms", 0.001)
    (summary,) = done.records
    assert (done.status, summary["type"], summary["signs"], summary["overruns"]) == (1, "summary", 1, summary["frames"])
    (peer,) = summary["peers"]
    assert peer["ratio"] == round(peer["latency_ms"]["mean"] / summary["mean_ms"], 2)


def test_hand_computed_metrics():
    assert match([(0, 0, 10, 10), (0, 0, 10, 9), (20, 0, 30, 4)], [(20, 0, 30, 10), (0, 0, 10, 10)]) == [1, None, None]
    assert average_precision([0.9, 0.8, 0.7, 0.6], [True, False, True, True], 4) == pytest.approx((1 + 0.75 + 0.75) / 4)
    assert average_precision([0.5, 0.5], [True, False], 1) == 0.5
    assert calibration_error([0.9, 0.9, 0.5, 1.0], [True, False, True, True]) == pytest.approx((0.8 + 0.5) / 4)
