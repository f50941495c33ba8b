"""Both methods against brute force, on integer networks small enough to run on every input."""

import itertools

import cv2
import numpy as np
import pytest
from makers import deployed, random_layers

from signproof.export.onnx_file import from_onnx
from signproof.pipeline.bundle import Bundle
from signproof.pipeline.proof import integer
from signproof.pipeline.proof.resample import resample
from signproof.pipeline.proof.sticker import VOTE
from signproof.tools.verify import COUNTEREXAMPLE, PROVEN, Answer
from signproof.tools.verify.bounds import Bounds, Regions
from signproof.tools.verify.integers import convolutions, flat, resampling, unflat, within_limits
from signproof.tools.verify.network import run
from signproof.tools.verify.problem import Deadline
from signproof.tools.verify.solve import solver

METHODS = ("branch", "milp")


def every_picture(low, high):
    ranges = (range(a, b + 1) for a, b in zip(low.ravel().tolist(), high.ravel().tolist(), strict=True))
    return np.array(list(itertools.product(*ranges)), np.uint8).reshape(-1, *low.shape)


def tiny(seed, shape):
    """A network steep enough to clip at both ends, and a box of a few thousand pictures."""
    random = np.random.default_rng(seed)
    layers = random_layers(random, shape[2], [(5, shape[0], 1, 0), (4, 1, 1, 0), (3, 1, 1, 0)])
    layers = [
        integer.Layer(x.weights, x.bias + 128 * ((x.divisors // 3 | 1) - x.divisors), x.divisors // 3 | 1)
        for x in layers
    ]
    low = random.integers(110, 140, shape)
    free, width = (4, 7) if low.size <= 16 else (12, 1)
    return layers, low, low + width * (random.permutation(low.size) < free).reshape(shape)


def settle(method, stages, evidence, limits, cases, box, words=None):
    def replay(inputs):
        picture = unflat(inputs, box[0].shape)
        assert (box[0] <= picture).all() and (picture <= box[1]).all()
        unsafe = (~cases | (evidence(picture) <= limits)).all(1).any()
        return Answer(COUNTEREXAMPLE, picture) if unsafe else None

    return solver(method)(within_limits(stages, limits, cases, box, replay, words), Deadline(60)).verdict


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2, 2, 1), (3, 3, 2)], ids=["splitting inputs", "splitting units"])
@pytest.mark.parametrize("seed", range(6))
def test_the_least_output_is_found_to_the_level(method, shape, seed):
    layers, *box = tiny(seed, shape)
    network, stages = deployed(layers, "onnx"), convolutions(layers, *shape[:2])
    outputs = network(every_picture(*box)).reshape(-1, 3).astype(int)
    # Either the first output gets low, or the other two do together.
    cases, base = np.array([[1, 0, 0], [0, 1, 1]], bool), outputs.min(0) - [seed % 3, 0, 0]
    edge = min((outputs - base)[:, case].max(1).min() for case in cases)
    for shift, verdict in ((edge - 1, PROVEN), (edge, COUNTEREXAMPLE)):
        assert settle(method, stages, lambda p: network(p[None]).ravel(), base + shift, cases, box) == verdict


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", [0, 2])
def test_coded_evidence_is_found_to_the_level(method, seed):
    layers, *box = tiny(seed, (2, 2, 1))
    words, stages = np.array([[1, -1, 1]]), convolutions(layers, 2, 2)

    def distance(pictures):
        votes = VOTE[integer.run(layers, pictures.reshape(-1, 2, 2, 1))].reshape(-1, 3).astype(int)
        return abs(votes - 255 * (words > 0)).sum(1)

    least = distance(every_picture(*box)).min(keepdims=True)
    for limit, verdict in ((least - 1, PROVEN), (least, COUNTEREXAMPLE)):
        assert settle(method, stages, distance, limit, np.ones((1, 1), bool), box, words) == verdict


@pytest.mark.parametrize("method", METHODS)
def test_answers_run_from_the_source_pixels_through_the_tone_curve(method):
    random = np.random.default_rng(1)
    # Strided, so that the program stays small: it sees four crop pixels, each a mix of both source pixels.
    layers = random_layers(random, 3, [(3, 1, 13, 0), (1, 2, 2, 0)])
    low = random.integers(5, 60, (1, 2, 3))
    box, stages = (low, low + 2), [resampling(1, 2), *convolutions(layers, 32, 32)]

    def evidence(picture):
        return integer.run(layers, resample(picture)[None]).ravel()

    least = np.array([min(int(evidence(picture)[0]) for picture in every_picture(*box))])
    for limit, verdict in ((least - 1, PROVEN), (least, COUNTEREXAMPLE)):
        assert settle(method, stages, evidence, limit, np.ones((1, 1), bool), box) == verdict


@pytest.mark.parametrize("size", [(5, 9), (32, 32), (75, 41)])
def test_the_layers_are_the_deployed_arithmetic(size, backend):
    random = np.random.default_rng(0)
    layers = random_layers(random, 3, [(6, 4, 2, 0), (5, 3, 1, 1), (4, 3, 2, 0)])
    picture = random.integers(0, 256, (*size, 3), np.uint8)
    values = flat(picture)
    for weights, bias, stairs in [resampling(*size), *convolutions(layers, 32, 32)]:
        values = stairs(weights @ values + bias)
    assert np.array_equal(values, flat(deployed(layers, backend)(resample(picture)[None])[0]))


@pytest.mark.parametrize("seed", range(8))
def test_bounds_hold_every_sum_also_after_a_split(seed):
    layers, *box = tiny(seed, (3, 3, 2))
    problem = within_limits(convolutions(layers, 3, 3), np.full(3, 128), np.eye(3, dtype=bool), box, None)
    values = run(problem.layers, np.array([flat(picture) for picture in every_picture(*box)]))
    sums = [layer.sums(values) for layer in problem.layers]
    regions, cut = Regions.boxes(problem.layers, problem.low[None], problem.high[None]), np.median(sums[0][:, 0]) // 1
    regions.low[1][0, 0], regions.sides[1][0, 0], inside = cut, 1, sums[0][:, 0] >= cut
    for lines, steps in ((False, 0), (True, 0), (True, 30)):
        bounds = Bounds(problem.layers, True, regions, Deadline(120)).narrow(lines, steps)
        bounds.margins(np.arange(3)[None], steps)
        for seen, low, high in zip(sums, regions.low[1:], regions.high[1:], strict=True):
            assert (low <= seen[inside]).all() and (seen[inside] <= high).all()


@pytest.mark.parametrize("seed", range(2))
def test_the_shipped_extractor_is_solved_to_the_level(stop, seed):
    random, bundle = np.random.default_rng(seed), Bundle("de")
    low = cv2.resize(stop, [int(random.integers(18, 50))] * 2, interpolation=cv2.INTER_AREA) // 6
    high = low.copy()
    high.flat[random.choice(low.size, 5, replace=False)] += 2
    network = bundle.network("noise", "onnx")
    stages = [resampling(*low.shape[:2]), *convolutions(from_onnx(bundle.read("noise.onnx")), 32, 32)]

    def evidence(picture):
        return network(resample(picture)[None]).ravel()

    outputs = np.array([evidence(picture) for picture in every_picture(low, high)]).astype(int)
    case = np.eye(outputs.shape[1], dtype=bool)[[np.ptp(outputs, axis=0).argmax()]]
    for shift, verdict in ((-1, PROVEN), (0, COUNTEREXAMPLE)):
        assert settle("auto", stages, evidence, outputs.min(0) + shift, case, (low, high)) == verdict
