import math
from statistics import NormalDist

import numpy as np
import pytest

from signproof.pipeline import L0, L1, L2, InputError, Noise, Pack
from signproof.pipeline.proof.radii import cohen, pixeldp, upper_chance
from signproof.pipeline.proof.smoothing import NoiseLayer, SmoothedGuard

LABELS = "".join(f'[labels.{n}]\nfeatures = {{ colour = "{n}", shape = "disc" }}\n' for n in ("dark", "light"))
PACK = Pack(f'format_version = 1\nname = "t"\n{LABELS}')


def brightness_guard(layer, scale=0.5):
    """A linear classifier: light where the crop's mean passes 127.5, so its true radius is known."""
    noise = NoiseLayer("gaussian", scale, layer)

    def network(draws):
        total = (draws[..., : 1 if layer == "first" else None] - 128.0).sum((1, 2, 3)) + 0.01
        return np.stack([total < 0, total > 0], 1).astype(np.uint8)[:, None, None]

    return SmoothedGuard(PACK, network, noise)


def grey(mean):
    return (int(mean) + (np.arange(3072) % 64 < mean % 1 * 64)).astype(np.uint8).reshape(32, 32, 3)


@pytest.mark.parametrize("layer", ["input", "first"])
@pytest.mark.parametrize("mean", [130, 131.5])
def test_the_radius_is_just_under_a_linear_classifiers_true_one(layer, mean):
    guard, true = brightness_guard(layer), (mean - 127.5) / 255 * math.sqrt(3072)
    view = guard.view(grey(mean), None)
    assert 0.65 * true < guard.proven_size(view, "light") < true
    assert guard.certify(view, L2(0.6 * true)) == {"light", "unknown"}
    beyond = guard.certify(view, L2(1.03 * true))
    assert (beyond, beyond.failure_probability) == ({"light", "dark", "unknown"}, 0.001)
    assert guard.proven_size(view, "dark") == 0
    assert not guard.refutes(view, L2(0.6 * true), ["light"]) and not guard.refutes(view, L2(9), ["light", "dark"])
    assert guard.refutes(view, L2(1.6 * true), ["light"]) and guard.refutes(view, L2(0.6 * true), ["dark"])


def test_a_tie_abstains_and_noise_is_fresh():
    guard = brightness_guard("first")
    view = guard.view(grey(127.5), None)
    # A second refusal is needed only once in 2,000 runs.
    assert not all(PACK.allowed(guard.kept(view)).any() for _ in range(3))
    assert len({guard.votes(view, 200)[0] for _ in range(10)}) > 1
    assert PACK.allowed(guard.kept(guard.view(grey(140), None))).tolist() == [False, True]
    with pytest.raises(InputError, match="cannot prove noise:4"):
        guard.certify(view, Noise(4))


def test_clopper_pearson():
    assert upper_chance(0, 100, 0.001) == pytest.approx(1 - 0.001**0.01)
    assert upper_chance(5, 20, 0.025) == pytest.approx(0.49104, abs=1e-5)
    assert upper_chance(20, 20, 0.025) == 1


def test_pixeldp_meets_its_inequality_and_never_beats_the_tight_bound():
    assert pixeldp(0.8, 0.2, "laplace") == pytest.approx(math.log(2))
    assert cohen(NormalDist().cdf(2), NormalDist().cdf(-1)) == pytest.approx(1.5)
    deltas = np.geomspace(1e-6, 0.5, 60)
    for rival, top in np.sort(np.random.default_rng(0).dirichlet([0.4] * 3, 200)[:, :2]).clip(1e-9):
        size = pixeldp(top, rival, "gaussian")
        eps = 0.999 * size * np.sqrt(2 * np.log(1.25 / deltas))
        assert not size or ((eps <= 1) & (top > np.exp(2 * eps) * rival + (1 + np.exp(eps)) * deltas)).any()
        assert size <= cohen(top, rival)
    assert pixeldp(0.9, 0.05, "gaussian") > 0.3 and pixeldp(0.4, 0.4, "gaussian") == 0


@pytest.mark.parametrize("layer", ["input", "first"])
@pytest.mark.parametrize(("mechanism", "order"), [("gaussian", 2), ("laplace", 1)])
def test_no_change_moves_the_layer_further_than_its_sensitivity(layer, mechanism, order):
    noise, random, nearest = NoiseLayer(mechanism, 1, layer), np.random.default_rng(0), 0
    for count in [1] * 40 + [2, 5, 16, 1024] * 10:
        change = np.zeros((1024, 3))
        change[random.choice(1024, count, replace=False)] = random.choice([0, 1] if count < 9 else [1], (count, 3))
        moved = np.linalg.norm((noise.project(255 * change) - noise.project(0 * change)).ravel(), order)
        for threat in (L0(count), L1(change.sum()), L2(np.linalg.norm(change))):
            assert moved <= noise.shift(threat) + 1e-12
            nearest = max(nearest, moved / (noise.shift(threat) + 1e-12))
    assert nearest > 0.95


@pytest.mark.parametrize(("mechanism", "deviation"), [("gaussian", 1), ("laplace", math.sqrt(2))])
def test_the_noise_has_its_stated_scale(mechanism, deviation):
    noise = NoiseLayer(mechanism, 0.2, "first")
    draws = noise.draws(noise.project(grey(128)), 50, np.random.default_rng(0))
    assert draws.std() / noise.gain == pytest.approx(0.2 * deviation, rel=0.02)
