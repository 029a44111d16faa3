"""Finds the replies that count against a threshold, to show them."""

from spatialtests.answers.form import plainly
from spatialtests.answers.metrics import Metric, Scores, accuracy
from spatialtests.answers.sample import Score
from spatialtests.core.printable import shortened
from spatialtests.core.records import Reply
from spatialtests.gating.changes import answers_differ, text_of
from spatialtests.gating.gate import SHARES, Threshold
from spatialtests.gating.results import Miss
from spatialtests.running.probes import PROBES

EXAMPLES = 3

_MAIN_MEASURES = ("pixel_distance", "mask_iou", "mask_recall", "recall", "precision")


def worst_misses(threshold: Threshold, metric: Metric | None, scores: Scores) -> list[Miss]:
    """The few lowest-scoring samples that count against a floor or a budget, each with its first reply that does."""
    samples = [(subset, score) for subset, part in scores.items() for score in part]
    if metric:
        samples.sort(key=lambda pair: metric.loss(metric.value_of(pair[1]) or 0, 0))
    found = []
    for subset, score in samples:
        orders = (number for number in range(len(score.readings)) if _counts_against(threshold, metric, score, number))
        if (order := next(orders, None)) is not None:
            found.append(_miss(subset, score, order).model_copy(update={"again": _asked_again(metric, score)}))
        if len(found) == EXAMPLES:
            break
    return found


def departure(subset: str, before: Score, after: Score) -> Miss:
    """The first reply whose answer is not the baseline's."""
    pairs = enumerate(zip(before.readings, after.readings, strict=True))
    order = next((number for number, pair in pairs if answers_differ(*pair, after.sample.form)), 0)
    return _miss(subset, after, order).model_copy(update={"reply_before": shortened(text_of(before.readings[order]))})


def main_measures(score: Score) -> dict[str, float]:
    """The measures to show of a scene or a mask. Other samples have none."""
    return {name: score.measures[name] for name in _MAIN_MEASURES if name in score.measures}


def _counts_against(threshold: Threshold, metric: Metric | None, score: Score, order: int) -> bool:
    reading = score.readings[order]
    if threshold.figure in SHARES:
        return reading.counts_as(threshold.figure)
    if metric is None:
        return False
    if len(score.readings) > 1 and metric.of_sample is accuracy:
        return score.sample.form.measure(reading.answer, score.sample.truth)["accuracy"] != 1
    return metric.value_of(score) not in (None, 0 if metric.lower_is_better else 1)


def _asked_again(metric: Metric | None, score: Score) -> str | None:
    if not (metric and metric.probe and metric.probe in score.probed):
        return None
    again = score.probed[metric.probe]
    replies = ", ".join(f'"{shortened(text_of(reading), 60)}"' for reading in again.readings[:EXAMPLES])
    return f"{PROBES[metric.probe].description}, it replied {replies}"


def _brief(shown: str | int) -> str | int:
    return shortened(shown, 400) if isinstance(shown, str) else shown


def _miss(subset: str, score: Score, order: int) -> Miss:
    reading = score.readings[order]
    said = None if reading.parsing else score.judge_reply
    return Miss(
        subset=subset,
        id=shortened(score.sample.id),
        prompt=shortened(score.sample.questions[order].prompt, 240),
        reply=shortened(text_of(reading)),
        answer=None if reading.answer is None else _brief(score.sample.form.describe(reading.answer)),
        truth=_brief(plainly(score.sample.truth)),
        outcome=reading.outcome,
        measures=main_measures(score) if score.sample.form.is_long else {},
        parsing=reading.parsing.note if reading.parsing and reading.answer is None else None,
        judge_reply=shortened(said.text) if isinstance(said, Reply) else None,
    )
