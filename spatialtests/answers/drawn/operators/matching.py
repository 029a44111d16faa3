"""Finds the option that a picture is most like, by CLIP."""

from collections.abc import Sequence
from hashlib import sha256

from PIL import Image

from spatialtests.answers.drawn.canvas import Canvas
from spatialtests.answers.drawn.colours import Floats
from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.meanings import Option
from spatialtests.answers.drawn.operators.marks import Mark
from spatialtests.answers.drawn.operators.registry import operator
from spatialtests.core.images import LazyImage

MARGIN = 0.015

_PADDING, _LEAST_SIDE = 0.15, 48


@operator("clip", "option_images")
def likest_option_image(canvas: Canvas) -> Option:
    """The option whose picture is most like the drawn one."""
    return _most_similar(canvas, _whole(canvas), canvas.encoder.images(canvas.view.option_images))


@operator("clip")
def likest_option_text(canvas: Canvas) -> Option:
    """The option whose words best describe the drawn picture."""
    return _most_similar(canvas, _whole(canvas), canvas.encoder.texts(list(canvas.view.options.values())))


@operator("clip")
def name_marked(canvas: Canvas, mark: Mark) -> Option:
    """The option whose words best describe the part of the source that was outlined."""
    rows, columns = map(_padded, mark.window)
    crop = canvas.source[rows, columns]
    digest = sha256(str(crop.shape).encode() + crop.tobytes()).hexdigest()
    image = LazyImage("an outlined part", digest, lambda: Image.fromarray(crop))
    return _most_similar(canvas, image, canvas.encoder.texts(list(canvas.view.options.values())))


def _whole(canvas: Canvas) -> LazyImage:
    if canvas.is_blank:
        raise DrawingError("no_answer_drawn", "the picture is blank")
    return canvas.picture


def _most_similar(canvas: Canvas, image: LazyImage, options: Sequence[Floats]) -> Option:
    (drawn,) = canvas.encoder.images([image])
    cosines = {answer: float(drawn @ option) for answer, option in zip(canvas.view.options, options, strict=True)}
    first, second, *_ = sorted(cosines, key=cosines.__getitem__, reverse=True)
    margin = cosines[first] - cosines[second]
    said = f"{first} leads {second} by a margin of {margin:.3f}"
    if margin < MARGIN:
        raise DrawingError("too_close_to_call", said)
    canvas.notes.append(said)
    return Option(first)


def _padded(span: slice) -> slice:
    length = span.stop - span.start
    more = round(max(_PADDING * length, (_LEAST_SIDE - length) / 2))
    return slice(max(span.start - more, 0), span.stop + more)
