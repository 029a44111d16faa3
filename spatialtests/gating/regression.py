"""Sets a gate's scores beside the baseline's, and checks the thresholds that compare the two."""

from contextlib import suppress

from spatialtests.gate import CHANGED, Gate, Threshold
from spatialtests.gating.figures import figures_of, slices_of
from spatialtests.gating.misses import EXAMPLES, departure
from spatialtests.gating.paired import Drop
from spatialtests.gating.results import Check, Comparison, PairedTest
from spatialtests.gating.statistics import ROUNDING
from spatialtests.records import Score
from spatialtests.scoring.changes import Baseline, change_of
from spatialtests.scoring.metrics import Metric, Scores, UndefinedMetricError


def comparison_with(baseline: Baseline, gate: Gate, scores: Scores) -> Comparison:
    before = baseline.beside(scores)
    comparison = Comparison(
        model=baseline.model,
        slices=slices_of(gate, before),
        unlike=list(baseline.unlike),
        **dict(figures_of(gate.definition.metrics, before)),
    )
    for name, metric in gate.definition.metrics.items():
        with suppress(UndefinedMetricError):
            comparison.drops[name] = drop_in(metric, before, scores).estimate.times(metric.span)
    for subset, old, new in baseline.pairs(scores):
        if (change := change_of(old, new)) != "same":
            getattr(comparison, change).append(_name(gate, subset, new))
    return comparison


def drop_in(metric: Metric, before: Scores, after: Scores) -> Drop:
    """Both hold the same samples, in the same order."""
    new = metric.terms(after)
    pairs = (pair for subset in after for pair in zip(before[subset], after[subset], strict=True))
    if any((metric.value_of(one) is None) != (metric.value_of(other) is None) for one, other in pairs):
        raise UndefinedMetricError("the baseline does not have it for the same samples")
    terms = zip(metric.terms(before), new, strict=True)
    return Drop([term._replace(value=metric.loss(old.value, term.value)) for old, term in terms])


def check_against(baseline: Baseline, gate: Gate, threshold: Threshold, scores: Scores) -> Check:
    """`scores` are those of the threshold's slice."""
    paired = None
    if threshold.kind == "max_drop":
        metric = gate.metrics_in(threshold.where)[threshold.figure]
        paired = _paired_test(metric, baseline.beside(scores), scores, threshold.bound, gate.alarm_level)
        value, passed = paired.drop.value, paired.decision == "pass"
        against = [pair for pair in baseline.pairs(metric.counted(scores)) if _got_worse(metric, *pair[1:])]
    else:
        pairs = list(baseline.pairs(scores))
        against = [pair for pair in pairs if change_of(*pair[1:]) not in ("same", "reworded")]
        value = len(against) / (1 if threshold.figure == CHANGED else len(pairs))
        passed = value <= threshold.bound + ROUNDING
    listed = [] if passed else against
    examples = [departure(*pair) for pair in listed[:EXAMPLES]]
    samples = [_name(gate, subset, score) for subset, _, score in listed]
    return Check.of(threshold, value=value, passed=passed, examples=examples, paired=paired, samples=samples)


def _paired_test(metric: Metric, before: Scores, after: Scores, margin: float, alarm_level: float) -> PairedTest:
    drop, margin = drop_in(metric, before, after), margin / metric.span
    return PairedTest(
        decision=drop.decide(margin, alarm_level=alarm_level),
        drop=drop.estimate.times(metric.span),
        p_value=drop.p_value,
        alarm_level=alarm_level,
        detectable=drop.detectable(margin, alarm_level=alarm_level) * metric.span,
        lower_is_better=metric.lower_is_better,
    )


def _got_worse(metric: Metric, before: Score, after: Score) -> bool:
    return metric.loss(metric.value_of(before) or 0, metric.value_of(after) or 0) > ROUNDING


def _name(gate: Gate, subset: str, score: Score) -> str:
    return f"{subset}/{score.sample.id}" if gate.is_overall else score.sample.id
