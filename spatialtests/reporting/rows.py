"""The table of scores, as the terminal, the summary and the page all show it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from spatialtests.core.printable import printable
from spatialtests.gating.gate import ALARM, CHANGES, Threshold, Waiver, slice_name
from spatialtests.gating.results import Check, Estimate, GateResult, worst
from spatialtests.gating.statistics import rounded_up
from spatialtests.running.probes import PROBES

_SHOWN_UNGATED = (
    *("accuracy", "iou_50", "judge_score", "recall", "precision", "valid_rate", "relative_error"),
    *("our_partial_credit", "mask_recall", "mask_iou", "frechet_distance", "stand_still", "stand_still_distance"),
)

_WORST_FIRST = ("error", "fail", "inconclusive", "waived", "unsettled", "pass", "measured")


@dataclass(frozen=True)
class ScoreRow:
    """One figure of a gate, or of a slice of it."""

    result: GateResult
    where: str = ""
    figure: str = "accuracy"

    @property
    def leads(self) -> bool:
        return (self.where, self.figure) == ("", self.result.main)

    @property
    def label(self) -> str:
        if self.leads:
            return title(self.result) + ("" if self.figure == "accuracy" else f" ({self.figure})")
        return f"{self.figure} where {self.where}" if self.where else self.figure

    @property
    def checks(self) -> list[Check]:
        return [check for check in self.result.checks if (check.where, check.figure) == (self.where, self.figure)]

    @property
    def verdict(self) -> str:
        if self.leads:
            return self.result.verdict
        if not self.checks:
            return ""
        decision = worst(check.decision for check in self.checks)
        # An alarm that stays quiet, or a floor at chance, has not shown the score to be good enough.
        shows_nothing = self.figure in self.result.metrics and all(check.cannot_pass for check in self.checks)
        return "measured" if decision == "pass" and shows_nothing else decision

    @property
    def estimate(self) -> Estimate | None:
        return self.result.figures_in(self.where).estimate(self.figure)

    @property
    def score(self) -> str:
        """The figure's value. A count of samples has no estimate, so its check gives it."""
        if self.estimate:
            return f"{self.estimate.value:.3f}"
        return f"{round(self.checks[0].value, 3):g}" if self.checks else ""

    @property
    def interval(self) -> str:
        return interval(self.estimate) if self.estimate and not self.result.stopped else ""

    @property
    def needs(self) -> str:
        return ", ".join(map(demand, self.checks))

    @property
    def before(self) -> Estimate | None:
        baseline = self.result.baseline
        figures = baseline.slices.get(self.where) if baseline and self.where else baseline
        return figures.estimate(self.figure) if figures else None

    @property
    def baseline(self) -> str:
        return f"{self.before.value:.3f}" if self.before else ""

    @property
    def drop_estimate(self) -> Estimate | None:
        ungated = self.result.baseline.drops.get(self.figure) if self.result.baseline and not self.where else None
        return next((check.paired.drop for check in self.checks if check.paired), ungated)

    @property
    def drop(self) -> str:
        return f"{self.drop_estimate.value:.3f}" if self.drop_estimate else ""

    @property
    def ruled_out(self) -> str:
        """The drops that these samples exclude with 95% confidence."""
        if (drop := self.drop_estimate) is None or self.result.stopped:
            return ""
        return f"drop > {rounded_up(drop.high, 3):.3f}" if drop.high < self.scale else "nothing"

    @property
    def detectable(self) -> str:
        """The drop that an alarm on these samples catches in four runs of five."""
        ungated = self.result.baseline.detectable.get(self.figure) if self.result.baseline and not self.where else None
        tests = [check.paired for check in sorted(self.checks, key=lambda check: check.kind != ALARM) if check.paired]
        drop = tests[0].detectable if tests else ungated
        if drop is None or self.result.stopped:
            return ""
        return f"{drop:.3f}" if drop < self.scale else "nothing"

    @property
    def barred(self) -> Iterator[tuple[float, float]]:
        """For each threshold, the stretch of scores that misses it: from the bound to an end of the scale."""
        for check in self.checks:
            if not check.paired:
                yield check.bound / self.scale, check.kind == "max"
            elif self.before and check.kind != ALARM:
                upwards = check.paired.lower_is_better
                limit = self.before.value + (check.bound if upwards else -check.bound)
                yield self.on_the_axis(limit), upwards

    def on_the_axis(self, value: float) -> float:
        """Where a value is drawn, from 0 to 1. A gain below 0 is drawn at 0."""
        return min(max(value / self.scale, 0), 1)

    @property
    def scale(self) -> float:
        return self.result.scales.get(self.figure, 1)

    @property
    def chance(self) -> float | None:
        return self.result.figures_in(self.where).chance.get(self.figure)

    @property
    def human(self) -> float | None:
        return None if self.where else self.result.human.get(self.figure)

    @property
    def unparsed(self) -> str:
        share = self.result.figures_in(self.where).shares.get("unparsed")
        return f"{share.value:.1%}" if share and self.has_own_samples else ""

    @property
    def size(self) -> str:
        if self.result.error:
            return ""
        size = str(self.result.figures_in(self.where).n) if self.has_own_samples else ""
        if partial := self.result.partial:
            return partial if size and not self.where else f"{size} (gate {partial})".lstrip()
        return size

    @property
    def has_own_samples(self) -> bool:
        """Whether n and the shares are this row's. The scores beneath `overall` rest on only a part of its samples."""
        beneath = self.figure in self.result.metrics and len(self.result.provenance) > 1
        return bool(self.where) or self.leads or not beneath


def columns_for(results: Iterable[GateResult]) -> dict[str, str]:
    """After the gate and its verdict: each column's head, and the property of a `ScoreRow` that fills it."""
    columns = {"score": "score", "95% interval": "interval"}
    if any(result.baseline for result in results):
        columns |= {"baseline": "baseline", "drop": "drop", "ruled out": "ruled_out", "detectable": "detectable"}
    return columns | {"needs": "needs", "unparsed": "unparsed", "n": "size"}


def rows_of(result: GateResult) -> list[ScoreRow]:
    """The gate's main metric, then its other gated figures, and for `overall` the scores beneath it."""
    shown = (*_SHOWN_UNGATED, *(probe.metric_name for probe in PROBES.values() if result.probes))
    wanted = [("", name) for name in result.metrics if len(result.provenance) > 1 or name in shown]
    for check in result.checks:
        # Budgets that hold would crowd the table, and so would a quiet alarm on each value of a slice.
        is_minor = check.figure not in (*result.metrics, *CHANGES) or (check.where and check.kind == ALARM)
        if not (is_minor and check.passed):
            wanted.append((check.where, check.figure))
    return [ScoreRow(result, *pair) for pair in dict.fromkeys([("", result.main), *wanted])]


def worst_first(results: Iterable[GateResult]) -> list[GateResult]:
    return sorted(results, key=lambda gate: _WORST_FIRST.index(gate.verdict))


def title(result: GateResult) -> str:
    return f"{result.name} (RGB-D)" if result.has_depth else result.name


def interval(estimate: Estimate) -> str:
    return f"{estimate.low:.3f} to {estimate.high:.3f}"


def worded(threshold: Threshold) -> str:
    where = f" where {slice_name(threshold.where)}" if threshold.where else ""
    return f"{threshold.figure} {demand(threshold)}{where}"


def worded_waiver(waiver: Waiver) -> str:
    tense = "was" if waiver.expired else "is"
    return printable(f"{waiver.gate} {tense} waived until {waiver.until}: {waiver.reason}")


def demand(check: Check | Threshold) -> str:
    if check.kind == "max_drop":
        return f"drop <= {check.bound:g}"
    if check.kind == ALARM:
        return f"proven drop <= {check.bound:g}"
    end, sign = ("low ", ">=") if check.kind == "min" else ("high ", "<=")
    return f"{end if check.confident else ''}{sign} {check.bound:g}"
