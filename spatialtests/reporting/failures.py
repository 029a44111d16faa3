"""Explains a gate that blocks: what was needed, what was measured, the worst samples, and what to do next."""

from collections.abc import Iterator

from spatialtests.core.options import MAKE_A_BASELINE
from spatialtests.core.printable import printable, shortened
from spatialtests.gating.gate import ALARM, CHANGED, SAMPLES
from spatialtests.gating.misses import EXAMPLES
from spatialtests.gating.results import Check, GateResult, Miss, PairedTest
from spatialtests.gating.statistics import rounded_up
from spatialtests.reporting import remarks
from spatialtests.reporting.rows import ScoreRow, demand, title


def failure_text(result: GateResult) -> str:
    """Each missed threshold with its evidence, the weightiest first. report.json lists every sample."""
    missed = missed_checks(result)
    lines = [line for check in missed for line in (finding(result, check), f"  {', '.join(_evidence(result, check))}")]
    name_subset = len(result.provenance) > 1
    lines += [line for miss in _worst_samples(missed) for line in _miss_lines(miss, name_subset=name_subset)]
    return "\n".join([*lines, *remarks.on_failure(result), *_next_steps(result, missed)])


def main_finding(result: GateResult) -> str:
    return finding(result, missed_checks(result)[0])


def missed_checks(result: GateResult) -> list[Check]:
    """The checks to explain. One that decided the verdict comes first, and a drop, which says more, before a floor."""
    missed = [check for check in result.checks if not check.passed]
    missed = missed or [check for check in result.checks if check.no_skill_shown][:1]
    return sorted(missed, key=lambda check: (check.decision != result.verdict, check.paired is None))


def finding(result: GateResult, check: Check) -> str:
    """One sentence on a check that did not pass."""
    where = f" where {check.where}" if check.where else ""
    where += " without the samples that the baseline lacks" if check.on_compared else ""
    partial = f" ({result.partial})" if result.partial else ""
    value, bound = told_apart(check)
    if check.passed:
        return f"{title(result)}{where}: {check.figure} meets its threshold, but {check.cannot_pass}{partial}"
    if result.stopped:
        return f"{title(result)}{where}{partial}: {_on_a_stopped_check(result, check)}"
    if check.paired:
        advice = what_would_settle(check.paired) if result.verdict == check.decision == "inconclusive" else ""
        return f"{title(result)}{where}{partial}: {_on_drop(check, check.paired, value, bound)}{advice}"
    if check.samples:
        size = result.figures_in(check.where).n
        allowed = f"at most {bound}" if check.figure == CHANGED else f"at most {check.bound:.2%}"
        problem = f"{len(check.samples)} of {size} answers differ from the baseline's, and {allowed} may"
    else:
        end = f"'s {'lower' if check.kind == 'min' else 'upper'} 95% bound" if check.confident else ""
        side = "below the minimum" if check.kind == "min" else "above the maximum"
        problem = f"{check.figure}{end} {value} is {side} of {bound}"
    return f"{title(result)}{where}: {problem}{partial}"


def _on_a_stopped_check(result: GateResult, check: Check) -> str:
    so_far = f"it {'got worse by' if check.paired else 'is'} {check.value:.3g} so far"
    if result.n == result.total:
        return f"the scenes ran out before {check.figure} was shown to meet `{demand(check)}`; {so_far}"
    return f"{check.figure} is proven to miss `{demand(check)}`; {so_far}"


def _on_drop(check: Check, test: PairedTest, value: str, bound: str) -> str:
    if check.kind == ALARM:
        odds = f"p = {test.p_value:.2g}, against {test.alarm_level:.2g}"
        allowed = f"the max_proven_drop of {check.bound:g}"
        return f"{check.figure} got worse by {value}, proven to be more than {allowed} ({odds})"
    if test.decision == "fail":
        return f"{check.figure} got worse by {value}, more than the max_drop of {bound}"
    seen = f"got worse by {check.value:.3f}" if check.value > 0 else f"got better by {-check.value:.3f}"
    return (
        f"inconclusive. {check.figure} {seen if check.value else 'is level'}, but a drop of up to "
        f"{rounded_up(test.drop.high, 3):.3f} is not ruled out, and max_drop is {check.bound:.3f}"
    )


def what_would_settle(test: PairedTest) -> str:
    margin = f"a max_drop of {rounded_up(test.drop.high, 3):g}"
    if test.more_samples:
        return f". About {test.more_samples:,} more samples like these would settle it, or {margin}"
    return f". It takes {margin}"


def told_apart(check: Check) -> tuple[str, str]:
    """The value and its bound, with enough digits that a near miss does not look like a tie."""
    if check.figure in (SAMPLES, CHANGED):
        return f"{check.value:.0f}", f"{check.bound:.0f}"
    pairs = ((f"{check.value:.{digits}f}", f"{check.bound:.{digits}f}") for digits in range(3, 12))
    return next((pair for pair in pairs if pair[0] != pair[1]), (f"{check.value:.3f}", f"{check.bound:.3f}"))


def _evidence(result: GateResult, check: Check) -> Iterator[str]:
    figures, row = result.figures_in(check.where), ScoreRow(result, check.where, check.figure)
    if check.on_compared and result.baseline:
        yield from [f"worse on {len(check.samples)} samples"] if check.paired else []
        yield f"{len(result.baseline.uncompared)} not compared"
    elif check.paired:
        yield f"from {row.baseline} to {row.score}, worse on {len(check.samples)} samples"
    elif row.interval:
        yield f"{f'measured {row.score}, ' if check.confident else ''}95% interval {row.interval}"
    yield f"n = {figures.n}"
    for name, share in figures.shares.items():
        if share.value or name == "unparsed":
            yield f"{name} {share.value:.1%}"


def _worst_samples(missed: list[Check]) -> list[Miss]:
    """A few samples for the whole gate. Each figure that was missed gets one before any gets a second."""
    first_of_each = {(check.figure, check.where): check for check in reversed(missed) if check.examples}
    distinct: dict[tuple[str, str], Miss] = {}
    for check in sorted(first_of_each.values(), key=missed.index) * EXAMPLES:
        if miss := next((example for example in check.examples if (example.subset, example.id) not in distinct), None):
            distinct[miss.subset, miss.id] = miss
    return list(distinct.values())[:EXAMPLES]


def _miss_lines(miss: Miss, *, name_subset: bool) -> list[str]:
    name = f"  {miss.subset + ' ' if name_subset else ''}sample {miss.id}"
    if miss.measures:  # A scene's prompt is always the same, and its JSON does not fit a line.
        figures = ", ".join(f"{measure} {value:.3f}" for measure, value in miss.measures.items())
        return [f"{name}: {figures}" if miss.answer else f'{name}: {miss.outcome}, "{miss.reply}"']
    read = f"read as {shortened(str(miss.answer))}" if miss.outcome == "answered" else miss.parsing or miss.outcome
    if miss.judge_reply:
        read = f'on which the judge said "{miss.judge_reply}"'
    before = "" if miss.reply_before is None else f'; the baseline replied "{miss.reply_before}"'
    return [
        f"{name}: {miss.prompt}",
        f'    replied "{miss.reply}", {read}{before}; the truth is {shortened(str(miss.truth))}',
        *([f"    {miss.again}"] if miss.again else []),
    ]


def _next_steps(result: GateResult, missed: list[Check]) -> Iterator[str]:
    rerun = printable(result.rerun) if result.rerun else "pytest --model=MODEL --lf"
    yield f"Next: look at the samples in report.html. To run this gate again: {rerun}"
    # A margin without the alarm beside it was not set by today's calibrate, and may be too narrow for any model.
    has_an_alarm = any(check.kind == ALARM for check in result.checks)
    if result.verdict == "inconclusive" or (not has_an_alarm and any(check.kind == "max_drop" for check in missed)):
        yield (
            "A max_drop blocks unless a larger drop is ruled out. For margins that an equally good model meets, run "
            f"`{MAKE_A_BASELINE}` and then `spatialtests calibrate spatialtests-report`."
        )
