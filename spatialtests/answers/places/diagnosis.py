"""What reports say about a pointing subset beside its score: box overlap, chance, and signs of a wrong frame."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from spatialtests.answers.form import read_reply
from spatialtests.answers.metrics import accuracy
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES
from spatialtests.answers.places.targets import Target, boxes_overlapping
from spatialtests.answers.sample import Score, score_sample


def iou_50(score: Score) -> float | None:
    """The share of the boxes with an IoU of at least 0.5, or None unless a box was asked for."""
    form, truth, answer = score.sample.questions[0].form, score.sample.truth, score.readings[0].answer
    if not (isinstance(form, Places) and form.wanted == "box" and isinstance(truth, Target)):
        return None
    return boxes_overlapping(answer, truth.region) if isinstance(answer, tuple) else 0.0


class FrameHint(BaseModel):
    """A hint that the same replies would score far better in another frame."""

    task: str
    metric: str
    frame: str
    value: float
    better_frame: str
    better_value: float
    samples: int = 0
    """How many samples the two values are of. 0 in a report that does not say."""

    @property
    def is_beyond_luck(self) -> bool:
        """A small gate gets a hint for fewer samples than would rule luck out."""
        return (self.better_value - self.value) * self.samples >= _BEYOND_LUCK - 1e-6


_CLEAR_GAIN = 0.2

_LEAST_GAIN = 0.08
"""A gain that is enough where it also doubles the score: good models get 0.1 to 0.3 on placement."""

_BEYOND_LUCK = 5
"""How many samples must be gained. One of nine wrong frames often hits two or three."""


def better_frame(task: str, scores: Sequence[Score]) -> FrameHint | None:
    """The frame in which the same replies would score best, if that is far better."""
    form = scores[0].sample.questions[0].form
    if not isinstance(form, Places) or any(score.value is None for score in scores):
        return None
    # IoU first: a misread box often keeps its centre on a large object.
    for measure in (iou_50, accuracy) if form.wanted == "box" else (accuracy,):
        own = fmean(measure(score) or 0 for score in scores)
        if not _far_better(1, own, len(scores)):
            continue
        columns = zip(*(_in_every_frame(score, measure) for score in scores), strict=True)
        best, value = max(zip(FRAMES, map(fmean, columns), strict=True), key=lambda pair: pair[1])
        if _far_better(value, own, len(scores)):
            return FrameHint(
                task=task,
                metric=measure.__name__,
                frame=str(form.frame),
                value=own,
                better_frame=best,
                better_value=value,
                samples=len(scores),
            )
    return None


def _in_every_frame(score: Score, measure: Callable[[Score], float | None]) -> list[float]:
    form, reply = score.sample.questions[0].form, score.readings[0].reply
    assert isinstance(form, Places)
    readings = (read_reply(reply, replace(form, frame=frame)) for frame in FRAMES.values())
    return [measure(score_sample(score.sample, [reading])) or 0 for reading in readings]


def _far_better(other: float, own: float, samples: int) -> bool:
    gain = round(other - own, 9)
    large = gain >= _CLEAR_GAIN or (gain >= _LEAST_GAIN and other >= 2 * own)
    return large and gain * samples >= min(_BEYOND_LUCK, samples / 2) - 1e-6


def pointing_figures(scores: Sequence[Score]) -> dict[str, Any]:
    """The scoring rule, what one point at random scores, and the share of the places that lie off the image."""
    targets = [score.sample.truth for score in scores if isinstance(score.sample.truth, Target)]
    answers = (reading.answer for score in scores for reading in score.readings)
    off_image = [not place.centre.on_image for answer in answers if isinstance(answer, tuple) for place in answer]
    return {
        "rule": targets[0].rule.__name__ if targets else "frechet",
        "chance": fmean([target.region.area for target in targets] or [0]),
        "off_image": fmean(off_image) if off_image else 0,
    }
