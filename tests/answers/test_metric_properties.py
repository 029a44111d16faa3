from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialtests.answers.choice import Choice
from spatialtests.answers.form import Reading
from spatialtests.answers.metrics import Mean, Metric, group, order_agreement
from spatialtests.answers.sample import Question, Sample, score_sample
from spatialtests.core.records import NoReply, Reply
from spatialtests.gating.statistics import estimate

ANSWERS = st.lists(st.sampled_from(["true", "false", None]), min_size=1, max_size=3)
METRIC = Metric(Mean(Mean(group("a"), group("b")), group("c")))


def scored(answers, cluster=0):
    readings = [Reading(Reply(""), answer, "answered" if answer else "unparsed") for answer in answers]
    return score_sample(
        Sample("id", (Question("", (), Choice(("true", "false"))),) * len(answers), "true", str(cluster)), readings
    )


SUBSET = st.lists(st.builds(scored, ANSWERS, st.integers(0, 6)), min_size=1, max_size=12)
SCORES = st.fixed_dictionaries(dict.fromkeys("abc", SUBSET))


@given(ANSWERS, st.randoms())
def test_a_samples_score_is_its_share_of_true_answers_in_any_order(answers, random):
    score, shuffled = scored(answers), scored(random.sample(answers, len(answers)))
    assert score.value == shuffled.value == answers.count("true") / len(answers)
    assert order_agreement(score) == order_agreement(shuffled)


def test_only_answers_can_agree():
    pairs = [["false", "false"], ["true", "false"], [None, None], ["true"]]
    assert [order_agreement(scored(answers)) for answers in pairs] == [1, 0, 0, None]


def test_an_error_in_any_order_leaves_the_sample_unscored():
    score = scored(["true"])
    assert score_sample(score.sample, [*score.readings, Reading(NoReply("down"), None, "error")]).value is None


@given(SCORES)
def test_a_metric_is_its_mean_of_means_and_stays_in_range(scores):
    a, b, c = (fmean(score.value for score in scores[name]) for name in "abc")
    found = estimate(METRIC.terms(scores))
    assert found.value == pytest.approx(((a + b) / 2 + c) / 2)
    assert 0 <= found.low <= found.value <= found.high <= 1


@given(SCORES, st.randoms())
def test_the_order_of_samples_changes_nothing(scores, random):
    shuffled = {name: random.sample(part, len(part)) for name, part in scores.items()}
    assert estimate(METRIC.terms(shuffled)) == estimate(METRIC.terms(scores))


@given(SCORES)
def test_an_unparsed_sample_stays_in_the_denominator(scores):
    with_unparsed, with_wrong = ({**scores, "a": [*scores["a"], scored([answer])]} for answer in (None, "false"))
    assert estimate(METRIC.terms(with_unparsed)) == estimate(METRIC.terms(with_wrong))
