"""Measures a gate's samples, as a whole and by slice."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from spatialtests.answers.chance import chance_level
from spatialtests.answers.metrics import Group, Metric, Scores, Term, UndefinedMetricError
from spatialtests.answers.sample import Score
from spatialtests.benchmarks.definition import slice_values
from spatialtests.gating.gate import SHARES, Gate, slice_name
from spatialtests.gating.paired import Drop
from spatialtests.gating.results import Estimate, Figures
from spatialtests.gating.statistics import estimate


def figures_of(metrics: Mapping[str, Metric], scores: Scores) -> Figures:
    samples = [score for part in scores.values() for score in part]
    figures = Figures(n=len(samples), shares={share: estimate(_terms_of(share, samples)) for share in SHARES})
    for name, metric in metrics.items():
        with suppress(UndefinedMetricError):  # An error only where it is gated.
            figures.metrics[name] = estimate_of(metric, scores)
            if (chance := chance_level(metric, scores)) is not None:
                figures.chance[name] = chance
    return figures


def _terms_of(share: str, scores: Sequence[Score]) -> list[Term]:
    """A term for each reply, which is 1 if it counts towards the share."""
    weight = 1 / max(sum(len(score.readings) for score in scores), 1)
    return [Term(one.counts_as(share), weight, score.sample.cluster) for score in scores for one in score.readings]


def estimate_of(metric: Metric, scores: Scores) -> Estimate:
    terms = metric.terms(scores)
    return Drop.of(terms).two_sided if metric.signed else estimate(terms).times(metric.scale)


def slices_of(gate: Gate, scores: Scores) -> dict[str, Figures]:
    """The figures of each slice that has samples, by its name."""
    return {name: figures_of(gate.slice_metrics, part) for name, part in by_slice(gate, scores).items()}


def by_slice(gate: Gate, scores: Scores) -> dict[str, Scores]:
    """The scores of each slice that has samples, by its name."""
    samples = [score.sample for part in scores.values() for score in part]
    values = {key: declared or slice_values(samples, key) for key, declared in gate.definition.slices.items()}
    wanted: list[Mapping[str, str]] = [{key: value} for key in values for value in values[key]]
    wanted += [threshold.where for threshold in gate.thresholds if threshold.where]
    selected = {slice_name(where): Group(where=where).select(scores) for where in wanted}
    return {name: part for name, part in selected.items() if any(part.values())}
