import itertools
import math

import numpy as np
import pytest

from signproof.pipeline import InputError
from signproof.tools import shattering as s

DUAL = {"linf": 1, "l2": 2, "l1": np.inf}


def rows(table):
    return set(map(tuple, np.asarray(table).tolist()))


@pytest.mark.parametrize("norm", s.NORMS)
@pytest.mark.parametrize("space", [1, 2, 3])
def test_halfspaces_have_dimension_d_plus_one_with_and_without_an_adversary(space, norm):
    points = np.random.default_rng(space).integers(-20, 20, (space + 3, space))
    assert s.vc_dimension(s.halfspaces(points)) == space + 1 == s.linear_head_dimension(space)
    assert s.vc_dimension(s.halfspaces(points, 1, norm)) == space + 1


def test_halfspaces_in_general_position_have_covers_count():
    table = s.halfspaces(np.random.default_rng(0).normal(size=(7, 2)))
    assert [s.shattering_coefficient(table, n) for n in range(8)] == [1, 2, 4, 8, 14, 22, 32, 44]
    assert s.vc_dimension(s.halfspaces([[0.1, 0.3], [0.2, 0.6], [0.3, 0.9]])) == 2


@pytest.mark.parametrize("norm", s.NORMS)
@pytest.mark.parametrize("seed", range(3))
def test_halfspaces_match_a_sweep_over_directions(norm, seed):
    points, found = np.random.default_rng(seed).integers(-4, 5, (5, 2)), set()
    for angle in np.linspace(0, 2 * np.pi, 3000) + 1e-4:
        normal = np.array([np.cos(angle), np.sin(angle)])
        heights = points @ normal / np.linalg.norm(normal, DUAL[norm])
        edges = np.unique(np.r_[heights - 1.5, heights + 1.5, -99, 99].round(9))
        gaps = heights - (edges[1:] + edges[:-1])[:, None] / 2
        found |= rows((gaps > 1.5).astype(int) - (gaps <= -1.5))
    assert rows(s.halfspaces(points, 1.5, norm)) == found


@pytest.mark.parametrize(("norm", "touching"), [("linf", 2), ("l2", 2.5), ("l1", 3.5)])
def test_balls_that_touch_cannot_be_separated(norm, touching):
    assert (1, -1) in rows(s.halfspaces([[0, 0], [3, 4]], touching - 1e-6, norm))
    assert (1, -1) not in rows(s.halfspaces([[0, 0], [3, 4]], touching, norm))


def test_an_adversary_can_raise_the_dimension():
    # Each hypothesis marks one lattice point, and the adversary moves a step along every axis.
    lattice = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
    marks, near = 2 * np.eye(27) - 1, abs(lattice[:, None] - lattice).max(2) <= 1
    assert s.vc_dimension(marks) == 1
    assert s.vc_dimension(s.corrupted(marks, near)) >= 3


def test_an_adversary_can_lower_the_dimension():
    every = list(itertools.product((-1, 1), repeat=4))
    assert (s.vc_dimension(every), s.vc_dimension(s.corrupted(every, np.ones((4, 4))))) == (4, 1)


def test_nearness_has_a_direction():
    assert s.corrupted([[1, -1]], [[1, 1], [0, 1]]).tolist() == [[s.UNDECIDED, -1]]


@pytest.mark.parametrize("seed", range(8))
def test_finite_classes_match_the_definition(seed):
    random = np.random.default_rng(seed)
    table = s.corrupted(
        random.choice((-1, 1), (6 + 5 * seed, 5)), np.eye(5, dtype=bool) | (random.random((5, 5)) < 0.2)
    )
    labelled = list(itertools.product(range(5), (-1, 1)))
    counts = [
        max(len({tuple(h[x] != c for x, c in chosen) for h in table}) for chosen in itertools.combinations(labelled, n))
        for n in range(6)
    ]
    assert [s.shattering_coefficient(table, n) for n in range(6)] == counts
    assert s.vc_dimension(table) == max(n for n in range(6) if counts[n] == 2**n)


def test_the_sample_size_is_the_least_that_meets_the_margin():
    assert s.trusted_margin(3, 1000) == pytest.approx(0.2021 + 0.0429, abs=1e-3)
    for dimension, margin in itertools.product((0, 1, 3, 321), (0.01, 0.1, 0.99)):
        signs = s.signs_needed(dimension, margin)
        assert s.trusted_margin(dimension, signs) <= margin < s.trusted_margin(dimension, signs - 1)
    assert min(s.trusted_margin(321, signs) for signs in (0, 1, 320, 321, 1300)) >= 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: s.signs_needed(3, 0),
        lambda: s.signs_needed(-1, 0.1),
        lambda: s.trusted_margin(3, 10, math.nan),
        lambda: s.corrupted([[1, 0]], np.eye(2)),
        lambda: s.corrupted([[1, -1]], [[1, 0], [0, 0]]),
        lambda: s.vc_dimension([[1], [1, -1]]),
        lambda: s.halfspaces(np.ones((200, 5)), 1),
        lambda: s.shattering_coefficient(2 * np.eye(100) - 1, 20),
    ],
)
def test_bad_or_too_large_input_is_refused(call):
    with pytest.raises(InputError):
        call()


def test_the_command(command, tmp_path):
    path = tmp_path / "class.toml"
    path.write_text('points = [[0, 0], [4, 0], [0, 4], [4, 4]]\nradius = 1.9\nnorm = "linf"')
    (record,) = command("shatter", path, "--json", "--signs", 10).records
    assert record["standard"]["coefficients"] == [2, 4, 8, 14] and record["adversarial"]["vacuous"]
    assert record["standard"]["signs_needed"] == s.signs_needed(3, 0.05)
    path.write_text("hypotheses = [[1, 1], [1, -1], [-1, 1], [-1, -1]]\nnear = [[1, 1], [1, 1]]")
    assert command("shatter", path).out.splitlines()[1].split() == ["VC", "dimension", "2", "1"]
    assert "vacuous" in command("shatter", "--linear", 320, "--signs", 1300).out
    path.write_text("points = [[0]]")
    assert [command("shatter", *words).status for words in ([path], [], [path, "--linear", 2])] == [2, 2, 2]
