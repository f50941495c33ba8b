import numpy as np
import pytest
import torch
from makers import deployed, layer, random_layers

from signproof.export.network import Conv, Network
from signproof.export.onnx_file import from_onnx, to_onnx
from signproof.export.quantise import quantise
from signproof.export.render import standardised
from signproof.export.widths import pruned, widened
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.encoding import decode, standardise
from signproof.pipeline.proof.integer import MAX_DIVISOR, run

PLANS = [
    [(16, 4, 4, 0), (24, 3, 2, 1), (5, 1, 1, 0)],
    [(7, 3, 1, 0), (33, 3, 1, 1), (9, 3, 2, 0)],
    [(40, 8, 3, 0), (3, 9, 1, 0)],
]


def test_hand_computed_layer():
    x = np.array([[[[0], [1], [2], [4], [255]]]], np.uint8)
    assert layer([[[[5]]]], [-6], [3])(x).ravel().tolist() == [0, 0, 1, 5, 255]


@pytest.mark.parametrize("plan", PLANS)
def test_files_equal_the_integer_arithmetic(backend, plan):
    random = np.random.default_rng(0)
    layers = random_layers(random, 3, plan)
    for shape in ((3, 32, 32, 3), (1, 37, 48, 3)):
        x = random.integers(0, 256, shape, np.uint8)
        assert len(np.unique(run(layers, x))) > 3
        assert np.array_equal(deployed(layers, backend)(x), run(layers, x))
        assert np.array_equal(run(from_onnx(to_onnx(layers)), x), run(layers, x))


def test_pruning_and_widening_change_no_output():
    random = np.random.default_rng(0)
    layers = random_layers(random, 3, [(64, 3, 1, 0), (40, 3, 2, 1), (5, 1, 1, 0)])
    # Ten of the first layer's units are read only by units of the second that are themselves unread.
    layers[2].weights[..., 9:] = 0
    layers[1].weights[..., 5:35], layers[1].weights[:16, ..., 35:45] = 0, 0
    x, narrow = random.integers(0, 256, (3, 12, 12, 3), np.uint8), pruned(layers)
    wide = widened(narrow, [48, 8, 99])
    assert [[len(found.bias) for found in each] for each in (narrow, wide)] == [[32, 16, 5], [48, 16, 5]]
    assert len(np.unique(run(layers, x))) > 3
    assert np.array_equal(run(narrow, x), run(layers, x)) and np.array_equal(run(wide, x), run(layers, x))


def test_float32_rounds_every_near_tie_as_integers_do():
    divisors, levels = np.arange(1, MAX_DIVISOR + 1, 2)[:, None], np.arange(256)
    for above in (0, 1):
        sums = levels * divisors + divisors // 2 + above
        assert (np.rint(sums.astype(np.float32) * (1 / divisors).astype(np.float32)) == levels + above).all()


@pytest.mark.parametrize("name", ["noise.onnx", "sticker.onnx"])
def test_shipped_extractors_keep_the_limits_that_the_proof_assumes(name):
    for found in from_onnx(Bundle("de").read(name)):
        assert np.abs(found.weights).max() <= 63
        assert (found.divisors % 2 == 1).all() and found.divisors.max() <= MAX_DIVISOR


@pytest.mark.parametrize("bounded", [False, True])
@torch.no_grad()
def test_quantising_follows_torch_and_training_bounds_hold(bounded):
    torch.manual_seed(0)
    network, x = (Network(3, [Conv(16, 3), Conv(16, 3, 2, 1), Conv(4, 3)]), torch.randint(256, (200, 3, 8, 8)).float())
    for _ in range(30):
        network(x)
    exact, least, most = network.eval().bounds(x, x - 2, x + 2)
    found = decode(run(quantise(network, x, bounded=bounded), x.permute(0, 2, 3, 1).byte().numpy()))
    assert np.abs(found - exact.permute(0, 2, 3, 1).numpy()).mean() < 0.03 < exact.std() / 5
    moved = network(x + 2 * torch.randn_like(x).sign())
    assert torch.allclose(exact, network(x)) and (least <= moved).all() and (moved <= most).all()


def test_training_standardises_as_the_pipeline_does(stop):
    trained = standardised(torch.tensor(stop).permute(2, 0, 1)[None].float())[0].permute(1, 2, 0).numpy()
    assert np.abs(trained - standardise(stop.copy())).max() <= 0.51
