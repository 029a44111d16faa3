"""Draws any given answer as a protocol's primitive asks, to test a parser without a generator."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from spatialtests.answers.drawn.alignment import with_long_side
from spatialtests.answers.drawn.canvas import SIDE
from spatialtests.answers.drawn.colours import COLOUR_NAMES, PAINTS, Bits, Paint, names_of
from spatialtests.answers.drawn.form import Drawn
from spatialtests.answers.drawn.meanings import Colour, Direction, Length, meanings
from spatialtests.answers.drawn.operators.layouts import CELLS, zones
from spatialtests.answers.drawn.operators.marks import MOST_MARKS
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.answers.drawn.view import View
from spatialtests.answers.form import Answer
from spatialtests.answers.measurement.quantities import Quantity
from spatialtests.answers.places.targets import Area, Target, TruePath
from spatialtests.answers.sample import Sample
from spatialtests.core.geometry import Box, Point, Size
from spatialtests.core.regions import Mask

_RADIUS = 9

_OFFSETS = {"left": (-0.3, 0), "right": (0.3, 0), "above": (0, -0.3), "below": (0, 0.3)}

_OFFSETS |= {"near": (0.12, 0), "far": (0.35, 0.3), "overlapping": (0.02, 0.02)}


class CannotDrawError(Exception):
    """Only a real generator could draw this answer."""


@dataclass
class _Drawing:
    """A synthetic picture while it is being drawn."""

    protocol: VisualProtocol
    view: View
    image: Image.Image
    colour: tuple[int, int, int]

    @property
    def pen(self) -> ImageDraw.ImageDraw:
        return ImageDraw.Draw(self.image, "RGBA")

    def at(self, *fractions: float) -> list[float]:
        return [fraction * self.image.size[index % 2] for index, fraction in enumerate(fractions)]

    def disc(self, point: Point, paint: Paint | None = None) -> None:
        x, y = self.at(*point)
        colour = PAINTS[paint].rgb if paint else self.colour
        self.pen.ellipse((x - _RADIUS, y - _RADIUS, x + _RADIUS, y + _RADIUS), colour)

    def outline(self, x: float, y: float, paint: Paint) -> None:
        self.pen.rectangle(self.at(x - 0.05, y - 0.05, x + 0.05, y + 0.05), outline=PAINTS[paint].rgb, width=4)

    def meaning(self, answer: Answer, kind: type) -> object:
        if (found := meanings(self.view.options, kind).get(str(answer))) is None:
            raise CannotDrawError
        return found


def drawn(protocol: VisualProtocol, view: View, answer: Answer) -> Image.Image:
    if protocol.primitive is None or protocol.primitive.shape not in _PAINTERS:
        raise CannotDrawError
    drawing = _Drawing(protocol, view, source_of(view), PAINTS[protocol.primitive.colour].rgb)
    _PAINTERS[protocol.primitive.shape](drawing, answer)
    return drawing.image


def source_of(view: View) -> Image.Image:
    return Image.fromarray(with_long_side(np.asarray(view.images[0].decode()), SIDE))


def deepest_in(pixels: Bits) -> Point:
    if not pixels.any():
        raise CannotDrawError
    depth = ndimage.distance_transform_edt(np.pad(pixels, 1))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), pixels.shape[1])
    return Point((column + 0.5) / pixels.shape[1], (row + 0.5) / pixels.shape[0])


def _dot(drawing: _Drawing, answer: Answer) -> None:
    if isinstance(answer, tuple):
        drawing.disc(answer[0].centre)
    elif isinstance(answer, int) or drawing.protocol.output is int:
        _counted(drawing, answer)
    else:
        colour = COLOUR_NAMES.index(str(drawing.meaning(answer, Colour)))
        drawing.disc(deepest_in(names_of(np.asarray(drawing.image)) == colour))


def _counted(drawing: _Drawing, answer: Answer) -> None:
    count = answer if isinstance(answer, int) else drawing.meaning(answer, int)
    shape = drawing.protocol.primitive and drawing.protocol.primitive.shape
    if not isinstance(count, int) or count > MOST_MARKS or (not count and shape == "board"):
        raise CannotDrawError
    if not count:
        _greyed(drawing)
        return
    if shape == "board":
        drawing.image.paste("white", (0, 0, *drawing.image.size))
    across = math.ceil(math.sqrt(count))
    for index in range(count):
        point = Point((index % across + 0.5) / across, (index // across + 0.5) / across)
        x, y = drawing.at(*point)
        spokes = ((_RADIUS * (0.7 if tip % 2 else 1.6), tip * math.pi / 5) for tip in range(10))
        if shape == "stars":
            drawing.pen.polygon(
                [(x + r * math.sin(turn), y - r * math.cos(turn)) for r, turn in spokes], drawing.colour
            )
        else:
            drawing.disc(point)


def _greyed(drawing: _Drawing) -> None:
    drawing.image = drawing.image.convert("L").point(lambda level: level // 2).convert("RGB")


def _line(drawing: _Drawing, answer: Answer) -> None:
    if not isinstance(answer, tuple) or len(answer) < 2:
        raise CannotDrawError
    drawing.pen.line(drawing.at(*(number for place in answer for number in place.centre)), drawing.colour, 6, "curve")


def _mask(drawing: _Drawing, answer: Answer) -> None:
    if not isinstance(answer, Area):
        raise CannotDrawError
    drawing.image = Image.fromarray(answer.mask.raster(Size(*drawing.image.size))).convert("RGB")


def _cell(drawing: _Drawing, answer: Answer) -> None:
    direction = drawing.meaning(answer, Direction)
    if not isinstance(direction, Direction) or direction not in CELLS:
        raise CannotDrawError
    drawing.pen.rectangle(drawing.at(*CELLS[direction]), drawing.colour)


def _code(drawing: _Drawing, answer: Answer) -> None:
    options = list(drawing.view.options)
    x, y = zones(drawing.protocol.layout, len(options))[options.index(str(answer))].centre
    drawing.pen.rectangle(drawing.at(*Box(x - 0.025, y - 0.025, x + 0.025, y + 0.025)), drawing.colour)


def _depth(drawing: _Drawing, answer: Answer) -> None:
    if (nearest := drawing.view.anchors.get(str(answer))) is None:
        raise CannotDrawError
    (x, y), (rows, columns) = drawing.at(*nearest), np.indices(drawing.image.size[::-1])
    levels = 240 - 12 * np.sqrt(np.hypot(columns - x, rows - y))
    levels = 255 - levels.clip(0) if drawing.view.asks_for_the_farthest else levels
    drawing.image = Image.fromarray(levels.clip(0).astype(np.uint8)).convert("RGB")


def _tint(drawing: _Drawing, answer: Answer) -> None:
    if drawing.meaning(answer, bool):
        drawing.pen.rectangle(drawing.at(0.2, 0.3, 0.6, 0.7), (*drawing.colour, 140))
    else:
        _greyed(drawing)


def _outlines(drawing: _Drawing, answer: Answer) -> None:
    if (offset := _OFFSETS.get(str(drawing.meaning(answer, Direction)))) is None:
        raise CannotDrawError
    drawing.outline(0.5, 0.5, "cyan")
    drawing.outline(0.5 + offset[0], 0.5 + offset[1], "magenta")


def _zone(drawing: _Drawing, answer: Answer) -> None:
    drawing.pen.rectangle(drawing.at(0.1, 0.2, 0.45, 0.8), (*PAINTS["green"].rgb, 140))
    drawing.disc(Point(0.25 if drawing.meaning(answer, bool) else 0.8, 0.5), "magenta")
    drawing.disc(Point(0.55, 0.5), "cyan")


def _tag(drawing: _Drawing, answer: Answer) -> None:
    drawing.outline(0.5, 0.4, "magenta")
    drawing.pen.line(drawing.at(0.35, 0.5, 0.65, 0.5), PAINTS["yellow"].rgb, 6)
    x, y = drawing.at(0.5, 0.5)
    drawing.pen.rectangle((x - 90, y + 15, x + 90, y + 65), "white", "black", 2)
    length = Length(round(answer.value * 100, 1)) if isinstance(answer, Quantity) else drawing.meaning(answer, Length)
    drawing.pen.text((x, y + 40), str(length), "black", anchor="mm", font_size=30)


def _view(drawing: _Drawing, answer: Answer) -> None:
    if not drawing.view.option_images:
        raise CannotDrawError
    option = drawing.view.option_images[list(drawing.view.options).index(str(answer))]
    drawing.image = ImageOps.contain(option.decode(), (SIDE, SIDE))


_PAINTERS: dict[str, Callable[[_Drawing, Answer], None]] = {
    "dot": _dot,
    "stars": _counted,
    "board": _counted,
    "line": _line,
    "mask": _mask,
    "cell": _cell,
    "code": _code,
    "depth": _depth,
    "tint": _tint,
    "outlines": _outlines,
    "zone": _zone,
    "tag": _tag,
    "view": _view,
}

_GRID = Size(384, 384)


def answer_to(sample: Sample, form: Drawn, *, right: bool) -> Answer:
    truth = sample.truth
    if isinstance(truth, Target):
        pixels = truth.region.raster(_GRID) == right
        place, mask = deepest_in(pixels), Mask.of(pixels)
        return Area(mask.digest, mask) if form.wants_an_area else (place,)
    if isinstance(truth, TruePath) and (truth.can_be_drawn or not right):
        start, end = truth.points[0], truth.points[-1]
        return truth.points if right else (start, Point(*(0.98 if at < 0.5 else 0.02 for at in end)))
    if isinstance(truth, Quantity):
        return truth if right else Quantity(truth.value * 10, truth.unit)
    if isinstance(truth, int):
        return truth if right else truth + 1
    others = [answer for answer in form.view.options if answer != truth]
    if isinstance(truth, str) and others:
        return truth if right else others[0]
    raise CannotDrawError
