"""Finds the replies that count against a threshold, to show them."""

from spatialtests.gate import SHARES, Threshold
from spatialtests.gating.results import Miss
from spatialtests.printable import shortened
from spatialtests.records import Reply, Score
from spatialtests.scoring.changes import answers_differ, text_of
from spatialtests.scoring.metrics import Metric, Scores
from spatialtests.scoring.samples import Truth, accuracy, score_answer
from spatialtests.scoring.scenes.truth import TrueScene

EXAMPLES = 3
_HOW_AGAIN = {"blank": "shown a blank", "order": "with the options rotated", "mirror": "shown the mirrored scene"}
_MAIN_MEASURES = ("pixel_distance", "mask_iou", "mask_recall", "recall", "precision")


def worst_misses(threshold: Threshold, metric: Metric | None, scores: Scores) -> list[Miss]:
    """The few lowest-scoring samples that count against a floor or a budget, each with its first reply that does."""
    samples = [(subset, score) for subset, part in scores.items() for score in part]
    if metric:
        samples.sort(key=lambda pair: metric.loss(metric.value_of(pair[1]) or 0, 0))
    found = []
    for subset, score in samples:
        orders = (one for one in range(len(score.readings)) if _counts_against(threshold, metric, score, one))
        if (order := next(orders, None)) is not None:
            found.append(_miss(subset, score, order).model_copy(update={"again": _asked_again(metric, score)}))
        if len(found) == EXAMPLES:
            break
    return found


def departure(subset: str, before: Score, after: Score) -> Miss:
    """The first reply whose answer is not the baseline's."""
    pairs = enumerate(zip(before.readings, after.readings, strict=True))
    order = next((number for number, pair in pairs if answers_differ(*pair)), 0)
    return _miss(subset, after, order).model_copy(update={"reply_before": shortened(text_of(before.readings[order]))})


def main_measures(score: Score) -> dict[str, float]:
    """Of a scene or a mask. Other samples have none."""
    return {name: score.measures[name] for name in _MAIN_MEASURES if name in score.measures}


def shown(value: Truth) -> str | int:
    if isinstance(value, tuple):
        return shortened(", ".join(map(str, value[:20])))
    return value if isinstance(value, str | int) else str(value)


def _counts_against(threshold: Threshold, metric: Metric | None, score: Score, order: int) -> bool:
    reading = score.readings[order]
    if threshold.figure in SHARES:
        return reading.counts_as(threshold.figure)
    if metric is None:
        return False
    if len(score.readings) > 1 and metric.of_sample is accuracy:
        return score_answer(reading.answer, score.sample.truth) != 1
    return metric.value_of(score) not in (None, 0 if metric.lower_is_better else 1)


def _asked_again(metric: Metric | None, score: Score) -> str | None:
    if not (metric and metric.probe and (again := score.probed.get(metric.probe))):
        return None
    replies = ", ".join(f'"{shortened(text_of(reading), 60)}"' for reading in again.readings[:EXAMPLES])
    return f"{_HOW_AGAIN[metric.probe]}, it replied {replies}"


def _brief(value: Truth) -> str | int:
    return shortened(text, 400) if isinstance(text := shown(value), str) else text


def _miss(subset: str, score: Score, order: int) -> Miss:
    reading = score.readings[order]
    said = None if reading.parsing else score.judge_reply
    return Miss(
        subset=subset,
        id=shortened(score.sample.id),
        prompt=shortened(score.sample.questions[order].prompt, 240),
        reply=shortened(text_of(reading)),
        answer=None if reading.answer is None else _brief(reading.answer),
        truth=_brief(score.sample.truth),
        outcome=reading.outcome,
        measures=main_measures(score) if isinstance(score.sample.truth, TrueScene) else {},
        parsing=reading.parsing.note if reading.parsing and reading.answer is None else None,
        judge_reply=shortened(said.text) if isinstance(said, Reply) else None,
    )
