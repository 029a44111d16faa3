"""Scores one sample."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from spatialtests.reading import Places
from spatialtests.records import Answer, Reading, Sample, Score
from spatialtests.scoring.targets import Target, boxes_overlapping


def score_sample(sample: Sample, readings: Sequence[Reading]) -> Score:
    """The mean score of the sample's questions. No answer is a wrong answer."""
    broke = any(reading.outcome == "error" for reading in readings)
    value = None if broke else fmean(score_answer(reading.answer, sample.truth) for reading in readings)
    return Score(sample, tuple(readings), value)


def score_answer(answer: Answer | None, truth: Answer | Target) -> float:
    if isinstance(truth, Target):
        return truth.score(answer) if isinstance(answer, tuple) else 0.0
    return float(answer == truth)


def stored_truth(sample: Sample) -> Any:
    """The truth as JSON."""
    return sample.truth.region.stored if isinstance(sample.truth, Target) else sample.truth


def accuracy(score: Score) -> float | None:
    return score.value


def iou_50(score: Score) -> float | None:
    """None unless a box was asked for."""
    form, truth, answer = score.sample.questions[0].form, score.sample.truth, score.readings[0].answer
    if not (isinstance(form, Places) and form.wanted == "box" and isinstance(truth, Target)):
        return None
    return boxes_overlapping(answer, truth.region) if isinstance(answer, tuple) else 0.0


def order_agreement(score: Score) -> float | None:
    """1 if every order of the options got the same answer, right or wrong. None with only one order."""
    if len(score.readings) < 2:
        return None
    answers = {reading.answer for reading in score.readings}
    return float(len(answers) == 1 and None not in answers)
