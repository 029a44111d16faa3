"""Looks for a wrong coordinate frame. What it finds is shown beside a score, and never changes one."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from spatialtests.gating.results import FrameHint
from spatialtests.reading import Places, read_reply
from spatialtests.reading.frames import FRAMES
from spatialtests.records import Score
from spatialtests.scoring.samples import score_answer

_CLEAR_GAIN = 0.2
_LEAST_GAIN = 0.08
"""Enough where it also doubles the score: good models get 0.1 to 0.3 on placement."""


def better_frame(task: str, scores: Sequence[Score]) -> FrameHint | None:
    """The frame in which the same replies would score best, if that is far better."""
    form = scores[0].sample.questions[0].form
    values = [score.value for score in scores if score.value is not None]
    if not isinstance(form, Places) or len(values) < len(scores) or not _far_better(1, fmean(values)):
        return None
    by_frame = dict(zip(FRAMES, map(fmean, zip(*map(_in_every_frame, scores), strict=True)), strict=True))
    best = max(by_frame, key=by_frame.__getitem__)
    if not _far_better(by_frame[best], fmean(values)):
        return None
    return FrameHint(
        task=task, frame=str(form.frame), accuracy=fmean(values), better_frame=best, better_accuracy=by_frame[best]
    )


def _in_every_frame(score: Score) -> list[float]:
    form, reply = score.sample.questions[0].form, score.readings[0].reply
    assert isinstance(form, Places)
    readings = (read_reply(reply, replace(form, frame=frame)) for frame in FRAMES.values())
    return [score_answer(reading.answer, score.sample.truth) for reading in readings]


def _far_better(other: float, own: float) -> bool:
    return other - own >= _CLEAR_GAIN - 1e-9 or (other - own >= _LEAST_GAIN and other >= 2 * own)
