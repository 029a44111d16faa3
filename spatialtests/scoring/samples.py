"""Scores one sample."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from statistics import fmean
from typing import Any

from spatialtests.errors import DataError
from spatialtests.hashing import short_digest
from spatialtests.printable import shortened
from spatialtests.reading import FreeText, Places
from spatialtests.records import Answer, Area, PictureForm, Quantity, Reading, Sample, Scene, Score
from spatialtests.scoring.paths import TruePath
from spatialtests.scoring.quantities import TrueQuantity
from spatialtests.scoring.scenes.matching import match
from spatialtests.scoring.scenes.measures import INVALID, measure_scene
from spatialtests.scoring.scenes.truth import TrueScene
from spatialtests.scoring.targets import Target, boxes_overlapping

Truth = Answer | Target | TruePath | TrueQuantity | TrueScene


def score_sample(sample: Sample, readings: Sequence[Reading]) -> Score:
    """The mean score of the sample's questions. No answer is a wrong answer."""
    if any(reading.outcome == "error" for reading in readings):
        return Score(sample, tuple(readings), None)
    if isinstance(truth := sample.truth, TrueScene):
        answer = readings[0].answer
        measures = measure_scene(answer, truth, match(answer, truth)) if isinstance(answer, Scene) else dict(INVALID)
        return Score(sample, tuple(readings), measures.pop("accuracy"), measures)
    if any(isinstance(question.form, FreeText) for question in sample.questions):
        return Score(sample, tuple(readings), 0.0)  # Until a judge says otherwise.
    value = fmean(score_answer(reading.answer, truth) for reading in readings)
    return Score(sample, tuple(readings), value, _measures(sample, readings[0].answer))


def score_answer(answer: Answer | None, truth: Truth) -> float:
    if isinstance(truth, TrueQuantity):
        return truth.score(answer)
    if isinstance(truth, Target) and isinstance(answer, Area):
        return truth.overlap(answer)[0]
    if isinstance(truth, Target | TruePath):
        return truth.score(answer) if isinstance(answer, tuple) else 0.0
    if not isinstance(truth, str | int):
        raise DataError(
            f"no answer can be scored against the truth {shortened(repr(truth), 60)}. Give a str or an int."
        )
    return float(answer == truth)


def _measures(sample: Sample, answer: Answer | None) -> dict[str, float]:
    truth = sample.truth
    if isinstance(truth, TrueQuantity):
        return {"relative_error": truth.relative_error(answer)}
    if isinstance(truth, TruePath):
        return truth.measures(answer if isinstance(answer, tuple) else ())
    if isinstance(truth, Target) and isinstance(form := sample.questions[0].form, PictureForm) and form.wants_an_area:
        _, recall, iou = truth.overlap(answer) if isinstance(answer, Area) else (0.0, 0.0, 0.0)
        return {"mask_recall": recall, "mask_iou": iou}
    return {}


def stored_truth(sample: Sample) -> Any:
    """The truth as JSON."""
    if isinstance(sample.truth, TrueScene):
        return sample.truth.stored
    if isinstance(sample.truth, TrueQuantity):
        return str(sample.truth)
    if isinstance(sample.truth, TruePath):
        return {"path": sample.truth.points}
    return sample.truth.region.stored if isinstance(sample.truth, Target) else sample.truth


def images_hash(sample: Sample) -> str:
    """Of those that the benchmark has, however the sample was posed."""
    return short_digest([image.digest for image in (sample.unposed or sample).questions[0].images])


def question_hash(sample: Sample) -> str:
    questions = (sample.unposed or sample).questions
    return short_digest([*(question.prompt for question in questions), *questions[0].anchors.items()])


def stored_answer(answer: Answer | None) -> Any:
    if isinstance(answer, Quantity):
        return str(answer)
    if isinstance(answer, Area):
        return {"mask": answer.digest, "share": answer.mask.area, "bounds": answer.mask.bounds}
    return asdict(answer) if isinstance(answer, Scene) else answer


@cache
def measure(name: str) -> Callable[[Score], float | None]:
    """Picks one of a score's `measures`."""

    def pick(score: Score) -> float | None:
        return score.measures.get(name)

    pick.__name__ = name
    return pick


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
