"""The steps from which parsers are composed. Each is a typed function of the canvas and of earlier steps."""

from spatialtests.pictures.operators import dimensions, layouts, marks, matching, paint, relations, strokes, whole
from spatialtests.pictures.operators.registry import OPERATORS, Need, Operator

__all__ = [
    "OPERATORS",
    "Need",
    "Operator",
    "dimensions",
    "layouts",
    "marks",
    "matching",
    "paint",
    "relations",
    "strokes",
    "whole",
]
