import numpy as np
import pytest

from signproof.pipeline import Noise
from signproof.pipeline.codes import hadamard, parsed, spelt
from signproof.pipeline.proof.guard import View
from signproof.pipeline.proof.noise import NoiseExtractor
from signproof.pipeline.reading.classifier import bundled

WORDS = hadamard(20)
CROP = np.zeros((32, 32, 3), np.uint8)


def levels(bits):
    return np.where(bits > 0, 255, 0).astype(np.uint8)


def test_words_differ_in_half_their_bits():
    assert (32 * np.eye(20) == WORDS @ WORDS.T).all()
    assert (parsed(spelt(WORDS)) == WORDS).all()


@pytest.mark.parametrize("bits", ["tanh", "sigmoid"])
def test_seven_flipped_bits_of_32_are_corrected(bits):
    random = np.random.default_rng(0)
    for index, word in enumerate(WORDS):
        given = levels(word * random.permutation([-1] * 7 + [1] * 25))
        scores = bundled(lambda _, given=given: given, 1, spelt(WORDS), bits)(View(CROP, (32, 32), CROP))
        assert scores.argmax() == index


@pytest.mark.parametrize(("loose", "alone"), [(7, True), (8, False)])
def test_the_distance_certifies_a_value_though_bits_may_flip(loose, alone):
    lower, upper = levels(WORDS[0]), levels(WORDS[0])
    free = np.flatnonzero(WORDS[0] != WORDS[1])[:loose]
    lower[free], upper[free] = 0, 255
    extractor = NoiseExtractor(None, lambda _: np.r_[lower, upper], [8 * 255] * 20, spelt(WORDS))
    least, most = extractor.bounds(CROP, Noise(1))
    assert ((least <= extractor.limits).sum() == 1) == alone
    assert (least[0], most[0], least[1], most[1]) == (0, 255 * loose, 255 * (16 - loose), 255 * 16)
