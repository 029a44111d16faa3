"""Judges a gate by its samples' scores."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from spatialtests.gating.gate import SAMPLES, SHARES, Gate, Threshold, slice_name
from spatialtests.gating.results import Check, Figures, GateResult, Miss, Verdict
from spatialtests.gating.statistics import estimate
from spatialtests.printable import printable, shortened
from spatialtests.records import Answer, NoReply, Reading, Reply, Score
from spatialtests.scoring.metrics import Metric, Pool, Scores, Term, UndefinedMetricError
from spatialtests.scoring.samples import iou_50, score_answer
from spatialtests.scoring.targets import Target

_EXAMPLES = 3
_ROUNDING = 1e-12
"""So that 11 of 20 clears 0.55, whatever the last bit of a sum."""


def judge(gate: Gate, scores: Scores, *, total: int) -> GateResult:
    """`total` is how many samples would count in a full run."""
    counted = gate.definition.metrics["accuracy"].counted(scores)
    size = sum(map(len, counted.values()))
    if problem := _breakage(scores):
        return GateResult(name=gate.name, verdict="error", n=size, total=total, error=problem)

    whole = _figures(gate.definition.metrics, counted)
    slices = _slices(gate, counted)
    checks = []
    for threshold in gate.thresholds:
        figures = slices.get(slice_name(threshold.where), Figures()) if threshold.where else whole
        if (check := _check(threshold, figures, counted)) is None:
            problem = _why_undefined(gate, threshold, counted)
            return GateResult(name=gate.name, verdict="error", n=size, total=total, error=problem)
        checks.append(check)
    verdict = _verdict(gate, checks)
    return GateResult(name=gate.name, verdict=verdict, total=total, checks=checks, slices=slices, **dict(whole))


def _verdict(gate: Gate, checks: list[Check]) -> Verdict:
    if not all(check.passed for check in checks):
        return "fail"
    return "pass" if any(threshold.can_pass_a_gate for threshold in gate.thresholds) else "measured"


def _breakage(scores: Scores) -> str | None:
    broken = [(subset, score) for subset, part in scores.items() for score in part if score.value is None]
    if not broken:
        return None
    reasons: dict[str, str] = {}
    for subset, score in broken:
        for reading in score.readings:
            if isinstance(reading.reply, NoReply):
                reasons.setdefault(reading.reply.reason, f"{subset} {shortened(score.sample.id)}")
    lines = [f"{sample}: {reason}" for reason, sample in islice(reasons.items(), _EXAMPLES)]
    count = f"{len(broken)} of {sum(map(len, scores.values()))} samples got no reply, so nothing was scored."
    return printable("\n".join([count, *lines]))


def _figures(metrics: Mapping[str, Metric], scores: Scores) -> Figures:
    samples = [score for part in scores.values() for score in part]
    outcomes = [(reading.outcome, score.sample.cluster) for score in samples for reading in score.readings]
    figures = Figures(n=len(samples))
    for share in SHARES:
        terms = [Term(outcome == share, 1 / len(outcomes), cluster) for outcome, cluster in outcomes]
        figures.shares[share] = estimate(terms)
    for name, metric in metrics.items():
        with suppress(UndefinedMetricError):  # An error only where it is gated.
            figures.metrics[name] = estimate(metric.terms(scores))
    return figures


def _slices(gate: Gate, scores: Scores) -> dict[str, Figures]:
    """Each slice that has samples."""
    wanted: list[Mapping[str, str]] = [{key: one} for key, values in gate.definition.slices.items() for one in values]
    wanted += [threshold.where for threshold in gate.thresholds if threshold.where]
    selected = {slice_name(where): Pool(where=where).select(scores) for where in wanted}
    return {name: _figures(gate.slice_metrics, part) for name, part in selected.items() if any(part.values())}


def _check(threshold: Threshold, figures: Figures, scores: Scores) -> Check | None:
    """None if there is no figure to check."""
    if threshold.figure == SAMPLES:
        value = float(figures.n)
    elif found := (figures.metrics | figures.shares).get(threshold.figure):
        value = found.value
    else:
        return None
    margin = value - threshold.bound if threshold.kind == "min" else threshold.bound - value
    passed = margin >= -_ROUNDING
    return Check(
        figure=threshold.figure,
        where=slice_name(threshold.where),
        kind=threshold.kind,
        bound=threshold.bound,
        value=value,
        passed=passed,
        examples=[] if passed else list(islice(_misses(threshold, scores), _EXAMPLES)),
    )


def _why_undefined(gate: Gate, threshold: Threshold, scores: Scores) -> str:
    reason = f"no sample that it applies to lies in {slice_name(threshold.where)}"
    if not threshold.where:
        try:
            gate.definition.metrics[threshold.figure].terms(scores)
        except UndefinedMetricError as error:
            reason = str(error)
    return f"{threshold.figure} cannot be checked: {reason}. Use more of the data, or remove the threshold."


def _misses(threshold: Threshold, scores: Scores) -> Iterator[Miss]:
    """For each sample, its first reply that counts against the threshold."""
    if threshold.figure == SAMPLES:
        return
    for subset, part in Pool(where=threshold.where).select(scores).items():
        for score in part:
            for question, reading in zip(score.sample.questions, score.readings, strict=True):
                if _counts_against(threshold.figure, score, reading):
                    assert isinstance(reading.reply, Reply)
                    yield Miss(
                        subset=subset,
                        id=shortened(score.sample.id),
                        prompt=shortened(question.prompt, 240),
                        reply=shortened(reading.reply.text),
                        answer=None if reading.answer is None else _shown(reading.answer),
                        truth=_shown(score.sample.truth),
                        outcome=reading.outcome,
                    )
                    break


def _counts_against(figure: str, score: Score, reading: Reading) -> bool:
    if figure in SHARES:
        return reading.outcome == figure
    return (iou_50(score) if figure == "iou_50" else score_answer(reading.answer, score.sample.truth)) != 1


def _shown(value: Answer | Target) -> str | int:
    if isinstance(value, tuple):
        return shortened(", ".join(map(str, value)))
    return str(value) if isinstance(value, Target) else value
