"""The lines that end a run."""

import io
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from spatialtests.gating.results import Usage
from spatialtests.reporting import remarks
from spatialtests.reporting.failures import finding
from spatialtests.reporting.report import Report
from spatialtests.reporting.rows import columns_for, rows_of

_STYLES = {
    "pass": "green",
    **dict.fromkeys(("fail", "error"), "bold red"),
    **dict.fromkeys(("measured", "inconclusive", "waived", "unsettled"), "yellow"),
}


def summary(report: Report, whereabouts: str, *, colour: bool) -> list[str]:
    """The table of scores, the remarks and the outcome. `whereabouts` says where the report went."""
    results = report.gates.values()
    table = [*_gate_table(report, colour=colour), ""] if results else []
    return [
        *table,
        *remarks.on_changes(results),
        *_undecided(report),
        *remarks.on_report(report),
        f"requests: {_usage(report)}",
        *([f"requests to the judge: {_usage(report.judge)}"] if report.judge else []),
        whereabouts,
        f"{remarks.headline(report)}: {remarks.tally(report)}",
    ]


def table_lines(heads: list[str], rows: Iterable[Iterable[str | Text]], *, colour: bool = False) -> list[str]:
    table = Table(*heads, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))  # Rich reads a str as markup.
    # Wide enough never to cut a name or a "partial": a narrow terminal wraps the line instead.
    console = Console(
        file=io.StringIO(), width=1000, force_terminal=colour, color_system="standard" if colour else None
    )
    with console.capture() as captured:
        console.print(table)
    return [line.rstrip() for line in captured.get().splitlines()]


def _usage(used: Report | Usage) -> str:
    tokens = f" ({used.tokens.prompt:,} tokens in, {used.tokens.completion:,} out)" if used.tokens else ""
    return f"{used.asked} asked, {used.reused} reused{tokens}"


def _gate_table(report: Report, *, colour: bool) -> list[str]:
    columns = columns_for(report.gates.values())
    rows: list[list[str | Text]] = [
        [
            row.label if row.leads else f"  {row.label}",
            Text(row.verdict, style=_STYLES.get(row.verdict, "")),
            *(getattr(row, cell) for cell in columns.values()),
        ]
        for result in report.gates.values()
        for row in rows_of(result)
    ]
    return table_lines(["gate", "verdict", *columns], rows, colour=colour)


def _undecided(report: Report) -> Iterator[str]:
    """Warnings on missed checks that do not block. A gate that blocks has explained itself as a failed test."""
    for result in (result for result in report.gates.values() if not result.blocks):
        yield from (f"WARNING: {finding(result, check)}." for check in result.checks if not check.passed)
