"""What guessing would score."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum
from statistics import median_low

from spatialtests.reading import Choice, FreeText, YesNo
from spatialtests.records import Quantity, Scene, Score
from spatialtests.scoring.metrics import Metric, Scores
from spatialtests.scoring.paths import TruePath
from spatialtests.scoring.quantities import TrueQuantity
from spatialtests.scoring.samples import accuracy
from spatialtests.scoring.scenes.matching import distances
from spatialtests.scoring.scenes.truth import TrueScene
from spatialtests.scoring.targets import Target, boxes_overlapping


def chance_levels(metrics: Mapping[str, Metric], scores: Scores) -> dict[str, float]:
    """For each of the metrics that averages accuracy. Free text has no such level."""
    if any(isinstance(one.sample.questions[0].form, FreeText) for part in scores.values() for one in part):
        return {}
    guessed = {subset: _guessed(part) for subset, part in scores.items()}
    return {
        name: fsum(term.value * term.weight for term in metric.terms(guessed))
        for name, metric in metrics.items()
        if metric.of_sample is accuracy
    }


def piled_up(truth: TrueScene) -> float:
    """The accuracy of naming every object rightly, and placing them all at the origin."""
    pile = Scene(tuple(replace(one, location=(0, 0, one.radius)) for one in truth.objects))
    return 1 - float(distances(pile, truth).diagonal().mean())


def _guessed(scores: Sequence[Score]) -> list[Score]:
    """An option or a point at random. A count has no options, so the guess is the subset's commonest.

    A path stands still, and a measurement is the median.
    """
    counts = Counter(score.sample.truth for score in scores if isinstance(score.sample.truth, int))
    commonest = max(counts, key=counts.__getitem__, default=None)
    sizes = [(one.value, one.unit) for score in scores if (one := getattr(score.sample.truth, "quantity", None))]
    middle = Quantity(*median_low(sizes)) if sizes else None

    def chance(score: Score) -> float:
        form, truth = (score.sample.unposed or score.sample).questions[0].form, score.sample.truth
        if isinstance(truth, Target):
            return 0 if truth.rule is boxes_overlapping else truth.region.area
        if isinstance(truth, TrueQuantity):
            return truth.score(middle)
        if isinstance(truth, TruePath):
            return score.measures["stand_still"]
        if isinstance(truth, TrueScene):
            return piled_up(truth)
        if isinstance(form, Choice):
            return 1 / len(form.options)
        return 0.5 if isinstance(form, YesNo) else float(truth == commonest)

    return [replace(score, value=chance(score)) for score in scores]
