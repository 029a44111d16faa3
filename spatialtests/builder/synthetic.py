"""Draws any given answer as a protocol's primitive asks, to test a parser without a generator."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from spatialtests.pictures.alignment import with_long_side
from spatialtests.pictures.canvas import SIDE
from spatialtests.pictures.colours import COLOUR_NAMES, PAINTS, Bits, Paint, names_of
from spatialtests.pictures.meanings import Colour, Direction, Length, meanings
from spatialtests.pictures.operators.layouts import CELLS, zones
from spatialtests.pictures.operators.marks import MOST_MARKS
from spatialtests.pictures.protocol import VisualProtocol
from spatialtests.pictures.view import View
from spatialtests.records import Answer, Area, Box, Point, Size

_RADIUS = 9
_OFFSETS = {"left": (-0.3, 0), "right": (0.3, 0), "above": (0, -0.3), "below": (0, 0.3)}
_OFFSETS |= {"near": (0.12, 0), "far": (0.35, 0.3), "overlapping": (0.02, 0.02)}


class CannotDrawError(Exception):
    """Only a real generator could draw this answer."""


@dataclass
class _Easel:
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
        self.pen.ellipse(
            (x - _RADIUS, y - _RADIUS, x + _RADIUS, y + _RADIUS), PAINTS[paint].rgb if paint else self.colour
        )

    def outline(self, x: float, y: float, paint: Paint) -> None:
        self.pen.rectangle(self.at(x - 0.05, y - 0.05, x + 0.05, y + 0.05), outline=PAINTS[paint].rgb, width=4)

    def meaning(self, answer: Answer, kind: type) -> object:
        if (found := meanings(self.view.options, kind).get(str(answer))) is None:
            raise CannotDrawError
        return found


def drawn(protocol: VisualProtocol, view: View, answer: Answer) -> Image.Image:
    if protocol.primitive is None or protocol.primitive.shape not in _PAINTERS:
        raise CannotDrawError
    easel = _Easel(protocol, view, source_of(view), PAINTS[protocol.primitive.colour].rgb)
    _PAINTERS[protocol.primitive.shape](easel, answer)
    return easel.image


def source_of(view: View) -> Image.Image:
    return Image.fromarray(with_long_side(np.asarray(view.images[0].decode()), SIDE))


def deepest_in(pixels: Bits) -> Point:
    if not pixels.any():
        raise CannotDrawError
    depth = ndimage.distance_transform_edt(np.pad(pixels, 1))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), pixels.shape[1])
    return Point((column + 0.5) / pixels.shape[1], (row + 0.5) / pixels.shape[0])


def _dot(easel: _Easel, answer: Answer) -> None:
    if isinstance(answer, tuple):
        easel.disc(answer[0].centre)
    elif isinstance(answer, int) or easel.protocol.output is int:
        _counted(easel, answer)
    else:
        easel.disc(
            deepest_in(names_of(np.asarray(easel.image)) == COLOUR_NAMES.index(str(easel.meaning(answer, Colour))))
        )


def _counted(easel: _Easel, answer: Answer) -> None:
    count = answer if isinstance(answer, int) else easel.meaning(answer, int)
    shape = easel.protocol.primitive and easel.protocol.primitive.shape
    if not isinstance(count, int) or count > MOST_MARKS or (not count and shape == "board"):
        raise CannotDrawError
    if not count:
        return _greyed(easel)
    if shape == "board":
        easel.image.paste("white", (0, 0, *easel.image.size))
    across = math.ceil(math.sqrt(count))
    for index in range(count):
        point = Point((index % across + 0.5) / across, (index // across + 0.5) / across)
        x, y = easel.at(*point)
        spokes = ((_RADIUS * (0.7 if tip % 2 else 1.6), tip * math.pi / 5) for tip in range(10))
        if shape == "stars":
            easel.pen.polygon([(x + r * math.sin(turn), y - r * math.cos(turn)) for r, turn in spokes], easel.colour)
        else:
            easel.disc(point)
    return None


def _greyed(easel: _Easel) -> None:
    easel.image = easel.image.convert("L").point(lambda level: level // 2).convert("RGB")


def _line(easel: _Easel, answer: Answer) -> None:
    if not isinstance(answer, tuple) or len(answer) < 2:
        raise CannotDrawError
    easel.pen.line(easel.at(*(number for place in answer for number in place.centre)), easel.colour, 6, "curve")


def _mask(easel: _Easel, answer: Answer) -> None:
    if not isinstance(answer, Area):
        raise CannotDrawError
    easel.image = Image.fromarray(answer.mask.raster(Size(*easel.image.size))).convert("RGB")


def _cell(easel: _Easel, answer: Answer) -> None:
    direction = easel.meaning(answer, Direction)
    if not isinstance(direction, Direction) or direction not in CELLS:
        raise CannotDrawError
    easel.pen.rectangle(easel.at(*CELLS[direction]), easel.colour)


def _code(easel: _Easel, answer: Answer) -> None:
    options = list(easel.view.options)
    x, y = zones(easel.protocol.layout, len(options))[options.index(str(answer))].centre
    easel.pen.rectangle(easel.at(*Box(x - 0.025, y - 0.025, x + 0.025, y + 0.025)), easel.colour)


def _depth(easel: _Easel, answer: Answer) -> None:
    if (nearest := easel.view.anchors.get(str(answer))) is None:
        raise CannotDrawError
    (x, y), (rows, columns) = easel.at(*nearest), np.indices(easel.image.size[::-1])
    levels = 240 - 12 * np.sqrt(np.hypot(columns - x, rows - y))
    levels = 255 - levels.clip(0) if easel.view.asks_for_the_farthest else levels
    easel.image = Image.fromarray(levels.clip(0).astype(np.uint8)).convert("RGB")


def _tint(easel: _Easel, answer: Answer) -> None:
    if easel.meaning(answer, bool):
        easel.pen.rectangle(easel.at(0.2, 0.3, 0.6, 0.7), (*easel.colour, 140))
    else:
        _greyed(easel)


def _outlines(easel: _Easel, answer: Answer) -> None:
    if (offset := _OFFSETS.get(str(easel.meaning(answer, Direction)))) is None:
        raise CannotDrawError
    easel.outline(0.5, 0.5, "cyan")
    easel.outline(0.5 + offset[0], 0.5 + offset[1], "magenta")


def _zone(easel: _Easel, answer: Answer) -> None:
    easel.pen.rectangle(easel.at(0.1, 0.2, 0.45, 0.8), (*PAINTS["green"].rgb, 140))
    easel.disc(Point(0.25 if easel.meaning(answer, bool) else 0.8, 0.5), "magenta")
    easel.disc(Point(0.55, 0.5), "cyan")


def _tag(easel: _Easel, answer: Answer) -> None:
    easel.outline(0.5, 0.4, "magenta")
    easel.pen.line(easel.at(0.35, 0.5, 0.65, 0.5), PAINTS["yellow"].rgb, 6)
    x, y = easel.at(0.5, 0.5)
    easel.pen.rectangle((x - 90, y + 15, x + 90, y + 65), "white", "black", 2)
    easel.pen.text((x, y + 40), str(easel.meaning(answer, Length)), "black", anchor="mm", font_size=30)


def _view(easel: _Easel, answer: Answer) -> None:
    if not easel.view.option_images:
        raise CannotDrawError
    easel.image = ImageOps.contain(
        easel.view.option_images[list(easel.view.options).index(str(answer))].decode(), (SIDE, SIDE)
    )


_PAINTERS: dict[str, Callable[[_Easel, Answer], None]] = {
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
