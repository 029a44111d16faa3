"""What Where2Place, RoboAfford and Point-Bench share: their format instruction, and their rule for masks."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from spatialtests.answers.places.embodied import FramedPlaces
from spatialtests.answers.places.prompts import SUFFIX
from spatialtests.answers.sample import Question
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Mask

SEVERAL_POINTS = SUFFIX.replace("[(x1, y1)]", "[(x1, y1), (x2, y2), ...]")

_INSTRUCTION_START = "Your answer should be formatted"

_HALF = 127


def ask_for_points(text: str, photo: LazyImage, *, boxes_count: bool) -> Question:
    """Where2Place's prompt, whichever format instruction the row's `text` has. So it always asks for 0 to 1."""
    request = text.partition(_INSTRUCTION_START)[0].strip()
    prompt = text if text.endswith(SEVERAL_POINTS) else f"{request} {SEVERAL_POINTS}"
    form = FramedPlaces(photo, boxes_count=boxes_count, question=request)
    return Question(prompt, (photo,), form, {"question": request})


def bright_part(mask: LazyImage, photo: LazyImage) -> Mask:
    """The pixels that have a channel above half. Those above 0 would take in the noise of a JPEG."""
    return Mask(mask.digest, partial(_bright_pixels, mask, photo))


def _bright_pixels(mask: LazyImage, photo: LazyImage) -> NDArray[np.bool_]:
    bands = mask.decode_as_layer_of(photo).convert("RGB").split()
    return np.asarray(np.logical_or.reduce([np.asarray(band) > _HALF for band in bands]))
