"""One scene's measures, each from 0 to 1: distances, overlaps and relations."""

from collections.abc import Mapping, Sequence
from itertools import permutations, product
from statistics import fmean

from spatialtests.answers.scene.matching import Pair, distances, shared_traits
from spatialtests.answers.scene.objects import TRAITS, Relations, Scene, TrueScene
from spatialtests.answers.scene.silhouettes import overlaps, visible_parts
from spatialtests.core.geometry import Vector

OF_PAIRS = ("box_iou", "mask_iou", "dice", "edge_score", "relation_accuracy", "pairwise_relation_accuracy")
"""Like `paired_distance`, these say nothing of the objects that have no partner."""

OF_THE_LIST = ("recall", "precision", "valid_rate")

INVALID = {
    **dict.fromkeys(("accuracy", *OF_PAIRS, *OF_THE_LIST), 0.0),
    **dict.fromkeys(("pixel_distance", "paired_distance"), 1.0),
}


def measure_scene(answer: Scene, truth: TrueScene, pairs: Sequence[Pair]) -> dict[str, float]:
    if not pairs:
        return INVALID | {"valid_rate": 1.0}
    table = distances(answer, truth)
    apart = [float(table[pair]) for pair in pairs]
    traits = shared_traits(answer, truth) / len(TRAITS)
    credits = [float(traits[pair] * (1 - table[pair])) for pair in pairs]
    locations = {pair.true: answer.objects[pair.answered].location for pair in pairs}
    seen, shown = visible_parts(answer.objects, truth.shape_camera), visible_parts(truth.objects, truth.camera)
    alike = [overlaps(seen[pair.answered], shown[pair.true]) for pair in pairs]
    return {
        # An object that is missing or made up earns nothing.
        "accuracy": sum(credits) / max(table.shape),
        "pixel_distance": with_unpaired(fmean(apart), len(pairs) / max(table.shape)),
        "paired_distance": fmean(apart),
        **{name: fmean(overlap[name] for overlap in alike) for name in alike[0]},
        "relation_accuracy": relation_accuracy(locations, truth.relations),
        "pairwise_relation_accuracy": pairwise_relation_accuracy(locations, truth.relations),
        "recall": len(pairs) / len(truth.objects),
        "precision": len(pairs) / len(answer.objects),
        "valid_rate": 1.0,
    }


def with_unpaired(paired_distance: float, share_paired: float) -> float:
    """The mean distance over the longer of the two lists, in which an object without a partner is a diagonal away."""
    return share_paired * paired_distance + (1 - share_paired)


_AXES = {"left": (0, -1), "right": (0, 1), "front": (1, -1), "behind": (1, 1)}

RELATIONS = tuple(_AXES)

_MARGIN = 0.1

Locations = Mapping[int, Vector]
"""Where the answered objects are, by the index of the true object that each is paired with."""


def relations_among(locations: Locations, count: int) -> Relations:
    """The relations among the indices below `count`. One that has no location has none."""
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
    """Whether the relation holds, as in "other is left of one"."""
    axis, sign = _AXES[relation]
    return one in locations and other in locations and sign * (locations[other][axis] - locations[one][axis]) > _MARGIN
