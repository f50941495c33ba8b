import itertools

import numpy as np
import pytest
from makers import deployed, layer

from signproof.pipeline import Sticker
from signproof.pipeline.proof.resample import resample, taps
from signproof.pipeline.proof.sticker import StickerExtractor, _reach


def touchy(backend):
    """Voters who vote in full on black, and not at all if anything in their 6x6 pixels is lit."""
    weights = np.zeros((1, 6, 6, 8))
    weights[..., :3] = -63
    return StickerExtractor(deployed([layer(weights, [255], [1], 2)], backend), 6, 2, [])


def worst_loss(voters, shape, places):
    losses = []
    for stickers in places:
        pixels = np.zeros((*shape, 3), np.uint8)
        for top, left, height, width in stickers:
            pixels[max(top, 0) : top + height, max(left, 0) : left + width] = 255
        losses.append(255 * 14 * 14 - voters.votes(resample(pixels)).sum())
    return max(losses)


def bound(voters, shape, sticker):
    return voters.swayed(voters.votes(np.zeros((32, 32, 3), np.uint8)), shape, shape, sticker).max()


def test_hand_computed_reach(backend):
    # 5 pixels and a field of 6 overlap at 10 offsets, which is 5 voters at stride 2.
    assert bound(touchy(backend), (32, 32), Sticker(0.15)) == 255 * 5 * 5
    assert bound(touchy(backend), (32, 32), Sticker(0)) == 0
    assert bound(touchy(backend), (32, 32), Sticker(1)) == 255 * 14 * 14


@pytest.mark.parametrize("shape", [(32, 32), (7, 13), (21, 17), (33, 47), (61, 31)])
def test_every_place_is_within_the_bound_and_a_narrower_field_is_caught(backend, shape):
    sticker, voters = Sticker(0.15), touchy(backend)
    height, width = map(sticker.pixels, shape)
    corners = itertools.product(range(1 - height, shape[0]), range(1 - width, shape[1]))
    loss = worst_loss(voters, shape, [[(top, left, height, width)] for top, left in corners])
    assert 0.9 * bound(voters, shape, sticker) < loss <= bound(voters, shape, sticker)
    narrow = StickerExtractor(None, 4, 2, []).swayed(np.full((15, 15, 1), 255, np.float32), shape, shape, sticker)
    assert loss > narrow.max()


@pytest.mark.parametrize(("field", "stride"), [(6, 2), (4, 1), (8, 3)])
def test_the_rows_of_reach_cover_every_place_and_no_more(field, stride):
    for length in [*range(1, 100), 255, 1080, 9001]:
        seen = np.array([taps(length)[start : start + field].any(0) for start in range(0, 33 - field, stride)])
        counts = np.pad(seen.cumsum(1), ((0, 0), (1, 0)))
        for covered in {1, -(-length // 7), -(-length // 3), length}:
            places = (counts[:, covered:] > counts[:, :-covered]).T
            rows = _reach(length, covered, field, stride) > 0
            assert (places[:, None] <= rows).all(2).any(1).all() and (places[:, None] == rows).all(2).any(0).all()


def test_two_stickers(backend):
    voters = touchy(backend)
    loss = worst_loss(voters, (32, 32), [[(6, 6, 5, 5), (20, 20, 5, 5)]])
    assert bound(voters, (32, 32), Sticker(0.15)) < loss == bound(voters, (32, 32), Sticker(0.15, 2))


@pytest.mark.parametrize("sticker", [Sticker(0.15), Sticker(0.4), Sticker(0.2, 2)])
def test_random_search_on_the_shipped_bundle(de, stop, sticker):
    random = np.random.default_rng(0)
    for pixels in (stop, stop[::3, ::2] // 5, stop[..., ::-1]):
        certificate, view = de.certify(pixels, sticker), de.guard.view(pixels, None)
        least = view.totals - de.guard.sticker.swayed(view.votes, pixels.shape, view.extent, sticker).max((0, 1))
        height, width = map(sticker.pixels, pixels.shape[:2])
        for _ in range(60):
            attacked = pixels.copy()
            for top, left in random.integers(0, pixels.shape[:2], (sticker.count, 2)):
                patch = attacked[top : top + height, left : left + width]
                patch[:] = 255 * random.integers(0, 2, patch.shape if random.random() < 0.5 else 3)
            assert (de.guard.view(attacked, None).totals >= least).all()
            assert de.read(attacked).allowed <= certificate


def test_an_overhanging_box_sizes_the_sticker_by_the_whole_box(de, stop):
    assert (
        de.certify(stop, Sticker(0.25), (0, 0, 192, 192))
        == de.certify(stop, Sticker(1))
        != de.certify(stop, Sticker(0.25))
    )
