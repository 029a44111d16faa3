"""Measures a gate's samples, as a whole and by slice."""

from collections.abc import Mapping
from contextlib import suppress

from spatialtests.answers.chance import chance_level
from spatialtests.answers.metrics import Group, Metric, Scores, Term, UndefinedMetricError
from spatialtests.benchmarks.definition import slice_values
from spatialtests.gating.gate import SHARES, Gate, slice_name
from spatialtests.gating.paired import Drop
from spatialtests.gating.results import Estimate, Figures
from spatialtests.gating.statistics import estimate


def figures_of(metrics: Mapping[str, Metric], scores: Scores) -> Figures:
    samples = [score for part in scores.values() for score in part]
    readings = [(reading, score.sample.cluster) for score in samples for reading in score.readings]
    figures = Figures(n=len(samples))
    for share in SHARES:
        terms = [Term(reading.counts_as(share), 1 / len(readings), cluster) for reading, cluster in readings]
        figures.shares[share] = estimate(terms)
    for name, metric in metrics.items():
        with suppress(UndefinedMetricError):  # An error only where it is gated.
            figures.metrics[name] = estimate_of(metric, scores)
            if (chance := chance_level(metric, scores)) is not None:
                figures.chance[name] = chance
    return figures


def estimate_of(metric: Metric, scores: Scores) -> Estimate:
    terms = metric.terms(scores)
    return Drop.of(terms).two_sided if metric.signed else estimate(terms).times(metric.scale)


def slices_of(gate: Gate, scores: Scores) -> dict[str, Figures]:
    """The figures of each slice that has samples, by its name."""
    samples = [score.sample for part in scores.values() for score in part]
    values = {key: declared or slice_values(samples, key) for key, declared in gate.definition.slices.items()}
    wanted: list[Mapping[str, str]] = [{key: value} for key in values for value in values[key]]
    wanted += [threshold.where for threshold in gate.thresholds if threshold.where]
    selected = {slice_name(where): Group(where=where).select(scores) for where in wanted}
    return {name: figures_of(gate.slice_metrics, part) for name, part in selected.items() if any(part.values())}
