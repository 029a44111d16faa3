"""The same questions, with every image an even grey."""

from dataclasses import replace

import numpy as np
from PIL import Image

from spatialtests.depth_maps import DepthMap
from spatialtests.hashing import digest_of
from spatialtests.images import Header, LazyImage
from spatialtests.records import Sample, Score, Size

GREY = (128, 128, 128)


def blanked(sample: Sample) -> Sample:
    """The sizes stay, so that only the content is taken away."""
    questions = tuple(
        replace(one, images=tuple(_blank(image.size) for image in one.images)) for one in sample.questions
    )
    depth = sample.depth and _flat(sample.depth, sample.questions[0].images[0].size)
    return replace(sample, questions=questions, depth=depth)


def gain(sighted: Score, blind: Score) -> float:
    return (sighted.value or 0) - (blind.value or 0)


def _blank(size: Size) -> LazyImage:
    return LazyImage("a blank", digest_of("blank", GREY, size), lambda: Image.new("RGB", size, GREY), Header(size))


def _flat(depth: DepthMap, size: Size) -> DepthMap:
    digest = digest_of("flat depth", depth.unit, size)
    return DepthMap("a blank", digest, depth.unit, lambda: np.ones((size.height, size.width), np.float32))
