"""Compares a gate's scores with the baseline's, and checks the thresholds on that comparison."""

from collections import Counter
from contextlib import suppress
from math import ceil

from spatialtests.answers.metrics import Group, Metric, Scores, UndefinedMetricError
from spatialtests.answers.sample import Score
from spatialtests.core.errors import UsageError
from spatialtests.gating.changes import Baseline, became_unparsed, change_of
from spatialtests.gating.figures import by_slice, figures_of
from spatialtests.gating.gate import ALARM, CHANGED, DROPS, Gate, Threshold, slice_name
from spatialtests.gating.misses import EXAMPLES, departure
from spatialtests.gating.paired import Drop
from spatialtests.gating.results import Check, Comparison, Decision, LabelChange, PairedTest, SliceComparison
from spatialtests.gating.statistics import ROUNDING, rounded_up


def comparison_with(baseline: Baseline, gate: Gate, scores: Scores) -> Comparison:
    """The comparison on those of the samples that the baseline has, and a list of the others."""
    everything, scores = scores, baseline.shared_with(scores)
    before = baseline.beside(scores)
    comparison = Comparison(
        model=baseline.model,
        forced=baseline.forced,
        slices=_slice_comparisons(gate, before, scores),
        unlike=list(baseline.unlike),
        **dict(figures_of(gate.definition.metrics, before)),
    )
    for name, metric in gate.definition.metrics.items():
        with suppress(UndefinedMetricError):
            drop = drop_in(metric, before, scores)
            comparison.drops[name] = drop.estimate.times(metric.span)
            comparison.detectable[name] = drop.detectable(level=gate.alarm_level) * metric.span
    for subset, old, new in baseline.pairs(scores):
        if (change := change_of(old, new)) != "same":
            getattr(comparison, change).append(_name(gate, subset, new.sample.id))
        if became_unparsed(old, new):
            comparison.became_unparsed.append(_name(gate, subset, new.sample.id))
    for subset, part in everything.items():
        lacking = (new for old, new in zip(baseline.in_line_with(subset, part), part, strict=True) if old is None)
        comparison.uncompared.extend(_name(gate, subset, score.sample.id) for score in lacking)
    for subset, changes in baseline.changes.items():
        for row, (old_truth, new_truth) in changes.relabelled.items():
            comparison.relabelled[_name(gate, subset, row)] = LabelChange(before=old_truth, now=new_truth)
        comparison.removed.extend(_name(gate, subset, row) for row in changes.removed)
        comparison.altered.extend(_name(gate, subset, row) for row in changes.altered)
    return comparison


def _slice_comparisons(gate: Gate, before: Scores, after: Scores) -> dict[str, SliceComparison]:
    comparisons = {}
    for (name, old), new in zip(by_slice(gate, before).items(), by_slice(gate, after).values(), strict=True):
        changes = Counter(change_of(*pair) for subset in new for pair in zip(old[subset], new[subset], strict=True))
        figures = figures_of(gate.slice_metrics, old)
        comparisons[name] = SliceComparison(broke=changes["broke"], fixed=changes["fixed"], **dict(figures))
        for figure, metric in gate.slice_metrics.items():
            with suppress(UndefinedMetricError):
                comparisons[name].drops[figure] = drop_in(metric, old, new).estimate.times(metric.span)
    return comparisons


def drop_in(metric: Metric, before: Scores, after: Scores) -> Drop:
    """The drop from `before` to `after`, which hold the same samples in the same order."""
    new = metric.terms(after)
    pairs = (pair for subset in after for pair in zip(before[subset], after[subset], strict=True))
    if any((metric.value_of(then) is None) != (metric.value_of(now) is None) for then, now in pairs):
        raise UndefinedMetricError("the baseline does not have it for the same samples")
    terms = zip(metric.terms(before), new, strict=True)
    return Drop.of([term._replace(value=metric.loss(old.value, term.value)) for old, term in terms])


def check_margins(gate: Gate, scores: Scores) -> None:
    """Refuse a `max_drop` that even the baseline's own replies would miss."""
    counted = gate.definition.metrics["accuracy"].counted(scores)
    for threshold in (threshold for threshold in gate.thresholds if threshold.kind == "max_drop"):
        metric, part = gate.metrics_in(threshold.where)[threshold.figure], Group(where=threshold.where).select(counted)
        with suppress(UndefinedMetricError):  # The verdict reports it.
            # Only the samples' weights count, so they need no replies yet.
            least = Drop.of(Metric(metric.average).terms(part)).least_margin * metric.span
            if threshold.bound < least - ROUNDING:
                raise UsageError(_too_narrow(gate, threshold, part, least, possible=least < metric.span))


def _too_narrow(gate: Gate, threshold: Threshold, scores: Scores, least: float, *, possible: bool) -> str:
    where = f" where {slice_name(threshold.where)}" if threshold.where else ""
    photos = len({score.sample.cluster for part in scores.values() for score in part})
    limit = " Raise the limit, or leave it out." if any(task.settings.limit for task in gate.tasks) else ""
    margin = f"The least workable margin is {rounded_up(least, 3):g}" if possible else "No margin can be met on so few"
    return (
        f"{gate.name}{where}: max_drop = {threshold.bound:g} on {threshold.figure} cannot be met on {photos} photos, "
        f"even by the baseline's own replies.{limit} {margin}. To block only a drop that is proven, write "
        "max_proven_drop in its place. Or delete it, run the model that you accept, and let "
        "`spatialtests calibrate REPORT` set both."
    )


def check_against(
    baseline: Baseline, gate: Gate, threshold: Threshold, scores: Scores, metric: Metric | None = None
) -> Check:
    """Check a threshold that compares with the baseline. `scores` are those of its slice that the baseline has."""
    paired = None
    if threshold.kind in DROPS:
        metric = metric or gate.metrics_in(threshold.where)[threshold.figure]
        paired = _paired_test(metric, baseline.beside(scores), scores, threshold, gate.alarm_level)
        value, passed = paired.drop.value, paired.decision == "pass"
        against = [pair for pair in baseline.pairs(metric.counted(scores)) if _loss(metric, *pair[1:]) > ROUNDING]
    else:
        metric, pairs = Metric(), list(baseline.pairs(scores))
        against = [pair for pair in pairs if change_of(*pair[1:]) not in ("same", "reworded")]
        value = len(against) / (1 if threshold.figure == CHANGED else len(pairs))
        passed = value <= threshold.bound + ROUNDING
    listed = [] if passed else against
    worst_first = sorted(listed, key=lambda pair: -_loss(metric, *pair[1:]))
    examples = [departure(*pair) for pair in worst_first[:EXAMPLES]]
    samples = [_name(gate, subset, score.sample.id) for subset, _, score in listed]
    return Check.of(threshold, value=value, passed=passed, examples=examples, paired=paired, samples=samples)


def _paired_test(metric: Metric, before: Scores, after: Scores, threshold: Threshold, level: float) -> PairedTest:
    drop, bound = drop_in(metric, before, after), threshold.bound / metric.span
    decision: Decision
    if threshold.kind == ALARM:
        allowed, decision = bound, "fail" if drop.is_proven_above(bound, level=level) else "pass"
    else:
        allowed, decision = 0, drop.against_margin(bound)
    growth = drop.growth_to_meet(bound) if decision == "inconclusive" else None
    return PairedTest(
        decision=decision,
        drop=drop.estimate.times(metric.span),
        p_value=drop.p_value(allowed),
        alarm_level=level,
        detectable=drop.detectable(allowed, level=level) * metric.span,
        lower_is_better=metric.lower_is_better,
        more_samples=ceil((growth - 1) * sum(map(len, metric.counted(after).values()))) if growth else None,
    )


def _loss(metric: Metric, before: Score, after: Score) -> float:
    return metric.loss(metric.value_of(before) or 0, metric.value_of(after) or 0)


def _name(gate: Gate, subset: str, sample: str) -> str:
    return f"{subset}/{sample}" if gate.is_overall or gate.is_pooled else sample
