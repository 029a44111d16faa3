"""Where a verdict is made: `evaluate` checks a gate's scores against its thresholds."""

from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from spatialtests.answers.drawn.faults import FAILURES, Failure, failure_of
from spatialtests.answers.metrics import Group, Scores, UndefinedMetricError
from spatialtests.core.options import EXTEND_THE_BASELINE
from spatialtests.core.printable import printable, shortened
from spatialtests.core.records import NoReply
from spatialtests.core.settings import BLOCK
from spatialtests.gating.changes import Baseline
from spatialtests.gating.figures import figures_of, slices_of
from spatialtests.gating.gate import ALARM, DROPS, SAMPLES, Gate, Threshold, slice_name
from spatialtests.gating.misses import worst_misses
from spatialtests.gating.passing import (
    finished_answers,
    suspicions,
    why_it_cannot_pass,
    why_no_sight_was_needed,
    why_no_skill_was_shown,
)
from spatialtests.gating.regression import check_against, comparison_with
from spatialtests.gating.results import Check, Figures, GateResult, Verdict, worst
from spatialtests.gating.statistics import ROUNDING

_REASONS_SHOWN = 3


class _Measured(NamedTuple):
    """Some of a gate's samples, with their figures."""

    scores: Scores
    whole: Figures
    slices: dict[str, Figures]

    @classmethod
    def of(cls, gate: Gate, scores: Scores) -> "_Measured":
        return cls(scores, figures_of(gate.definition.metrics, scores), slices_of(gate, scores))


def evaluate(
    gate: Gate, scores: Scores, *, total: int, baseline: Baseline | None = None, excluded: int = 0
) -> GateResult:
    """The gate's verdict, with its figures and checks.

    `total` is how many samples would count in a full run. The `excluded` ones count towards `min_samples`.
    """
    counted = gate.definition.metrics["accuracy"].counted(scores)
    size = sum(map(len, counted.values()))
    failures = _failures(counted)
    if problem := why_unscored(scores):
        return GateResult.of_error(gate.name, problem, n=size, total=total, failures=failures)

    measured, compared = _Measured.of(gate, counted), None
    if baseline and gate.needs_baseline and baseline.lacks(counted):
        compared = _Measured.of(gate, baseline.shared_with(counted))
    checks = []
    for threshold in gate.thresholds:
        try:
            if compared and threshold.figure != SAMPLES:
                checks.append(_judged_without_new_rows(gate, threshold, measured, compared, baseline))
            else:
                checks.append(_judged(gate, threshold, measured, baseline, excluded))
        except UndefinedMetricError as error:
            problem = f"{threshold.figure} cannot be checked: {error}. {error.fix}, or remove the threshold."
            return GateResult.of_error(gate.name, problem, n=size, total=total)
    return GateResult(
        name=gate.name,
        verdict=verdict_on(gate, checks),
        total=total,
        checks=checks,
        undersized=gate.is_undersized,
        slices=measured.slices,
        inconclusive_blocks=gate.settings.inconclusive == BLOCK,
        baseline=comparison_with(baseline, gate, counted) if baseline else None,
        human={name: metric.human for name, metric in gate.definition.metrics.items() if metric.human is not None},
        main=gate.definition.main,
        scales={name: metric.scale for name, metric in gate.definition.metrics.items() if metric.scale != 1},
        warnings=list(suspicions(gate, scores, baseline)),
        failures=failures,
        finished_answers=finished_answers(counted),
        **dict(measured.whole),
    )


def _judged(
    gate: Gate, threshold: Threshold, measured: _Measured, baseline: Baseline | None, excluded: int = 0
) -> Check:
    """One threshold's check, with why meeting it would show nothing, if so."""
    figures = measured.slices.get(slice_name(threshold.where), Figures()) if threshold.where else measured.whole
    part = Group(where=threshold.where).select(measured.scores)
    check = _check(gate, threshold, figures, part, baseline, 0 if threshold.where else excluded)
    too_lax = why_it_cannot_pass(gate, threshold, figures, part, baseline)
    no_skill = None if too_lax else why_no_skill_was_shown(gate, threshold, figures, part)
    cannot_pass = too_lax or no_skill or why_no_sight_was_needed(gate, threshold, figures, part)
    return check.model_copy(update={"cannot_pass": cannot_pass, "no_skill_shown": bool(no_skill)})


def _judged_without_new_rows(
    gate: Gate, threshold: Threshold, measured: _Measured, compared: _Measured, baseline: Baseline | None
) -> Check:
    """Samples that the baseline lacks may fail a gate, but not help it. So a floor must hold without them too."""
    on_all = None if threshold.needs_baseline else _judged(gate, threshold, measured, baseline)
    try:
        check = _judged(gate, threshold, compared, baseline).model_copy(update={"on_compared": True})
    except UndefinedMetricError:
        if on_all is None:
            lack = "the baseline lacks the samples that it needs"
            raise UndefinedMetricError(lack, f"Run `{EXTEND_THE_BASELINE}`") from None
        return on_all.model_copy(update={"cannot_pass": "the baseline lacks its samples"})
    return max(on_all or check, check, key=lambda one: (not one.passed, one.no_skill_shown, bool(one.cannot_pass)))


def evaluate_update(
    gate: Gate, scores: Scores, *, total: int, baseline: Baseline | None, in_part: Baseline | None, excluded: int = 0
) -> GateResult:
    """The gate's result in a run that is to replace its baseline. A model that is proven worse must not do so unasked.

    Where a comparison would be refused, `baseline` is None and `in_part` has the samples that are as they were.
    """
    comparable = gate if baseline else gate.without_baseline()
    result = evaluate(comparable, scores, total=total, baseline=baseline, excluded=excluded)
    own = [threshold for threshold in gate.thresholds if threshold.figure == "accuracy" and not threshold.where]
    has_an_alarm = any(threshold.kind == ALARM for threshold in own)
    can_pass = any(not (check.where or check.cannot_pass) for check in result.checks)
    is_guarded = (has_an_alarm or can_pass) if baseline else (can_pass and not gate.needs_baseline)
    before = baseline or in_part
    if result.error or is_guarded or before is None or not any(before.scores.values()):
        return result

    allowed = min((threshold.bound for threshold in own if threshold.kind in DROPS), default=0)
    metric, shared = gate.definition.metrics["accuracy"], before.shared_with(scores)
    if baseline is None or baseline.lacks(scores):
        # Whole subsets may be missing, and then the gate's own average cannot be taken.
        metric = replace(metric, average=Group())
    check = check_against(before, gate, Threshold("accuracy", ALARM, 0 if baseline else allowed), shared, metric)
    checks = [*result.checks, check.model_copy(update={"cannot_pass": "a drop that is not proven is not ruled out"})]
    if check.passed:
        return result.model_copy(update={"checks": checks}) if baseline else result
    comparison = result.baseline or comparison_with(before, gate, shared)
    return result.model_copy(update={"verdict": "fail", "checks": checks, "baseline": comparison})


def verdict_on(gate: Gate, checks: list[Check]) -> Verdict:
    """The verdict on all checks. Any check can stop the release, but only one that can pass a gate lets it go."""
    decision = worst(check.decision for check in checks)
    if decision == "fail" or (decision == "inconclusive" and gate.settings.inconclusive == BLOCK):
        return decision
    if not all(check.cannot_pass for check in checks):
        return decision
    # Were this only `measured`, other gates' passes would let the release go.
    return "fail" if any(check.no_skill_shown for check in checks) else "measured"


def _failures(scores: Scores) -> dict[Failure, int] | None:
    counts = Counter(failure_of(score) for part in scores.values() for score in part if score.was_drawn)
    return {failure: counts[failure] for failure in FAILURES} if counts else None


def _check(
    gate: Gate, threshold: Threshold, figures: Figures, scores: Scores, baseline: Baseline | None, excluded: int
) -> Check:
    """Check one threshold. `figures` and `scores` are those of its slice."""
    metric = gate.metrics_in(threshold.where).get(threshold.figure)
    if threshold.figure != SAMPLES and (not figures.n or (metric and threshold.figure not in figures.metrics)):
        if metric and not threshold.where:
            metric.terms(scores)  # Raises, with the samples that it lacks.
        raise UndefinedMetricError(f"no sample that it applies to lies in {slice_name(threshold.where)}")
    if threshold.needs_baseline:
        if baseline is None:
            raise UndefinedMetricError("there is no baseline")
        return check_against(baseline, gate, threshold, scores)

    found = figures.estimate(threshold.figure)
    value = found.compared_by(threshold) if found else figures.n + excluded
    margin = value - threshold.bound if threshold.kind == "min" else threshold.bound - value
    passed = margin >= -ROUNDING
    examples = [] if passed else worst_misses(threshold, metric, scores)
    return Check.of(threshold, value=value, passed=passed, examples=examples)


def why_unscored(scores: Scores) -> str | None:
    """Why some samples have no score, or None if all have one."""
    broken = [(subset, score) for subset, part in scores.items() for score in part if score.value is None]
    if not broken:
        return None
    reasons: dict[str, str] = {}
    for subset, score in broken:
        found = [reading.reply.reason for reading in score.readings if isinstance(reading.reply, NoReply)]
        if isinstance(score.judge_reply, NoReply):
            found.append(f"the judge failed: {score.judge_reply.reason}")
        for reason in found:
            reasons.setdefault(reason, f"{subset} {shortened(score.sample.id)}")
    lines = [f"{sample}: {reason}" for reason, sample in islice(reasons.items(), _REASONS_SHOWN)]
    lacked = "reading from the parser" if all(failure_of(score) == "parser" for _, score in broken) else "reply"
    lacked = "verdict from the judge" if all(score.judge_reply for _, score in broken) else lacked
    count = f"{len(broken)} of {sum(map(len, scores.values()))} samples got no {lacked}, so nothing was scored."
    return printable("\n".join([count, *lines]))
