"""What guessing would score, which is the level that a model must beat."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum

from spatialtests.answers.metrics import Metric, Scores, accuracy
from spatialtests.answers.sample import PLAIN_ACCURACY, Sample, Score
from spatialtests.core.sharing import shared_figures

BLIND = "blind"
"""The key of a sample's `blind_score` among its chances, which reports keep."""

_FEWEST_OTHER_TRUTHS = 3
"""With fewer truths that differ from the commonest, not even a perfect score can be told from a blind one."""


def with_chance(scores: Sequence[Score]) -> list[Score]:
    """A subset's scores, each with what a guess would get on it."""
    by_kind = defaultdict(list)
    for score in scores:
        by_kind[type(score.sample.form)].append(score.sample)
    guesses = {kind: samples[0].form.guess([sample.truth for sample in samples]) for kind, samples in by_kind.items()}

    def guessed(sample: Sample) -> Mapping[str, float]:
        chance = sample.questions[0].form.chance(sample.truth, guesses[type(sample.form)])
        if sample.needs_every_order:
            asked = {question.prompt for question in sample.questions}  # A drawing's prompt may show no order.
            chance = {**chance, "accuracy": chance["accuracy"] ** len(asked), PLAIN_ACCURACY: chance["accuracy"]}
        return shared_figures(chance if sample.blind_score is None else {**chance, BLIND: sample.blind_score})

    return [replace(score, chance=guessed(score.sample)) for score in scores]


def with_blind_scores(samples: Sequence[Sample]) -> list[Sample]:
    """A subset's choices, each with the score of choosing the option whose words are most often right on other photos.

    Where that is no better than an even guess, they get that guess's score. The order of the options changes neither.
    """
    offered, right = Counter[object](), Counter[object]()
    for sample in samples:
        for answer, words in sample.form.labels.items():
            offered.update([words, (words, sample.cluster)])
            right.update([words, (words, sample.cluster)] if answer == sample.truth else [])

    def by_words(sample: Sample) -> float:
        labels, photo = sample.form.labels, sample.cluster
        # One imagined showing, at even odds, places words that no other photo has.
        rates = {
            answer: (right[words] - right[words, photo] + 1 / len(labels))
            / (offered[words] - offered[words, photo] + 1)
            for answer, words in labels.items()
        }
        best = [answer for answer, rate in rates.items() if rate == max(rates.values())]
        return (sample.truth in best) / len(best)

    ruled, even = list(map(by_words, samples)), [1 / len(sample.form.labels) for sample in samples]
    scores = ruled if fsum(even) < fsum(ruled) <= len(samples) - _FEWEST_OTHER_TRUTHS else even
    return [replace(sample, blind_score=score) for sample, score in zip(samples, scores, strict=True)]


def blind_level(metric: Metric, scores: Scores) -> float:
    """The metric's value for the rule of `with_blind_scores`, or 0 where that is not known.

    On a sample that has no options, the rule guesses.
    """
    is_known = any(BLIND in score.chance for part in scores.values() for score in part)
    if not (is_known and metric.of_sample.__name__ in ("accuracy", PLAIN_ACCURACY)):
        return 0
    rule = Metric(metric.average, lambda score: score.chance.get(BLIND, score.chance.get("accuracy", 0)))
    return fsum(term.value * term.weight for term in rule.terms(scores))


def chance_level(metric: Metric, scores: Scores) -> float | None:
    """The metric's value for guesses, or None if no sample knows it."""
    name = metric.of_sample.__name__
    if not any(name in score.chance for part in scores.values() for score in part):
        return None
    guesses = Metric(metric.average, lambda score: score.chance.get(name, metric.worst))
    return fsum(term.value * term.weight for term in guesses.terms(scores)) * metric.scale


def shuffled_level(metric: Metric, scores: Scores) -> float:
    """The accuracy of the model's own answers if they were dealt out at random, or 0 for another metric.

    Where one truth is commoner than the others, a blind model that favours it scores this, and beats chance.
    """
    if metric.of_sample is not accuracy:
        return 0
    expected = {subset: _shuffled(part) for subset, part in scores.items()}
    return fsum(term.value * term.weight for term in metric.terms(expected))


def _shuffled(scores: Sequence[Score]) -> list[Score]:
    """The scores, each set to the share of answers that equal its truth. Only a str or an int can be equal."""
    exact = [score for score in scores if isinstance(score.sample.truth, str | int) and len(score.readings) == 1]
    truths = Counter(score.sample.truth for score in exact)
    if len(exact) - max(truths.values(), default=0) < _FEWEST_OTHER_TRUTHS:
        return [replace(score, value=0) for score in scores]
    answers = Counter(score.readings[0].answer for score in exact)
    shares = {score.sample.id: answers[score.sample.truth] / len(exact) for score in exact}
    return [replace(score, value=shares.get(score.sample.id, 0)) for score in scores]
