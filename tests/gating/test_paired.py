import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, permutation_test

from spatialtests.gating.paired import Drop
from spatialtests.scoring.metrics import Term

LOSSES = st.lists(st.sampled_from([-1, -2 / 3, -0.5, 0, 1 / 3, 0.5, 1]) | st.floats(-1, 1), min_size=1, max_size=40)


def drop(losses, clusters=None):
    pairs = zip(losses, range(len(losses)) if clusters is None else clusters, strict=True)
    return Drop([Term(loss, 1 / len(losses), str(cluster)) for loss, cluster in pairs])


def counted(broke, fixed, size):
    return drop([1] * broke + [-1] * fixed + [0] * (size - broke - fixed))


@given(st.integers(0, 150), st.integers(0, 150), st.integers(1, 100))
def test_with_one_sample_per_image_it_is_scipys_exact_test(broke, fixed, same):
    expected = binomtest(broke, broke + fixed, alternative="greater").pvalue if broke + fixed else 1
    assert counted(broke, fixed, broke + fixed + same).p_value == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(12))
def test_on_graded_scores_it_is_scipys_exact_permutation_test(seed):
    rng = np.random.default_rng(seed)
    losses = rng.uniform(-0.6, 1, 10) if seed % 2 else rng.integers(-4, 7, 10) / 6
    expected = permutation_test([losses], np.sum, permutation_type="samples", alternative="greater", n_resamples=np.inf)
    assert drop(losses).p_value == pytest.approx(expected.pvalue, abs=1.1 / 1024 if seed % 2 else 1e-12)


def test_asking_the_same_thing_again_on_each_image_adds_no_evidence():
    losses = [1] * 6 + [-1] + [0] * 13
    once, tenfold = drop(losses), drop(losses * 10, [*range(20)] * 10)
    assert tenfold.p_value == pytest.approx(once.p_value)
    assert tenfold.estimate.model_dump() == pytest.approx(once.estimate.model_dump())


@pytest.mark.parametrize("size", [10, 30, 1000])
def test_where_nothing_changed_it_is_as_unsure_as_the_exact_binomial_bound(size):
    exact = binomtest(0, size).proportion_ci().high
    assert exact <= counted(0, 0, size).estimate.high <= 1.04 * exact


@given(LOSSES, st.randoms(use_true_random=False))
def test_the_interval_holds_the_drop_mirrors_with_the_models_and_ignores_order(losses, random):
    one, mirrored = drop(losses), drop([-loss for loss in losses])
    assert -1 <= one.estimate.low <= one.value <= one.estimate.high <= 1
    assert (one.estimate.low, one.estimate.high) == pytest.approx((-mirrored.estimate.high, -mirrored.estimate.low))
    assert 0 < one.detectable(0.05, alarm_level=0.01) <= 1
    random.shuffle(losses)
    assert (drop(losses).p_value, drop(losses).value) == pytest.approx((one.p_value, one.value))


@pytest.mark.parametrize(
    ("broke", "fixed", "size", "decision"),
    [
        (0, 0, 100, "pass"),
        (0, 0, 30, "inconclusive"),  # Too few to rule anything out.
        (5, 5, 100, "inconclusive"),
        (50, 50, 1000, "pass"),
        (20, 0, 1000, "pass"),  # No noise, but within the margin.
        (50, 0, 1000, "inconclusive"),  # Just the margin, which it does not exceed.
        (51, 0, 1000, "fail"),
        (12, 5, 100, "inconclusive"),  # Beyond the margin, but within noise.
        (20, 2, 100, "fail"),
        (0, 8, 30, "pass"),
    ],
)
def test_decisions(broke, fixed, size, decision):
    assert counted(broke, fixed, size).decide(0.05, alarm_level=0.05) == decision


def simulated(rng, size, *, extra=0.0, flips=0.1):
    return counted(*rng.multinomial(size, [flips / 2 + extra, flips / 2, 1 - flips - extra])[:2], size)


@pytest.mark.parametrize(("size", "extra", "flips"), [(30, 0.1, 0), (30, 0, 0.3), (300, 0.02, 0), (300, 0.05, 0.1)])
def test_intervals_cover_the_true_drop(size, extra, flips):
    rng = np.random.default_rng(0)
    found = [simulated(rng, size, extra=extra, flips=flips).estimate for _ in range(300)]
    assert np.mean([one.low <= extra <= one.high for one in found]) >= 0.93


@pytest.mark.parametrize(("heavy", "each", "light", "risk"), [(4, 8, 168, 0.3), (3, 10, 100, 0.4), (2, 20, 200, 0.5)])
def test_losses_that_only_a_few_heavy_images_could_show_are_not_ruled_out(heavy, each, light, risk):
    images = np.repeat(np.arange(heavy + light), [each] * heavy + [1] * light)
    assert drop([0] * len(images), images).estimate.high > risk * heavy * each / len(images)


@pytest.mark.parametrize(("margin", "level"), [(0, 0.05), (0, 0.001), (0.15, 0.05)])
def test_the_drop_that_is_called_detectable_is_caught_about_four_times_in_five(margin, level):
    rng, stated = np.random.default_rng(0), counted(10, 10, 200).detectable(margin, alarm_level=level)
    caught = [simulated(rng, 200, extra=stated).decide(margin, alarm_level=level) == "fail" for _ in range(300)]
    assert 0.72 <= np.mean(caught) <= 0.92


@pytest.mark.parametrize("flips", [0, 0.1])
def test_an_equal_model_passes_within_the_decidable_margin_and_not_within_half_of_it(flips):
    rng, margin = np.random.default_rng(0), counted(0, 0, 100).decidable_margin(flip_rate=flips, alarm_level=0.05)
    highs = np.array([simulated(rng, 100, flips=flips).estimate.high for _ in range(300)])
    assert np.mean(highs <= margin) >= 0.93
    assert np.mean(highs <= margin / 2) <= 0.6
