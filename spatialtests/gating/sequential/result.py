"""The result of a gate that was stopped before its last sample."""

from collections.abc import Sequence
from typing import TypeVar

from spatialtests.gating.gate import SAMPLES, Gate, slice_name
from spatialtests.gating.results import Check, Comparison, Decision, Estimate, Figures, GateResult, SliceComparison
from spatialtests.gating.sequential.checks import SequentialCheck
from spatialtests.gating.sequential.monitor import CheckOutcome
from spatialtests.gating.verdict import verdict_on
from spatialtests.gating.wrong_frame import MOSTLY_OFF_IMAGE

_Figures = TypeVar("_Figures", bound=Figures)


def settled_checks(
    findings: Sequence[tuple[SequentialCheck, CheckOutcome | None]], *, has_passed: bool
) -> list[tuple[SequentialCheck, CheckOutcome]]:
    """The thresholds that are settled, and how. In a gate that has passed, so is an alarm that stayed quiet."""
    return [
        (check, finding or "pass")
        for check, finding in findings
        if check.threshold and finding != "needs all" and (finding or has_passed)
    ]


def is_in_doubt(result: GateResult) -> bool:
    """Whether the replies so far show a sign of what no sequential test looks for, so that all must be asked."""
    frames = (asked.coordinates for asked in result.provenance.values() if asked.coordinates)
    is_off_image = any(used.off_image > MOSTLY_OFF_IMAGE / 2 for used in frames)
    can_pass = any(not check.cannot_pass for check in result.checks)
    shows_no_skill = not can_pass and any(check.no_skill_shown for check in result.checks)
    return bool(result.error or result.frame_hints or is_off_image or shows_no_skill)


def stopped_result(
    gate: Gate,
    so_far: GateResult,
    reference: GateResult,
    findings: Sequence[tuple[SequentialCheck, CheckOutcome]],
    *,
    has_passed: bool,
) -> GateResult:
    """The ordinary result on the samples `so_far`, with the sequential tests' findings and without its intervals.

    `so_far` has a check for each of the `findings`. How many samples the data has is taken from the `reference`.
    """
    checks = [_decided(_ordinary(check, so_far), finding, check.too_lax) for check, finding in findings]
    checks += [check for check in reference.checks if check.figure == SAMPLES]
    verdict = verdict_on(gate, checks)
    result = _without_intervals(so_far, so_far).model_copy(
        update={"verdict": verdict, "checks": checks, "stopped": True, "slices": _slices(so_far.slices, so_far)}
    )
    if baseline := result.baseline:
        compared = baseline.model_copy(update={"slices": _slices(baseline.slices, so_far)})
        result = result.model_copy(update={"baseline": _without_intervals(compared, so_far)})
    return result if has_passed or result.blocks else result.model_copy(update={"verdict": "unsettled"})


def _ordinary(sequential: SequentialCheck, result: GateResult) -> Check:
    threshold = sequential.threshold
    assert threshold
    wanted = threshold.figure, threshold.kind, slice_name(threshold.where)
    return next(check for check in result.checks if (check.figure, check.kind, check.where) == wanted)


def _decided(check: Check, finding: CheckOutcome, too_lax: str | None) -> Check:
    passed = finding == "pass"
    update: dict[str, object] = {"passed": passed, "cannot_pass": too_lax, "no_skill_shown": False}
    if passed:
        update |= {"examples": [], "samples": []}
    if check.paired:
        is_unclear = finding == "inconclusive" or (check.kind == "max_drop" and check.value <= check.bound)
        decision: Decision = "pass" if passed else "inconclusive" if is_unclear else "fail"
        drop = _unbounded(check.paired.drop, max(abs(check.value), 1), signed=True)
        update["paired"] = check.paired.model_copy(update={"decision": decision, "drop": drop, "more_samples": None})
    return check.model_copy(update=update)


def _slices(slices: dict[str, _Figures], result: GateResult) -> dict[str, _Figures]:
    return {name: _without_intervals(figures, result) for name, figures in slices.items()}


def _without_intervals(figures: _Figures, result: GateResult) -> _Figures:
    """Where a run stops depends on its scores, so the usual intervals would not hold."""
    metrics = {
        name: _unbounded(one, result.scales.get(name, 1), signed=one.low < 0) for name, one in figures.metrics.items()
    }
    shares = {name: _unbounded(one, 1) for name, one in figures.shares.items()}
    update = {"metrics": metrics, "shares": shares}
    if isinstance(figures, Comparison | SliceComparison):
        drops = figures.drops.items()
        update["drops"] = {name: _unbounded(drop, result.scales.get(name, 1), signed=True) for name, drop in drops}
    return figures.model_copy(update=update)


def _unbounded(estimate: Estimate, scale: float, *, signed: bool = False) -> Estimate:
    return Estimate(value=estimate.value, low=-scale if signed else 0, high=scale)
