"""Left, right, front and behind."""

from collections.abc import Mapping
from itertools import permutations, product
from statistics import fmean

from spatialtests.records import Vector
from spatialtests.scoring.scenes.truth import Relations

_AXES = {"left": (0, -1), "right": (0, 1), "front": (1, -1), "behind": (1, 1)}
RELATIONS = tuple(_AXES)
_MARGIN = 0.1

Locations = Mapping[int, Vector]
"""Of the answered objects, by the index of the true object that each is paired with."""


def relations_among(locations: Locations, count: int) -> Relations:
    """Among the indices below `count`. One that has no location has no relations."""
    return {
        name: [frozenset(other for other in range(count) if _is(name, other, one, locations)) for one in range(count)]
        for name in RELATIONS
    }


def relation_accuracy(locations: Locations, truth: Relations) -> float:
    """The official rule: the share of whole sets that are right. With n pairs, it looks at the first n indices."""
    answered = relations_among(locations, len(locations))
    units = product(RELATIONS, range(len(locations)))
    return fmean(index in locations and answered[name][index] == truth[name][index] for name, index in units)


def pairwise_relation_accuracy(locations: Locations, truth: Relations) -> float:
    """The share of ordered pairs whose true relations all hold. A lone object shows none, and scores 0."""
    held = [
        all(_is(name, other, one, locations) for name in RELATIONS if other in truth[name][one])
        for one, other in permutations(locations, 2)
    ]
    return fmean(held) if held else 0.0


def _is(relation: str, other: int, one: int, locations: Locations) -> bool:
    """As in "other is left of one"."""
    axis, sign = _AXES[relation]
    return one in locations and other in locations and sign * (locations[other][axis] - locations[one][axis]) > _MARGIN
