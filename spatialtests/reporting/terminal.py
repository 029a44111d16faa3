"""The text of a failure, and the table that ends a run."""

import io
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from spatialtests.gating.gate import SAMPLES
from spatialtests.gating.results import Check, Estimate, Figures, GateResult, Miss
from spatialtests.printable import shortened
from spatialtests.reporting import remarks
from spatialtests.reporting.report import ExitCode, Report

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold red", "measured": "yellow"}
_SHOWN_UNGATED = ("iou_50",)
_CONCLUSIONS = {
    ExitCode.PASSED: "PASSED",
    ExitCode.FAILED: "FAILED",
    ExitCode.INTERRUPTED: "INTERRUPTED",
    ExitCode.BROKEN: "THE RUN BROKE",
    ExitCode.NOTHING_CHECKED: "NOTHING WAS CHECKED",
}


def summary(report: Report, whereabouts: str, *, colour: bool) -> list[str]:
    """The lines that end a run. `whereabouts` says where the report went."""
    table = [*_gate_table(report, colour=colour).splitlines(), ""] if report.gates else []
    tokens = f" ({report.tokens.prompt:,} tokens in, {report.tokens.completion:,} out)" if report.tokens else ""
    requests = f"requests: {report.asked} asked, {report.reused} reused{tokens}"
    return [*table, *remarks.on_run(report.gates.values()), requests, whereabouts, _conclusion(report)]


def failure_text(result: GateResult) -> str:
    """Each missed threshold with its evidence."""
    lines = []
    shown: list[Miss] = []
    for check in (check for check in result.checks if not check.passed):
        figures = result.slices.get(check.where, Figures()) if check.where else result
        where = f" where {check.where}" if check.where else ""
        side = "below the minimum" if check.kind == "min" else "above the maximum"
        value, bound = _told_apart(check)
        partial = f" ({result.partial})" if result.partial else ""
        lines.append(f"{_name(result)}{where}: {check.figure} {value} is {side} of {bound}{partial}")
        lines.append(f"  {', '.join(_evidence(check, figures))}")
        for miss in (miss for miss in check.examples if miss not in shown):
            lines += _miss_lines(miss, name_subset=len(result.provenance) > 1)
        shown += check.examples
    return "\n".join([*lines, *remarks.on_failure(result)])


def _name(result: GateResult) -> str:
    return f"{result.name} (RGB-D)" if result.has_depth else result.name


def _told_apart(check: Check) -> tuple[str, str]:
    """The value and its bound, with enough digits that a near miss does not look like a tie."""
    if check.figure == SAMPLES:
        return f"{check.value:.0f}", f"{check.bound:.0f}"
    pairs = ((f"{check.value:.{digits}f}", f"{check.bound:.{digits}f}") for digits in range(3, 14))
    return next((pair for pair in pairs if pair[0] != pair[1]), (f"{check.value:.3f}", f"{check.bound:.3f}"))


def _evidence(check: Check, figures: Figures) -> Iterator[str]:
    if estimate := (figures.metrics | figures.shares).get(check.figure):
        yield f"95% interval {_interval(estimate)}"
    yield f"n = {figures.n}"
    for name, share in figures.shares.items():
        if share.value or name == "unparsed":
            yield f"{name} {share.value:.1%}"


def _miss_lines(miss: Miss, *, name_subset: bool) -> list[str]:
    read = f"read as {shortened(str(miss.answer))}" if miss.outcome == "answered" else miss.outcome
    return [
        f"  {miss.subset + ' ' if name_subset else ''}sample {miss.id}: {miss.prompt}",
        f'    replied "{miss.reply}", {read}; the truth is {shortened(str(miss.truth))}',
    ]


def _interval(estimate: Estimate) -> str:
    return f"{estimate.low:.3f} to {estimate.high:.3f}"


def _gate_table(report: Report, *, colour: bool) -> str:
    table = Table("gate", "verdict", "score", "95% interval", "needs", "unparsed", "n", box=None, pad_edge=False)
    for result in report.gates.values():
        for row in _rows(result):
            table.add_row(*(cell if isinstance(cell, Text) else Text(cell) for cell in row))
    # Wide enough never to cut a name or a "partial": a narrow terminal wraps the line instead.
    console = Console(
        file=io.StringIO(), width=1000, force_terminal=colour, color_system="standard" if colour else None
    )
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _rows(result: GateResult) -> Iterator[list[str | Text]]:
    """The gate's accuracy, then its other gated figures, and for `overall` the scores beneath it."""
    if result.verdict == "error":
        yield [result.name, _verdict("error")]
        return
    wanted = [("", name) for name in result.metrics if len(result.provenance) > 1 or name in _SHOWN_UNGATED]
    # Budgets that hold would crowd the table, unless they are all that the gate checks.
    has_floor = any(check.figure in result.metrics for check in result.checks)
    for check in result.checks:
        if check.figure in result.metrics or not check.passed or (result.verdict == "pass" and not has_floor):
            wanted.append((check.where, check.figure))
    for where, figure in dict.fromkeys([("", "accuracy"), *wanted]):
        checks = [check for check in result.checks if (check.where, check.figure) == (where, figure)]
        if (where, figure) == ("", "accuracy"):
            lead: list[str | Text] = [_name(result), _verdict(result.verdict)]
        else:
            verdict = _verdict("pass" if all(check.passed for check in checks) else "fail") if checks else ""
            lead = [f"  {figure} where {where}" if where else f"  {figure}", verdict]
        yield [*lead, *_cells(result, where, figure, checks)]


def _cells(result: GateResult, where: str, figure: str, checks: list[Check]) -> list[str]:
    figures = result.slices.get(where, Figures()) if where else result
    estimate = (figures.metrics | figures.shares).get(figure)
    needs = " ".join(f"{'>=' if check.kind == 'min' else '<='} {check.bound:g}" for check in checks)
    # The scores beneath `overall` each rest on a part of its samples, so its n and shares are not theirs.
    whole = where or figure == "accuracy" or figure not in result.metrics or len(result.provenance) == 1
    unparsed = f"{figures.shares['unparsed'].value:.1%}" if figures.n and whole else ""
    size = str(figures.n) if whole else ""
    if result.partial:
        size = result.partial if whole and not where else f"{size} (gate {result.partial})".lstrip()
    score = [f"{estimate.value:.3f}", _interval(estimate)] if estimate else ["", ""]
    return [*score, needs, unparsed, size]


def _verdict(verdict: str) -> Text:
    return Text(verdict, style=_STYLES[verdict])


def _conclusion(report: Report) -> str:
    counts = Counter(result.verdict for result in report.gates.values())
    parts = [f"{count} {verdict}" for verdict, count in counts.items()]
    if partial := sum(bool(result.partial) for result in report.gates.values()):
        parts.append(f"{partial} on part of the data")
    if report.not_run:
        parts.append(f"{len(report.not_run)} not run")
    if report.exit_code is ExitCode.NOTHING_CHECKED:
        cause = "no gate that ran sets a threshold" if report.gates else "no gate is selected"
        parts.append(f"{cause} in {report.thresholds}")
    return f"{_CONCLUSIONS[report.exit_code]}: {', '.join(parts)} (exit code {report.exit_code:d})"
