"""Turns what a parser found into the typed answer that a text reader would give."""

import math

from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.meanings import KINDS, Length, Option, meanings
from spatialtests.answers.drawn.operators.strokes import Path
from spatialtests.answers.drawn.view import DrawableForm, View
from spatialtests.answers.form import Answer
from spatialtests.answers.measurement.quantities import known_unit
from spatialtests.answers.places.targets import Area
from spatialtests.core.geometry import Point

_WITH_OPTIONS: tuple[DrawableForm, ...] = ("choice", "yes_no")

OUTPUTS: dict[type, tuple[DrawableForm, ...]] = {
    **dict.fromkeys((Option, *KINDS), _WITH_OPTIONS),
    int: ("count", "choice"),
    Length: (*_WITH_OPTIONS, "length"),
    Point: ("point",),
    Area: ("point",),
    Path: ("path",),
}
"""The answer forms that each type of value can serve."""

_FARTHEST_RATIO = 2


def as_answer(value: object, view: View) -> Answer:
    match value:
        case Point():
            return (value,)
        case Path(points):
            return points
        case Option(answer):
            return answer
        case Area():
            return value
        case int() if view.form == "count":
            return value
        case Length(centimetres) if view.form == "length":
            return known_unit("cm").times(centimetres)
        case Length():
            return _nearest_length(value, view)
    for answer, meaning in meanings(view.options, type(value)).items():
        if meaning == value:
            return answer
    raise DrawingError("not_an_option", f"the picture says {str(value) or 'the middle'}")


def _nearest_length(length: Length, view: View) -> str:
    options = meanings(view.options, Length).items()
    errors = {
        answer: abs(math.log(option.centimetres / length.centimetres))
        for answer, option in options
        if isinstance(option, Length)
    }
    first, second, *_ = sorted(errors, key=errors.__getitem__)
    if errors[first] >= math.log(_FARTHEST_RATIO) or math.isclose(errors[first], errors[second]):
        raise DrawingError("not_an_option", f"the picture says {length}")
    return first
