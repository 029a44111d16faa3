"""One scene's measures, each from 0 to 1."""

from collections.abc import Sequence
from statistics import fmean

from spatialtests.reading.traits import TRAITS
from spatialtests.records import Scene
from spatialtests.scoring.scenes.matching import Pair, distances, shared_traits
from spatialtests.scoring.scenes.relations import pairwise_relation_accuracy, relation_accuracy
from spatialtests.scoring.scenes.silhouettes import overlaps, visible_parts
from spatialtests.scoring.scenes.truth import TrueScene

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
        **{name: fmean(one[name] for one in alike) for name in alike[0]},
        "relation_accuracy": relation_accuracy(locations, truth.relations),
        "pairwise_relation_accuracy": pairwise_relation_accuracy(locations, truth.relations),
        "recall": len(pairs) / len(truth.objects),
        "precision": len(pairs) / len(answer.objects),
        "valid_rate": 1.0,
    }


def with_unpaired(paired_distance: float, share_paired: float) -> float:
    """The mean distance over the longer of the two lists, in which an object without a partner is a diagonal away."""
    return share_paired * paired_distance + (1 - share_paired)
