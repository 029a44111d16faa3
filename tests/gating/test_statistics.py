import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from spatialtests.answers.metrics import Term
from spatialtests.gating.statistics import estimate


def interval(values, clusters):
    found = estimate([Term(value, 1 / len(values), str(one)) for value, one in zip(values, clusters, strict=True)])
    return found.low, found.high


@given(st.integers(0, 60), st.integers(0, 60))
def test_with_one_sample_per_image_it_is_the_exact_binomial_interval(right, wrong):
    if size := right + wrong:
        expected = binomtest(right, size).proportion_ci()
        assert interval([1] * right + [0] * wrong, range(size)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("right", [14, 20])
def test_asking_the_same_thing_again_on_each_image_adds_no_certainty(right):
    values = [1] * right + [0] * (20 - right)
    once, tenfold = interval(values, range(20)), interval(values * 10, [*range(20)] * 10)
    assert tenfold[0] <= once[0] + 1e-9
    assert tenfold[1] >= once[1] - 1e-9
    assert tenfold == pytest.approx(once, abs=0.03)


@pytest.mark.parametrize(("truth", "images"), [(0.5, 15), (0.8, 60), (0.97, 30)])
def test_intervals_cover_the_truth_when_images_differ_in_difficulty(truth, images):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        clusters = np.repeat(np.arange(images), rng.integers(1, 7, images))
        chances = rng.beta(2 * truth, 2 * (1 - truth), images)[clusters]
        low, high = interval((rng.random(len(clusters)) < chances).tolist(), clusters)
        covered += low <= truth <= high
    assert covered >= 0.93 * 400
