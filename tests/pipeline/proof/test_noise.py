"""Each search must find no escape from the true bounds, and must find one from bounds broken on purpose."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from makers import deployed, layer, random_layers

from signproof.pipeline import Noise
from signproof.pipeline.proof.integer import twin
from signproof.pipeline.proof.noise import NoiseExtractor
from signproof.pipeline.proof.resample import resample


def extractor(layers, backend, twin_layers=None):
    return NoiseExtractor(deployed(layers, backend), deployed(twin_layers or twin(layers), backend), [])


def escapes(noise, pixels, size, pictures, claimed=None):
    least, most = noise.bounds(pixels, Noise(size if claimed is None else claimed))
    found = np.array([noise.evidence(resample(picture)) for picture in pictures])
    return int(((found < least) | (found > most)).any(1).sum())


def moved(pixels, change):
    return np.clip(pixels + change.astype(int), 0, 255).astype(np.uint8)


def test_hand_computed_bounds(backend):
    layers = [layer([[[[2, -3]]], [[[-1, 1]]]], [100, 0], [3, 1]), layer([[[[5, -2]]]], [7], [5])]
    # First layer: (100 + 2*10 - 3*24) / 3 = 16 to (100 + 2*14 - 3*20) / 3 = 22.7, and 20 - 14 to 24 - 10.
    # Second: (7 + 5*16 - 2*14) / 5 = 11.8 to (7 + 5*23 - 2*6) / 5 = 22.
    assert deployed(twin(layers), backend)(np.array([[[[10, 20, 14, 24]]]], np.uint8)).ravel().tolist() == [12, 22]


def test_every_input_of_a_tiny_box(backend):
    random = np.random.default_rng(1)
    layers = random_layers(random, 3, [(8, 1, 1, 0), (8, 1, 1, 0), (4, 1, 1, 0)])
    network, bounds = deployed(layers, backend), deployed(twin(layers), backend)
    for corner in random.integers(0, 250, (30, 3)):
        inside = (corner + np.array(list(itertools.product(range(6), repeat=3)))).astype(np.uint8)
        least, most = bounds(np.r_[corner, corner + 5].astype(np.uint8)[None, None, None]).reshape(2, -1)
        found = network(inside[None, None])[0, 0]
        assert (least <= found).all() and (found <= most).all()


@pytest.mark.parametrize("side", [32, 64, 96])
def test_extreme_corners_reach_the_bounds_of_one_layer_and_break_weakened_ones(backend, side):
    random = np.random.default_rng(side)
    weights = random.integers(-63, 64, (1, 32, 32, 3)) * (random.random((1, 32, 32, 3)) < 0.03)
    pixels = random.choice(np.array([0, 2, 60, 130, 253, 255], np.uint8), (side, side, 3))
    layers = [layer(weights, [128 * 255 - (weights * resample(pixels)).sum()], [255])]
    signs = np.sign(weights[0]).repeat(side // 32, 0).repeat(side // 32, 1)
    corners = [moved(pixels, -4 * signs), moved(pixels, 4 * signs)]
    noise = extractor(layers, backend)
    assert np.ravel(noise.bounds(pixels, Noise(4))).tolist() == [noise.evidence(resample(c))[0] for c in corners]
    assert escapes(noise, pixels, 4, corners, claimed=3) == 2
    uncrossed = [replace(t, weights=t.weights.copy()) for t in twin(layers)]
    uncrossed[0].weights[0] = np.concatenate([weights[0], 0 * weights[0]], 2)
    assert escapes(extractor(layers, backend, uncrossed), pixels, 4, corners) == 1


@pytest.mark.parametrize("size", [0, 1, 4, 8, 255])
def test_random_search_on_the_shipped_bundle(de, stop, size):
    random = np.random.default_rng(size)
    for pixels in (stop, stop[::3, ::2] // 6, np.full((5, 90, 3), 254, np.uint8), stop.repeat(3, 0).repeat(3, 1)):
        changes = [size * random.choice([-1, 1], shape) for shape in [pixels.shape, (3,), (len(pixels), 1, 1)] * 10]
        pictures = [moved(pixels, change) for change in changes]
        assert escapes(de.guard.noise, pixels, size, pictures) == 0
        certificate = de.certify(pixels, Noise(size))
        assert all(de.read(picture).allowed | {"unknown"} <= certificate for picture in pictures)
    if size:
        dim = stop // 12
        assert escapes(de.guard.noise, dim, size, [moved(dim, np.array([size, 0, -size]))], claimed=0) == 1


def test_proven_noise_is_the_largest(de, stop):
    size = de.proven_noise(stop)
    assert de.certify(stop, Noise(size)) == {"stop", "unknown"} < de.certify(stop, Noise(size + 1))
