import numpy as np
import pytest

from signproof.pipeline.proof.resample import TONE, resample, taps


def test_weights_are_whole_not_negative_and_sum_to_256():
    for length in [*range(1, 300), 1080, 4000, 9001]:
        weights = taps(length)
        assert weights.min() >= 0
        assert (weights % 1 == 0).all()
        assert (weights.sum(1) == 256).all()


def test_hand_computed_weights():
    assert np.array_equal(taps(32), 256 * np.eye(32))
    assert taps(64)[1, :5].tolist() == [0, 0, 128, 128, 0]
    assert taps(16)[:3, :2].tolist() == [[256, 0], [192, 64], [64, 192]]


def test_tone_is_monotone():
    assert (np.diff(TONE.astype(int)) >= 0).all()
    assert (TONE[0], TONE[255]) == (0, 255)


@pytest.mark.parametrize("shape", [(1, 1), (17, 23), (32, 32), (45, 200), (150, 160), (700, 513)])
def test_float_arithmetic_equals_integer_arithmetic(shape):
    pixels = np.random.default_rng(0).choice(np.array([0, 1, 127, 254, 255, 255], np.uint8), (*shape, 3))
    rows, columns = (taps(length).astype(np.int64) for length in shape)
    sums = np.einsum("xw,ywc->yxc", columns, np.einsum("yh,hwc->ywc", rows, pixels.astype(np.int64)))
    assert np.array_equal(resample(pixels), TONE[(sums + 32768) // 65536])
