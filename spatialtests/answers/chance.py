"""What guessing would score, which is the level that a model must beat."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum

from spatialtests.answers.metrics import Metric, Scores, accuracy
from spatialtests.answers.sample import Sample, Score
from spatialtests.core.sharing import shared_figures

_FEWEST_OTHER_TRUTHS = 3
"""With fewer truths that differ from the commonest, not even a perfect score can be told from a blind one."""


def with_chance(scores: Sequence[Score]) -> list[Score]:
    """A subset's scores, each with what a guess would get on it."""
    by_kind = defaultdict(list)
    for score in scores:
        by_kind[type(score.sample.form)].append(score.sample)
    guesses = {kind: samples[0].form.guess([sample.truth for sample in samples]) for kind, samples in by_kind.items()}

    def guessed(sample: Sample) -> Mapping[str, float]:
        return shared_figures(sample.questions[0].form.chance(sample.truth, guesses[type(sample.form)]))

    return [replace(score, chance=guessed(score.sample)) for score in scores]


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
