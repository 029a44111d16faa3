"""Judges a gate by its samples' scores."""

from collections import Counter

from spatialtests.gate import SAMPLES, Gate, Threshold, slice_name
from spatialtests.gating.figures import figures_of, slices_of
from spatialtests.gating.misses import worst_misses
from spatialtests.gating.passing import finished_answers, why_it_cannot_pass, why_no_skill_was_shown
from spatialtests.gating.regression import check_against, comparison_with
from spatialtests.gating.results import Check, Figures, GateResult, Verdict, worst
from spatialtests.gating.statistics import ROUNDING
from spatialtests.gating.suspicions import suspicions
from spatialtests.grading.breakage import breakage
from spatialtests.pictures.faults import FAILURES, Failure, failure_of, was_drawn
from spatialtests.scoring.changes import Baseline
from spatialtests.scoring.metrics import Pool, Scores, UndefinedMetricError
from spatialtests.settings import BLOCK


def judge(gate: Gate, scores: Scores, *, total: int, baseline: Baseline | None = None) -> GateResult:
    """`total` is how many samples would count in a full run."""
    counted = gate.definition.metrics["accuracy"].counted(scores)
    size = sum(map(len, counted.values()))
    failures = _failures(counted)
    if problem := breakage(scores):
        return GateResult(name=gate.name, verdict="error", n=size, total=total, error=problem, failures=failures)

    whole, slices = figures_of(gate.definition.metrics, counted), slices_of(gate, counted)
    checks = []
    for threshold in gate.thresholds:
        figures = slices.get(slice_name(threshold.where), Figures()) if threshold.where else whole
        part = Pool(where=threshold.where).select(counted)
        try:
            check = _check(gate, threshold, figures, part, baseline)
            check.cannot_pass = why_it_cannot_pass(gate, threshold, figures, part, baseline)
            if not check.cannot_pass and (reason := why_no_skill_was_shown(gate, threshold, figures, part)):
                check.cannot_pass, check.no_skill_shown = reason, True
            checks.append(check)
        except UndefinedMetricError as error:
            problem = f"{threshold.figure} cannot be checked: {error}. {error.fix}, or remove the threshold."
            return GateResult(name=gate.name, verdict="error", n=size, total=total, error=problem)
    return GateResult(
        name=gate.name,
        verdict=_verdict(gate, checks),
        total=total,
        checks=checks,
        slices=slices,
        inconclusive_blocks=gate.settings.inconclusive == BLOCK,
        baseline=comparison_with(baseline, gate, counted) if baseline else None,
        human={name: metric.human for name, metric in gate.definition.metrics.items() if metric.human is not None},
        main=gate.definition.main,
        scales={name: metric.scale for name, metric in gate.definition.metrics.items() if metric.scale != 1},
        warnings=list(suspicions(gate, scores, baseline)),
        failures=failures,
        finished_answers=finished_answers(counted),
        **dict(whole),
    )


def _verdict(gate: Gate, checks: list[Check]) -> Verdict:
    """Any check can stop the release. To let it go takes one that can pass a gate."""
    decision = worst(check.decision for check in checks)
    if decision == "fail" or (decision == "inconclusive" and gate.settings.inconclusive == BLOCK):
        return decision
    if not all(check.cannot_pass for check in checks):
        return decision
    # Were this only `measured`, other gates' passes would let the release go.
    return "fail" if any(check.no_skill_shown for check in checks) else "measured"


def _failures(scores: Scores) -> dict[Failure, int] | None:
    counts = Counter(failure_of(score) for part in scores.values() for score in part if was_drawn(score))
    return {failure: counts[failure] for failure in FAILURES} if counts else None


def _check(gate: Gate, threshold: Threshold, figures: Figures, scores: Scores, baseline: Baseline | None) -> Check:
    """`figures` and `scores` are those of the threshold's slice."""
    metric = gate.metrics_in(threshold.where).get(threshold.figure)
    if threshold.figure != SAMPLES and (not figures.n or (metric and threshold.figure not in figures.metrics)):
        if metric and not threshold.where:
            metric.terms(scores)  # Raises, with the samples that it lacks.
        raise UndefinedMetricError(f"no sample that it applies to lies in {slice_name(threshold.where)}")
    if threshold.needs_baseline:
        if baseline is None:
            raise UndefinedMetricError("there is no baseline")
        return check_against(baseline, gate, threshold, scores)

    value = found.compared_by(threshold) if (found := figures.estimate(threshold.figure)) else figures.n
    margin = value - threshold.bound if threshold.kind == "min" else threshold.bound - value
    passed = margin >= -ROUNDING
    examples = [] if passed else worst_misses(threshold, metric, scores)
    return Check.of(threshold, value=value, passed=passed, examples=examples)
