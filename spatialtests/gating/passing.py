"""Decides whether a score shows skill, and warns of one that is not what it seems.

A threshold that a blind, mute or broken model meets can fail a gate, but cannot pass it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import fsum, sqrt
from statistics import fmean

from spatialtests.answers.chance import blind_level, shuffled_level
from spatialtests.answers.metrics import Metric, Scores
from spatialtests.answers.sample import Score
from spatialtests.core.printable import shortened
from spatialtests.gating.changes import Baseline, change_of, text_of
from spatialtests.gating.gate import ALARM, CHANGED, CHANGES, Gate, Threshold
from spatialtests.gating.paired import ONE_SIDED_95, Drop
from spatialtests.gating.regression import drop_in
from spatialtests.gating.results import Figures
from spatialtests.gating.statistics import ROUNDING

_NEARLY_ALL = 0.9

_FEWEST_SAMPLES = 8
"""With fewer samples, giving them all one answer is no sign of anything."""

_LEAST_RECALL_PER_ACCURACY = 0.2


def why_it_cannot_pass(
    gate: Gate, threshold: Threshold, figures: Figures, scores: Scores, baseline: Baseline | None
) -> str | None:
    """Why the threshold is too lax to pass a gate, or None. `figures` and `scores` are those of its slice."""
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
    """What in the replies makes it worthless to meet a threshold that is strict enough in itself, or None."""
    if not finished_answers(scores):
        return "every reply was cut off, refused or unreadable"
    metric = None if threshold.needs_baseline else gate.metrics_in(threshold.where)[threshold.figure]
    if metric is None or metric.signed:
        return None
    answers = [_constant_answer(part) for part in scores.values() if part]
    if all(answers):
        return f"the model answered {answers[0]} to nearly everything"
    blind = shuffled_level(metric, scores)
    if _does_as_well(blind, threshold, metric, figures, scores):
        return f"the same answers, dealt out to the samples at random, score {blind:.3f}"
    return None


def why_no_sight_was_needed(gate: Gate, threshold: Threshold, figures: Figures, scores: Scores) -> str | None:
    """How a floor above chance, and the model's score too, can be reached from the options alone, or None."""
    metric = None if threshold.needs_baseline else gate.metrics_in(threshold.where)[threshold.figure]
    if metric and _does_as_well(blind := blind_level(metric, scores), threshold, metric, figures, scores):
        return f"choosing by the options' words, without looking, scores {blind:.3f}"
    return None


def _does_as_well(blind: float, floor: Threshold, metric: Metric, figures: Figures, scores: Scores) -> bool:
    """Whether a blind score meets the floor, and the model's is not clearly above it."""
    if not blind or floor.bound > blind + ROUNDING:
        return False
    return figures.metrics[floor.figure].value <= guessing_level(blind, drop_in(metric, scores, scores).photo_weight)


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
    """Why a floor is too lax, or None. A floor is a `min`, or a `max` where lower is better."""
    if (threshold.kind == "max") != metric.lower_is_better:
        return "a model that answers nothing would meet it"
    if metric.signed:  # Reading the file has refused a floor that a gain of 0 would meet.
        return None
    chance = figures.chance.get(threshold.figure, metric.worst * metric.scale)
    if metric.loss(threshold.bound, chance) <= ROUNDING:
        return f"guessing scores {chance:.3f}"
    return None


def _constant_answer(scores: Sequence[Score]) -> str | None:
    """The answer given to nearly everything, if any. Always giving the commonest truth would beat chance."""
    readings = [reading for score in scores for reading in score.readings]
    answers = _answer_counts(scores)
    if len(scores) < _FEWEST_SAMPLES or not answers:
        return None
    ((answer, times),) = answers.most_common(1)
    # Where nearly every sample has that truth, a model that looks gives it as often.
    is_the_truth = sum(score.value or 0 for score in scores) >= _NEARLY_ALL * len(scores)
    return f'"{shortened(str(answer), 40)}"' if times >= _NEARLY_ALL * len(readings) and not is_the_truth else None


def _allows_losing_everything(threshold: Threshold, metric: Metric, before: Scores) -> bool:
    if threshold.figure in CHANGES:
        samples = [score for part in before.values() for score in part]
        answered = sum(any(reading.answer is not None for reading in score.readings) for score in samples)
        return answered <= threshold.bound * (1 if threshold.figure == CHANGED else len(samples)) + ROUNDING
    most_to_lose = fsum(term.weight * metric.loss(term.value, metric.worst) for term in metric.terms(before))
    return most_to_lose * metric.span <= threshold.bound + ROUNDING


def _answer_counts(scores: Sequence[Score]) -> Counter[str]:
    """How often each answer was given, by its text."""
    answers = ((score.sample.form, reading.answer) for score in scores for reading in score.readings)
    return Counter(
        str(answer if form.is_long else form.describe(answer)) for form, answer in answers if answer is not None
    )


def suspicions(gate: Gate, scores: Scores, baseline: Baseline | None) -> Iterator[str]:
    """Warnings that a score is not what it seems. They are shown beside it, whatever the verdict."""
    if gate.is_pooled:  # Its members have them.
        return
    for task in gate.tasks:
        if sameness := _one_answer(scores[task.subset]):
            yield f"{task.name}: the model gave one answer to nearly everything: {sameness}. Does it see the images?"
    if len({task.draws for task in gate.tasks}) > 1:
        yield f"{gate.name} mixes subsets that were answered in words with subsets that were drawn."
    yield from filter(None, (_lax_score(task.name, scores[task.subset]) for task in gate.tasks))
    if baseline and baseline.other_weights and all(change_of(*pair[1:]) == "same" for pair in baseline.pairs(scores)):
        yield (
            f"{gate.name}: every reply is identical to the baseline's, though the weights differ. "
            "Were the new weights loaded?"
        )


def _lax_score(name: str, scores: Sequence[Score]) -> str | None:
    """A warning if Fréchet success came of hardly moving, or a mask's precision of painting next to nothing."""
    means = {key: fmean(score.measures.get(key, 0) for score in scores) for key in scores[0].measures}
    accuracy = fmean(score.value or 0 for score in scores)
    if 0 < accuracy <= means.get("stand_still", 0):
        return f"{name}: never leaving the start scores {means['stand_still']:.3f}, and the model {accuracy:.3f}."
    if means.get("mask_recall", 1) < _LEAST_RECALL_PER_ACCURACY * accuracy:
        return f"{name}: the masks cover only {means['mask_recall']:.1%} of the true regions. Gate mask_iou too."
    return None


def _one_answer(scores: Sequence[Score]) -> str | None:
    """What nearly every reply says: one answer in many wordings, or one wording that answers only some questions."""
    if len(scores) < _FEWEST_SAMPLES:
        return None
    readings = [reading for score in scores for reading in score.readings]
    for counts in (_answer_counts(scores), Counter(text_of(reading).strip() for reading in readings)):
        for said, times in counts.most_common(1):
            if times >= _NEARLY_ALL * len(readings):
                return f'"{shortened(str(said), 60)}" in {times} of {len(readings)} replies'
    return None
