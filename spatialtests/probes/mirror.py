"""The same scene in a mirror: left and right must swap, points must mirror, and all else must stay."""

import math
import re
from dataclasses import replace

import numpy as np
from PIL import Image

from spatialtests.depth_maps import DepthMap
from spatialtests.hashing import digest_of
from spatialtests.images import Header, LazyImage
from spatialtests.reading import Choice, Count, Places
from spatialtests.records import Answer, AnswerForm, Point, Question, Sample, Score
from spatialtests.scoring.regions import Mask
from spatialtests.scoring.targets import Target

NEAR = 0.05
"""In fractions of the image: two points as near as this are the same answer."""
_SIDE = re.compile(r"\b(?:left|right)\b")


def mirrored(sample: Sample) -> Sample:
    """Where a side is the answer, the answer changes. Elsewhere the question names the other side."""
    question, truth = sample.questions[0], sample.truth
    images = tuple(map(_flipped, question.images))
    if _asks_for_a_side(question.form):
        assert isinstance(truth, str)
        truth = _in_the_mirror(truth, question.form)
    else:
        question = _of_the_other_side(question)
    if isinstance(truth, Target) and isinstance(form := question.form, Places):
        region, size = truth.region, images[0].size
        truth = replace(truth, region=Mask(digest_of("mirrored", region.stored), lambda: region.raster(size)[:, ::-1]))
        question = replace(question, form=replace(form, image=images[0]))
    depth = sample.depth and _flipped_depth(sample.depth)
    return replace(sample, questions=(replace(question, images=images),), truth=truth, depth=depth)


def agreement(plain: Score, mirror: Score) -> float:
    one, other = plain.readings[0].answer, mirror.readings[0].answer
    if one is None or other is None:
        return 0.0
    if isinstance(one, tuple) and isinstance(other, tuple):
        here, there = (Point(*np.mean([place.centre for place in places], axis=0)) for places in (one, other))
        # A model that always points at the middle would agree with its own mirror image.
        follows = math.dist((1 - here.x, here.y), there) <= NEAR < math.dist(here, there)
        return float(follows or plain.value == mirror.value == 1)
    return float(other == _in_the_mirror(one, (plain.sample.unposed or plain.sample).questions[0].form))


def _swapped(text: str) -> str:
    return _SIDE.sub(lambda side: "left" if side[0] == "right" else "right", text)


def _asks_for_a_side(form: AnswerForm) -> bool:
    return isinstance(form, Choice) and any(map(_SIDE.search, form.options))


def _in_the_mirror(answer: Answer, form: AnswerForm) -> Answer:
    if not isinstance(form, Choice):
        return answer
    return form.answers[form.options.index(_swapped(form.options[form.answers.index(str(answer))]))]


def _of_the_other_side(question: Question) -> Question:
    form = question.form
    form = replace(form, question=_swapped(form.question)) if isinstance(form, Choice | Count) else form
    parts = {name: _swapped(text) for name, text in question.parts.items()}
    return replace(question, prompt=_swapped(question.prompt), form=form, parts=parts)


def _flipped(image: LazyImage) -> LazyImage:
    def flip() -> Image.Image:
        return image.decode().transpose(Image.Transpose.FLIP_LEFT_RIGHT)

    return LazyImage(f"{image.name}, mirrored", digest_of("mirrored", image.digest), flip, Header(image.size))


def _flipped_depth(depth: DepthMap) -> DepthMap:
    return replace(depth, digest=digest_of("mirrored", depth.digest), load=lambda: depth.load()[:, ::-1].copy())
