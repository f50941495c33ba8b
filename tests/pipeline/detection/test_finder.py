import numpy as np
import pytest

from signproof.pipeline.detection import finder
from signproof.pipeline.encoding import ZERO
from signproof.pipeline.proof.resample import TONE


def scripted(hits, seen):
    """A finder that fires only in the cells given, by its view's width."""

    def network(view):
        seen.append(view[0].copy())
        cells = np.full((1, view.shape[1] // 8, view.shape[2] // 8, 4), (0, ZERO, ZERO, ZERO), np.uint8)
        for row, column, outputs in hits.get(view.shape[2], ()):
            cells[0, row, column] = outputs
        return cells

    return network


def test_hand_computed_squares_from_each_view():
    hits = {640: [(2, 3, (200, ZERO + 32, ZERO - 16, ZERO + 64))], 72: [(1, 8, (220, ZERO, ZERO, ZERO))]}
    seen = []
    squares = finder.propose(scripted(hits, seen), np.zeros((720, 1280, 3), np.uint8))
    assert [view.shape[:2] for view in seen] == [(360, 640), (120, 216), (40, 72)]
    # The last view's cells are 1280 / 9 by 144 pixels, and the first's 16 by 16.
    assert squares == pytest.approx(np.array([[8.5 * 1280 / 9, 1.5 * 144, 2 * 1280 / 9], [4 * 16, 2.25 * 16, 64]]))


@pytest.mark.parametrize(("likely", "doubtful", "refined"), [(0, 0, 0), (2, 30, 12), (30, 30, 30), (200, 0, 128)])
def test_every_likely_proposal_is_kept_and_a_few_doubtful_ones(likely, doubtful, refined):
    levels = [90] * doubtful + [200] * likely
    hits = {640: [(3 * (n // 20), 3 * (n % 20), (level, ZERO, ZERO, ZERO)) for n, level in enumerate(levels)]}
    squares = finder.propose(scripted(hits, []), np.zeros((720, 1280, 3), np.uint8))
    numbers = (squares[:, 1] // 48 * 20 + squares[:, 0] // 48).astype(int)
    assert [levels[n] for n in numbers] == sorted(levels, reverse=True)[:refined]


@pytest.mark.parametrize("pairs", {False, finder._TAKES_PAIRS})
def test_the_view_is_toned_and_the_frame_is_left_alone(monkeypatch, pairs):
    monkeypatch.setattr(finder, "_TAKES_PAIRS", pairs)
    half, seen = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8), []
    frame = half.repeat(2, 0).repeat(2, 1)
    finder.propose(scripted({}, seen), frame)
    assert np.array_equal(seen[0], TONE[half]) and np.array_equal(frame[::2, ::2], half)
