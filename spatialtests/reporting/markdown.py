"""summary.md, for a pull request or a job's summary."""

import re
from collections.abc import Iterable, Iterator

from spatialtests.core.printable import printable
from spatialtests.gating.baselines.same_data import ModelIdentity
from spatialtests.gating.results import GateResult
from spatialtests.reporting import remarks
from spatialtests.reporting.failures import failure_text, main_finding
from spatialtests.reporting.report import Report
from spatialtests.reporting.rows import columns_for, rows_of, worst_first

MAX_CHARACTERS = 60_000
"""A comment on GitHub may have 65,536."""

_SIGNS = {"pass": "✅", "fail": "❌", "error": "🚫", "inconclusive": "⚠️", "waived": "⏳"}

_ACTIVE = re.compile(r"[&<>`|*~\[\]\\$]|(?<![^\W_])_|_(?![^\W_])")

_NOTIFIES = re.compile(r"(?<!\w)[@#](?=\w)")


def markdown(report: Report) -> str:
    """The text of summary.md. The verdict and the warnings come first, so that a cut costs only details."""
    text = ""
    for block in _blocks(report):
        if len(text) + len(block) > MAX_CHARACTERS:
            return f"{text}\n_The rest is left out here. It is in report.html._\n"
        text += f"{block}\n"
    return text


def _blocks(report: Report) -> Iterator[str]:
    results, model = worst_first(report.gates.values()), ModelIdentity.model_validate(report.model)
    yield f"## spatialtests: {remarks.headline(report)}\n"
    yield f"{_text(remarks.tally(report))}. Model: <code>{_text(str(model))}</code>\n"
    if notes := remarks.on_report(report):
        yield from (f"- {_text(note)}" for note in notes)
        yield ""
    if results:
        yield from _table(results)
    for result in results:
        if result.error:
            yield _details(f"{result.name} has no score", result.error)
        elif result.verdict in ("fail", "inconclusive", "waived"):
            yield _details(main_finding(result), failure_text(result))
    if changes := list(remarks.on_changes(results)):
        yield _details("Answers that changed", "\n".join(changes))


def _table(results: list[GateResult]) -> Iterator[str]:
    columns = columns_for(results)
    yield _line(["gate", "verdict", *columns])
    yield _line(["---"] * (2 + len(columns)))
    for row in (row for result in results for row in rows_of(result)):
        label = f"**{_text(row.label)}**" if row.leads else f"&emsp;{_text(row.label)}"
        cells = (_text(getattr(row, cell).replace(">=", "≥").replace("<=", "≤")) for cell in columns.values())
        yield _line([label, f"{_SIGNS.get(row.verdict, '')} {row.verdict}".strip(), *cells])
    yield ""


def plain_table(heads: list[str], rows: list[list[str]], notes: list[str]) -> str:
    lines = [_line(map(_text, cells)) for cells in (heads, ["---"] * len(heads), *rows)]
    return "\n".join([*lines, "", *(f"- {_text(note)}" for note in notes), ""])


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _details(summary: str, body: str) -> str:
    # With no blank line in it, all of it stays one HTML block, in which nothing is read as Markdown.
    lines = "\n".join(_text(line) for line in body.split("\n") if line.strip())
    return f"<details><summary>{_text(summary)}</summary>\n<pre>\n{lines}\n</pre>\n</details>\n"


def _text(text: str) -> str:
    """One line that stays text, in a table too, and that mentions no person or issue."""
    plain = _NOTIFIES.sub("\\g<0>\N{ZERO WIDTH SPACE}", printable(text).replace("\n", " "))
    return _ACTIVE.sub(lambda char: f"&#{ord(char[0])};", plain)
