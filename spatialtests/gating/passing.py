"""Which thresholds can pass a gate. One that a blind, mute or broken model meets can only fail it."""

from collections import Counter
from collections.abc import Sequence
from math import fsum, sqrt

from spatialtests.gate import ALARM, CHANGED, CHANGES, Gate, Threshold
from spatialtests.gating.misses import shown
from spatialtests.gating.paired import ONE_SIDED_95, Drop
from spatialtests.gating.regression import drop_in
from spatialtests.gating.results import Figures
from spatialtests.gating.statistics import ROUNDING
from spatialtests.printable import shortened
from spatialtests.records import Score
from spatialtests.scoring.chance import shuffled_level
from spatialtests.scoring.changes import Baseline
from spatialtests.scoring.metrics import Metric, Scores

NEARLY_ALL = 0.9
FEWEST_SAMPLES = 8
"""One answer to fewer says nothing."""


def why_it_cannot_pass(
    gate: Gate, threshold: Threshold, figures: Figures, scores: Scores, baseline: Baseline | None
) -> str | None:
    """None if the threshold is strict enough to pass a gate. `figures` and `scores` are its slice's."""
    metrics = gate.metrics_in(threshold.where)
    name = "accuracy" if threshold.figure in CHANGES else threshold.figure
    if name not in metrics:
        return "it says nothing of whether the answers are right"
    if threshold.kind == ALARM:
        return "a drop that is not proven is not ruled out"
    if not metrics[name].shows_skill:
        return f"a model can get a good {name} without the skill"
    if not threshold.needs_baseline:
        return _lax_floor(threshold, metrics[name], figures)
    assert baseline
    before = baseline.beside(scores)
    if _allows_losing_everything(threshold, metrics[name], before):
        return "it allows the loss of all that the baseline has"
    if name in figures.chance and not metrics[name].lower_is_better:
        score, drop = figures.metrics[name].value, drop_in(metrics[name], before, scores)
        if fell_to_guessing(score, figures.chance[name], drop):
            return "it lets a model fall from the baseline's score to that of guessing"
    return None


def why_no_skill_was_shown(gate: Gate, threshold: Threshold, figures: Figures, scores: Scores) -> str | None:
    """For a threshold that is strict enough in itself: what in the replies makes meeting it worthless, if anything."""
    if not finished_answers(scores):
        return "every reply was cut off, refused or unreadable"
    if threshold.needs_baseline or (metric := gate.metrics_in(threshold.where)[threshold.figure]).signed:
        return None
    answers = [_constant_answer(part) for part in scores.values() if part]
    if all(answers):
        return f"the model answered {answers[0]} to nearly everything"
    blind = shuffled_level(metric, scores)
    level = guessing_level(blind, drop_in(metric, scores, scores).photo_weight)
    if blind and threshold.bound <= blind + ROUNDING and figures.metrics[threshold.figure].value <= level:
        return f"the same answers, dealt out to the samples at random, score {blind:.3f}"
    return None


def guessing_level(chance: float, photo_weight: float) -> float:
    """The score that guessing exceeds in one run of twenty."""
    return chance + ONE_SIDED_95 * sqrt(max(chance * (1 - chance), 0) * photo_weight)


def fell_to_guessing(score: float, chance: float, drop: Drop) -> bool:
    """Whether a model is proven worse than a baseline that beat guessing, and does not beat it itself."""
    return drop.lower_bound > 0 and score <= guessing_level(chance, drop.photo_weight) < score + drop.value


def finished_answers(scores: Scores) -> int:
    """How many replies gave an answer and ended within the token cap."""
    readings = (reading for part in scores.values() for score in part for reading in score.readings)
    return sum(reading.outcome == "answered" and not reading.counts_as("truncated") for reading in readings)


def _lax_floor(threshold: Threshold, metric: Metric, figures: Figures) -> str | None:
    """A floor is a `min`, or a `max` where lower is better."""
    if (threshold.kind == "max") != metric.lower_is_better:
        return "a model that answers nothing would meet it"
    if metric.signed:  # Reading the file has refused a floor that a gain of 0 would meet.
        return None
    chance = figures.chance.get(threshold.figure, metric.worst * metric.scale)
    if metric.loss(threshold.bound, chance) <= ROUNDING:
        return f"guessing scores {chance:.3f}"
    return None


def _constant_answer(scores: Sequence[Score]) -> str | None:
    """Where one truth is commoner than the others, always giving it beats chance."""
    readings = [reading for score in scores for reading in score.readings]
    answers = Counter(shown(reading.answer) for reading in readings if reading.answer is not None)
    if len(scores) < FEWEST_SAMPLES or not answers:
        return None
    ((answer, times),) = answers.most_common(1)
    # Where nearly every sample has that truth, a model that looks gives it as often.
    is_the_truth = sum(score.value or 0 for score in scores) >= NEARLY_ALL * len(scores)
    return f'"{shortened(str(answer), 40)}"' if times >= NEARLY_ALL * len(readings) and not is_the_truth else None


def _allows_losing_everything(threshold: Threshold, metric: Metric, before: Scores) -> bool:
    if threshold.figure in CHANGES:
        samples = [score for part in before.values() for score in part]
        answered = sum(any(reading.answer is not None for reading in score.readings) for score in samples)
        return answered <= threshold.bound * (1 if threshold.figure == CHANGED else len(samples)) + ROUNDING
    most_to_lose = fsum(term.weight * metric.loss(term.value, metric.worst) for term in metric.terms(before))
    return most_to_lose * metric.span <= threshold.bound + ROUNDING
