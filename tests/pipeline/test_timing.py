import pickle

import numpy as np
import pytest

from signproof.pipeline.timing import Times, percentiles


def counted(samples):
    times = Times()
    for sample in samples:
        times.add(sample)
    return times


@pytest.mark.parametrize("count", [1, 2, 7, 100, 5000])
def test_counted_percentiles_never_flatter_and_are_within_one_percent(count):
    samples = np.random.default_rng(count).lognormal(2, 1, count)
    times = counted(samples.tolist())
    for name, exact in percentiles(samples).items():
        assert exact <= times.percentiles()[name] <= 1.01 * exact + 0.001
    assert times.over(33.3) == (samples > 33.3).sum()


def test_hours_of_frames_take_no_more_room():
    samples = np.random.default_rng(0).uniform(1, 50, 200_000).tolist()
    assert len(pickle.dumps(counted(samples))) < 1.2 * len(pickle.dumps(counted(samples[:20_000])))
