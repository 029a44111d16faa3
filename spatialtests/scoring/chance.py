"""What guessing would score."""

from collections import Counter
from collections.abc import Sequence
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

_FEWEST_OTHER_TRUTHS = 3
"""With fewer truths that differ from the commonest, not even a perfect score can be told from a blind one."""


def with_chance(scores: Sequence[Score]) -> list[Score]:
    """A subset's scores, each with what a guess would get on it.

    The guess is an option or a point at random, the subset's commonest count or its median measurement, a path that
    stands still, or a scene's objects piled up. Free text has none.
    """
    counts = Counter(score.sample.truth for score in scores if isinstance(score.sample.truth, int))
    commonest = max(counts, key=counts.__getitem__, default=None)
    sizes = [(one.value, one.unit) for score in scores if (one := getattr(score.sample.truth, "quantity", None))]
    middle = Quantity(*median_low(sizes)) if sizes else None

    def guessed(score: Score) -> dict[str, float]:
        form, truth = (score.sample.unposed or score.sample).questions[0].form, score.sample.truth
        if isinstance(truth, Target):
            area = 0 if truth.rule is boxes_overlapping else truth.region.area
            return {"accuracy": area, "mask_iou": area} if "mask_iou" in score.measures else {"accuracy": area}
        if isinstance(truth, TrueQuantity):
            return {"accuracy": truth.score(middle), "relative_error": truth.relative_error(middle)}
        if isinstance(truth, TruePath):
            still = truth.measures(truth.points[:1])
            return {"accuracy": still["stand_still"], "frechet_distance": still["frechet_distance"]}
        if isinstance(truth, TrueScene):
            return {"accuracy": (pile := piled_up(truth)), "pixel_distance": 1 - pile}
        if isinstance(form, Choice):
            return {"accuracy": 1 / len(form.options)}
        if isinstance(form, FreeText):
            return {}
        return {"accuracy": 0.5 if isinstance(form, YesNo) else float(truth == commonest)}

    return [replace(score, chance=guessed(score)) for score in scores]


def chance_level(metric: Metric, scores: Scores) -> float | None:
    """The metric's value for guesses, or None if no sample knows it."""
    name = metric.of_sample.__name__
    if not any(name in score.chance for part in scores.values() for score in part):
        return None
    guesses = Metric(metric.average, lambda score: score.chance.get(name, metric.worst))
    return fsum(term.value * term.weight for term in guesses.terms(scores)) * metric.scale


def shuffled_level(metric: Metric, scores: Scores) -> float:
    """The accuracy of the model's own answers if they were dealt out at random, or 0 for another metric.

    Where one truth is commoner than the others, a blind model that favours it scores this, and beats chance.
    """
    if metric.of_sample is not accuracy:
        return 0
    expected = {subset: _shuffled(part) for subset, part in scores.items()}
    return fsum(term.value * term.weight for term in metric.terms(expected))


def _shuffled(scores: Sequence[Score]) -> list[Score]:
    """Each score as the share of the answers that equal its truth. Only options, yes or no and counts can be equal."""
    exact = [score for score in scores if isinstance(score.sample.truth, str | int) and len(score.readings) == 1]
    truths = Counter(score.sample.truth for score in exact)
    if len(exact) - max(truths.values(), default=0) < _FEWEST_OTHER_TRUTHS:
        return [replace(score, value=0) for score in scores]
    answers = Counter(score.readings[0].answer for score in exact)
    shares = {score.sample.id: answers[score.sample.truth] / len(exact) for score in exact}  # type: ignore[index]
    return [replace(score, value=shares.get(score.sample.id, 0)) for score in scores]


def piled_up(truth: TrueScene) -> float:
    """The accuracy of naming every object rightly, and placing them all at the origin."""
    pile = Scene(tuple(replace(one, location=(0, 0, one.radius)) for one in truth.objects))
    return 1 - float(distances(pile, truth).diagonal().mean())
