"""Looks for a wrong coordinate frame. What it finds is shown beside a score, and never changes one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from spatialtests.gating.results import FrameHint
from spatialtests.reading import Places, read_reply
from spatialtests.reading.frames import FRAMES
from spatialtests.records import Score
from spatialtests.scoring.samples import accuracy, iou_50, score_sample

_CLEAR_GAIN = 0.2
_LEAST_GAIN = 0.08
"""Enough where it also doubles the score: good models get 0.1 to 0.3 on placement."""
_BEYOND_LUCK = 5
"""Samples gained. One of nine wrong frames often hits two or three."""

Measure = Callable[[Score], float | None]


def better_frame(task: str, scores: Sequence[Score]) -> FrameHint | None:
    """The frame in which the same replies would score best, if that is far better."""
    form = scores[0].sample.questions[0].form
    if not isinstance(form, Places) or any(score.value is None for score in scores):
        return None
    # IoU first: a misread box often keeps its centre on a large object.
    for measure in (iou_50, accuracy) if form.wanted == "box" else (accuracy,):
        if not _far_better(1, own := fmean(measure(score) or 0 for score in scores), len(scores)):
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
            )
    return None


def _in_every_frame(score: Score, measure: Measure) -> list[float]:
    form, reply = score.sample.questions[0].form, score.readings[0].reply
    assert isinstance(form, Places)
    readings = (read_reply(reply, replace(form, frame=frame)) for frame in FRAMES.values())
    return [measure(score_sample(score.sample, [reading])) or 0 for reading in readings]


def _far_better(other: float, own: float, samples: int) -> bool:
    gain = round(other - own, 9)
    large = gain >= _CLEAR_GAIN or (gain >= _LEAST_GAIN and other >= 2 * own)
    return large and gain * samples >= min(_BEYOND_LUCK, samples / 2) - 1e-6
