"""The sequential test, and the race that is built on it."""

from math import ceil, log

import numpy as np
import pytest

from spatialtests.gating.sequential.betting import BettingTest, Inequality
from spatialtests.gating.sequential.race import Race, stages_of

SIZE = 200
WEIGHTS = np.full(SIZE, 1 / SIZE)


def losses(broken, fixed=0):
    return np.repeat([1, -1, 0], [broken, fixed, SIZE - broken - fixed]) * WEIGHTS


@pytest.mark.parametrize(
    ("inequality", "holds", "fails"),
    [
        (Inequality(0.05), losses(30, 20), losses(31, 20)),
        (Inequality(0.05, has_gains=False), losses(10), losses(11)),
        (Inequality(0.1, 1.645, 1 / SIZE), losses(28, 20), losses(29, 20)),
        (Inequality(0, -1.75), losses(32, 20), losses(33, 20)),
    ],
)
def test_one_sample_from_the_line_the_wrong_side_is_proven_no_more_often_than_the_risk(inequality, holds, fails):
    assert inequality.holds(holds)
    assert not inequality.holds(fails)
    rng = np.random.default_rng(0)
    for wrong_side, truth in (("fails", holds), ("holds", fails)):
        tests = (BettingTest(inequality, wrong_side, WEIGHTS, risk=0.2) for _ in range(150))
        assert sum(test.feed(rng.permutation(truth)) is not None for test in tests) <= 0.2 * 150


def test_the_proof_comes_at_the_same_photo_however_the_losses_are_split():
    shuffled = np.random.default_rng(0).permutation(losses(70, 10))
    whole, by_sevens = (BettingTest(Inequality(0, -1.75), "fails", WEIGHTS, risk=0.01) for _ in range(2))
    count = whole.feed(shuffled)
    assert count < SIZE / 2
    assert next(filter(None, (by_sevens.feed(shuffled[start : start + 7]) for start in range(0, SIZE, 7)))) == count


def test_a_budget_that_is_spent_fails_at_once_and_one_that_is_just_used_up_never_does():
    limit = Inequality(0.0, has_gains=False)
    assert BettingTest(limit, "fails", WEIGHTS, risk=0.01).feed(np.roll(losses(1), 50)) in (51, 52)
    assert BettingTest(limit, "fails", WEIGHTS, risk=0.01).feed(losses(0)) is None


def test_on_unlimited_scenes_an_unchanged_model_passes_when_the_mean_wealth_reaches_twenty():
    count = BettingTest(Inequality(0.05, is_on_the_mean=True), "holds", WEIGHTS, risk=0.05).feed(losses(0))

    def wealth(scenes):
        return np.mean([(1 + bet * 0.05 / 0.95) ** scenes for bet in (0.9, 0.6, 0.35, 0.2, 0.1, 0.05, 0.02)])

    assert wealth(count - 1) < 20 <= wealth(count)


@pytest.mark.parametrize("photos", [1, 128, 300, 1901, 100_000])
def test_a_race_has_few_stages_and_ends_at_the_last_photo(photos):
    stages = stages_of(photos)
    assert stages == sorted(set(stages))
    assert stages[-1] == photos
    assert len(stages) <= max(ceil(log(photos / 128, 4)), 0) + 1


def raced(scores, *, broken=()):
    race = Race(list(scores), WEIGHTS)
    while model := race.next_to_ask(SIZE):
        start = race.photos(model)
        race.record(model, (scores[model] * WEIGHTS)[start : start + 10])
        if len(race.survivors) == 1 and race.survivors[0] in broken:
            race.withdraw(race.survivors[0])
    return {one.model: one for one in race.standings()}


def test_a_race_drops_a_poor_model_early_and_cannot_tell_close_ones_apart():
    good = np.arange(SIZE) % 5 > 0
    standings = raced({"poor": np.arange(SIZE) % 5 == 1, "good": good, "close": good & (np.arange(SIZE) != 1)})
    assert [(model, one.is_worse) for model, one in standings.items()] == [
        ("good", False),
        ("close", False),
        ("poor", True),
    ]
    assert standings["poor"].photos <= 40
    assert standings["poor"].behind == pytest.approx(0.6)


def test_models_come_back_if_the_one_that_beat_them_breaks():
    scores = {"none": np.zeros(SIZE), "half": np.arange(SIZE) % 2, "all": np.ones(SIZE)}
    assert list(raced(scores, broken=["all"])) == ["half", "none"]
