"""Explains each threshold that a gate did not pass."""

from collections.abc import Iterator

from spatialtests.gate import CHANGED, SAMPLES
from spatialtests.gating.results import Check, GateResult, Miss, PairedTest
from spatialtests.printable import listed, shortened
from spatialtests.reporting import remarks
from spatialtests.reporting.rows import Row, interval, title

_IDS_LISTED = 100


def failure_text(result: GateResult) -> str:
    """Each missed threshold with its evidence."""
    lines = []
    missed = [check for check in result.checks if not check.passed]
    # The samples that broke say more than others that are wrong.
    compared = {(check.figure, check.where) for check in missed if check.paired and check.examples}
    shown: list[Miss] = []
    for check in missed:
        lines += [finding(result, check), f"  {', '.join(_evidence(result, check))}"]
        if check.samples:
            lines.append(f"  {'broke' if check.paired else 'differ'}: {listed(check.samples, _IDS_LISTED)}")
        if check.paired or (check.figure, check.where) not in compared:
            for miss in (miss for miss in check.examples if miss not in shown):
                lines += _miss_lines(miss, name_subset=len(result.provenance) > 1)
            shown += check.examples
    return "\n".join([*lines, *remarks.on_failure(result)])


def main_finding(result: GateResult) -> str:
    """On a check that decided the verdict, and on a drop before a floor."""
    deciding = (check for check in result.checks if check.decision == result.verdict)
    return finding(result, max(deciding, key=lambda check: check.paired is not None))


def finding(result: GateResult, check: Check) -> str:
    """One sentence on a check that did not pass."""
    where = f" where {check.where}" if check.where else ""
    partial = f" ({result.partial})" if result.partial else ""
    value, bound = _told_apart(check)
    if check.paired:
        scale = result.scales.get(check.figure, 1)
        return f"{title(result)}{where}{partial}: {_on_drop(check, check.paired, value, bound, scale)}"
    if check.samples:
        size = result.figures_in(check.where).n
        allowed = f"at most {bound}" if check.figure == CHANGED else f"at most {check.bound:.2%}"
        problem = f"{len(check.samples)} of {size} answers differ from the baseline's, and {allowed} may"
    else:
        end = f"'s {'lower' if check.kind == 'min' else 'upper'} 95% bound" if check.confident else ""
        side = "below the minimum" if check.kind == "min" else "above the maximum"
        problem = f"{check.figure}{end} {value} is {side} of {bound}"
    return f"{title(result)}{where}: {problem}{partial}"


def _on_drop(check: Check, test: PairedTest, value: str, bound: str, scale: float) -> str:
    odds = f"p = {test.p_value:.2g}, against {test.alarm_level:.2g}"
    if test.decision == "fail":
        return f"{check.figure} got worse by {value}, more than the max_drop of {bound} and than noise ({odds})"
    seen = f"got worse by {value}" if check.value > 0 else f"got better by {-check.value:.3f}"
    if check.value > check.bound:
        doubt = f"That is more than the max_drop of {bound}, but it may be noise ({odds})"
    else:
        doubt = f"A drop of up to {test.drop.high:.3f} is not ruled out, and max_drop is {bound}"
    reach = f"This many samples can detect a drop of about {test.detectable:.2f} or more"
    reach = reach if test.detectable < scale else "These samples are too few to detect any drop"
    return f"inconclusive. {check.figure} {seen if check.value else 'is level'}. {doubt}. {reach}"


def _told_apart(check: Check) -> tuple[str, str]:
    """The value and its bound, with enough digits that a near miss does not look like a tie."""
    if check.figure in (SAMPLES, CHANGED):
        return f"{check.value:.0f}", f"{check.bound:.0f}"
    pairs = ((f"{check.value:.{digits}f}", f"{check.bound:.{digits}f}") for digits in range(3, 12))
    return next((pair for pair in pairs if pair[0] != pair[1]), (f"{check.value:.3f}", f"{check.bound:.3f}"))


def _evidence(result: GateResult, check: Check) -> Iterator[str]:
    figures, row = result.figures_in(check.where), Row(result, check.where, check.figure)
    if check.paired:
        yield f"from {row.baseline} to {row.score}, 95% interval of the drop {interval(check.paired.drop)}"
    elif row.estimate:
        yield f"{f'measured {row.score}, ' if check.confident else ''}95% interval {row.interval}"
    yield f"n = {figures.n}"
    for name, share in figures.shares.items():
        if share.value or name == "unparsed":
            yield f"{name} {share.value:.1%}"


def _miss_lines(miss: Miss, *, name_subset: bool) -> list[str]:
    if miss.measures:  # A scene's prompt is always the same, and its JSON does not fit a line.
        figures = ", ".join(f"{name} {value:.3f}" for name, value in miss.measures.items())
        return [
            f"  sample {miss.id}: {figures}" if miss.answer else f'  sample {miss.id}: {miss.outcome}, "{miss.reply}"'
        ]
    read = f"read as {shortened(str(miss.answer))}" if miss.outcome == "answered" else miss.parsing or miss.outcome
    if miss.judge_reply:
        read = f'on which the judge said "{miss.judge_reply}"'
    before = "" if miss.reply_before is None else f'; the baseline replied "{miss.reply_before}"'
    return [
        f"  {miss.subset + ' ' if name_subset else ''}sample {miss.id}: {miss.prompt}",
        f'    replied "{miss.reply}", {read}{before}; the truth is {shortened(str(miss.truth))}',
        *([f"    {miss.again}"] if miss.again else []),
    ]
