"""Scores one sample."""

from collections.abc import Sequence
from statistics import fmean

from spatialtests.records import Reading, Sample, Score


def score_sample(sample: Sample, readings: Sequence[Reading]) -> Score:
    """The share of the sample's questions that got the true answer. No answer is a wrong answer."""
    broke = any(reading.outcome == "error" for reading in readings)
    value = None if broke else fmean(reading.answer == sample.truth for reading in readings)
    return Score(sample, tuple(readings), value)


def accuracy(score: Score) -> float | None:
    return score.value


def order_agreement(score: Score) -> float | None:
    """1 if every order of the options got the same answer, right or wrong. None with only one order."""
    if len(score.readings) < 2:
        return None
    answers = {reading.answer for reading in score.readings}
    return float(len(answers) == 1 and None not in answers)
