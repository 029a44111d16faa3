"""Answers that are given by which part of the picture is filled."""

from collections.abc import Mapping
from typing import Literal, TypeVar

import numpy as np

from spatialtests.answers.drawn.canvas import Canvas
from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.meanings import Direction, Option
from spatialtests.answers.drawn.operators.marks import MOST_OF_THE_PAINT, only_mark
from spatialtests.answers.drawn.operators.paint import Patches
from spatialtests.answers.drawn.operators.registry import operator
from spatialtests.core.geometry import Box

Layout = Literal["corners", "strip", "halves"]

CELLS = {
    Direction.of(depth, side): Box(column / 3, row / 3, (column + 1) / 3, (row + 1) / 3)
    for row, depth in enumerate(("back", "", "front"))
    for column, side in enumerate(("left", "", "right"))
}
"""The middle one is no direction."""

_FILLED = 0.25

_CORNER, _BAND = 0.35, 0.25

Key = TypeVar("Key")


def zones(layout: Layout, count: int) -> list[Box]:
    """The zones for that many options, in their order. Each reaches the picture's edge."""
    if layout == "strip":
        return [Box(slot / count, 1 - _BAND, (slot + 1) / count, 1) for slot in range(count)]
    if layout == "halves":
        return [Box(0, 0, 0.5, _BAND), Box(0.5, 0, 1, _BAND)][:count]
    return [Box(x, y, x + _CORNER, y + _CORNER) for y in (0, 1 - _CORNER) for x in (0, 1 - _CORNER)][:count]


@operator(gives=CELLS)
def grid_direction(canvas: Canvas, patches: Patches) -> Direction:
    """The one filled outer cell of a 3 by 3 grid, whose top row is the back."""
    filled = _painted_in(canvas, patches, CELLS)
    share = max(filled.values()) * len(CELLS) / canvas.seen.sum()
    if share < _FILLED:
        raise DrawingError("no_answer_drawn", "no cell of the grid is filled")
    canvas.notes.append(f"{share:.0%} of the cell is filled")
    return _clear_winner(filled)


@operator(is_code=True)
def zone_option(canvas: Canvas, patches: Patches, *, layout: Layout) -> Option:
    """The option in whose zone the one mark lies."""
    mark, options = only_mark(canvas, patches), list(map(Option, canvas.view.options))
    filled = _painted_in(canvas, patches, dict(zip(options, zones(layout, len(options)), strict=False)))
    if max(filled.values()) < mark.area / 2:
        raise DrawingError("not_an_option", "the mark lies in no one option's zone")
    return _clear_winner(filled)


def _painted_in(canvas: Canvas, patches: Patches, boxes: Mapping[Key, Box]) -> dict[Key, int]:
    """The painted pixels in each box. Boxes divide what the picture shows, which may be a crop of the source."""
    rows, columns = (np.flatnonzero(canvas.seen.any(axis=axis)) for axis in (1, 0))
    shown = patches.pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    height, width = shown.shape
    return {
        key: int(shown[round(top * height) : round(bottom * height), round(left * width) : round(right * width)].sum())
        for key, (left, top, right, bottom) in boxes.items()
    }


def _clear_winner(filled: Mapping[Key, int]) -> Key:
    first = max(filled, key=filled.__getitem__)
    if filled[first] < MOST_OF_THE_PAINT * sum(filled.values()):
        raise DrawingError("ambiguous_marks", "more than one part is filled")
    return first
