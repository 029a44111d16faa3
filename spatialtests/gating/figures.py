"""Measures a gate's samples, as a whole and by slice."""

from collections.abc import Mapping
from contextlib import suppress

from spatialtests.gating.gate import SHARES, Gate, slice_name
from spatialtests.gating.results import Figures
from spatialtests.gating.statistics import estimate
from spatialtests.scoring.metrics import Metric, Pool, Scores, Term, UndefinedMetricError


def figures_of(metrics: Mapping[str, Metric], scores: Scores) -> Figures:
    samples = [score for part in scores.values() for score in part]
    outcomes = [(reading.outcome, score.sample.cluster) for score in samples for reading in score.readings]
    figures = Figures(n=len(samples))
    for share in SHARES:
        terms = [Term(outcome == share, 1 / len(outcomes), cluster) for outcome, cluster in outcomes]
        figures.shares[share] = estimate(terms)
    for name, metric in metrics.items():
        with suppress(UndefinedMetricError):  # An error only where it is gated.
            figures.metrics[name] = estimate(metric.terms(scores)).times(metric.scale)
    return figures


def slices_of(gate: Gate, scores: Scores) -> dict[str, Figures]:
    """Each slice that has samples."""
    wanted: list[Mapping[str, str]] = [{key: one} for key, values in gate.definition.slices.items() for one in values]
    wanted += [threshold.where for threshold in gate.thresholds if threshold.where]
    selected = {slice_name(where): Pool(where=where).select(scores) for where in wanted}
    return {name: figures_of(gate.slice_metrics, part) for name, part in selected.items() if any(part.values())}
