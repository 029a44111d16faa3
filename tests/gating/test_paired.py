from math import sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, chisquare

from spatialtests.answers.metrics import Term
from spatialtests.gating.paired import Drop

LOSSES = st.lists(st.sampled_from([-1, -2 / 3, -0.5, 0, 1 / 3, 0.5, 1]) | st.floats(-1, 1), min_size=1, max_size=40)


def drop(losses, clusters=None):
    pairs = zip(losses, range(len(losses)) if clusters is None else clusters, strict=True)
    return Drop.of([Term(loss, 1 / len(losses), str(cluster)) for loss, cluster in pairs])


def counted(broke, fixed, size):
    return Drop(np.repeat([1, -1, 0], [broke, fixed, size - broke - fixed]) / size, np.full(size, 1 / size))


def test_the_upper_bound_worked_by_hand():
    assert counted(12, 5, 100).upper_bound == pytest.approx(0.07 + 0.014 + 1.645 * sqrt(18) / 100)


@given(st.integers(1, 150), st.integers(0, 150), st.integers(1, 100))
def test_with_one_sample_per_photo_the_alarm_is_mcnemars_test(surplus, fixed, same):
    found, two_sided = counted(fixed + surplus, fixed, 2 * fixed + surplus + same), chisquare([fixed + surplus, fixed])
    assert found.p_value() == pytest.approx(two_sided.pvalue / 2, abs=1e-12)
    assert found.is_proven_above(0, level=0.013) == (two_sided.pvalue / 2 < 0.013)


def test_asking_the_same_thing_again_on_each_image_adds_no_evidence():
    losses = [1] * 6 + [-1] + [0] * 13
    once, tenfold = drop(losses), drop(losses * 10, [*range(20)] * 10)
    assert tenfold.p_value() == pytest.approx(once.p_value())
    assert tenfold.estimate.model_dump() == pytest.approx(once.estimate.model_dump())


@pytest.mark.parametrize("size", [30, 1000])
def test_where_nothing_changed_it_is_as_unsure_as_the_exact_binomial_bound(size):
    same, one_sided = counted(0, 0, size), binomtest(0, size, alternative="less").proportion_ci().high
    assert one_sided <= same.upper_bound == same.least_margin <= 1.07 * one_sided
    assert 1 <= same.two_sided.high / binomtest(0, size).proportion_ci().high <= 1.09


@given(LOSSES, st.randoms(use_true_random=False))
def test_the_bounds_hold_the_drop_mirror_with_the_models_and_ignore_order(losses, random):
    one, mirrored = drop(losses), drop([-loss for loss in losses])
    assert -1 <= one.lower_bound <= one.value <= one.upper_bound <= 1
    assert one.lower_bound == pytest.approx(-mirrored.upper_bound)
    assert 0 < one.detectable(0.05, level=0.01) <= 1
    random.shuffle(losses)
    assert drop(losses).upper_bound == pytest.approx(one.upper_bound)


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
        (12, 5, 100, "fail"),  # Beyond the margin, proven or not.
        (0, 8, 30, "pass"),
    ],
)
def test_decisions(broke, fixed, size, decision):
    assert counted(broke, fixed, size).against_margin(0.05) == decision


@pytest.mark.parametrize(("size", "worst"), [(30, 0.04), (77, 0.046)])
def test_a_true_drop_of_just_the_margin_passes_in_under_5_percent_of_runs(size, worst):
    """By exact enumeration."""
    broke, fixed = np.array([(b, f) for b in range(size + 1) for f in range(size + 1 - b)]).T
    bounds = np.array([counted(b, f, size).upper_bound for b, f in zip(broke, fixed, strict=True)])
    for margin in np.arange(0.02, 0.32, 0.02):
        for gains in (0, 0.02, 0.05, 0.15):
            chances = binom.pmf(fixed, size, gains) * binom.pmf(broke, size - fixed, (margin + gains) / (1 - gains))
            assert chances[bounds <= margin].sum() <= worst


@pytest.mark.parametrize(("heavy", "each", "light", "risk"), [(4, 8, 168, 0.3), (3, 10, 100, 0.4), (2, 20, 200, 0.5)])
def test_losses_that_only_a_few_heavy_images_could_show_are_not_ruled_out(heavy, each, light, risk):
    images = np.repeat(np.arange(heavy + light), [each] * heavy + [1] * light)
    assert drop([0] * len(images), images).upper_bound > risk * heavy * each / len(images)


def simulated(rng, size, *, extra=0.0, flips=0.1):
    return counted(*rng.multinomial(size, [flips / 2 + extra, flips / 2, 1 - flips - extra])[:2], size)


@pytest.mark.parametrize(("allowed", "level"), [(0, 0.04), (0, 0.001), (0.15, 0.04)])
def test_the_drop_that_is_called_detectable_is_caught_at_least_four_times_in_five(allowed, level):
    rng, stated = np.random.default_rng(0), counted(10, 10, 200).detectable(allowed, level=level)
    caught = [simulated(rng, 200, extra=stated).is_proven_above(allowed, level=level) for _ in range(1000)]
    assert 0.78 <= np.mean(caught) <= 0.92


@pytest.mark.parametrize("flips", [0, 0.3])
def test_an_equal_model_passes_within_the_decidable_margin_and_not_within_half_of_it(flips):
    rng, margin = np.random.default_rng(0), counted(0, 0, 100).decidable_margin(flip_rate=flips, level=0.04)
    highs = np.array([simulated(rng, 100, flips=flips).upper_bound for _ in range(1000)])
    assert np.mean(highs <= margin) >= 0.94
    assert np.mean(highs <= margin / 2) <= 0.6


def test_the_samples_that_would_settle_a_margin_are_enough_and_not_many_more():
    growth = counted(6, 5, 100).growth_to_meet(0.05)
    assert 2 < growth <= 3
    assert [counted(6 * times, 5 * times, 100 * times).against_margin(0.05) for times in (2, 3)] == [
        "inconclusive",
        "pass",
    ]
    assert counted(5, 0, 100).growth_to_meet(0.05) is None
