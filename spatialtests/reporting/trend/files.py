"""The contents of trend.html and trend.csv."""

import csv
import io
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from spatialtests.core.printable import printable, shortened
from spatialtests.reporting.failures import main_finding
from spatialtests.reporting.remarks import headline
from spatialtests.reporting.trend.plot import Plot
from spatialtests.reporting.trend.series import Axis, Entry, PastRun, Series

_COLUMNS = (
    *("gate", "report", "model", "step", "finished", "verdict", "metric", "score", "low", "high"),
    *("baseline", "threshold", "chance", "n", "total", "first_break", "marks"),
)

_BEGINS_A_FORMULA = ("=", "+", "-", "@")


def trend_page(runs: Sequence[PastRun], series: Sequence[Series], axis: Axis) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"short": lambda text: shortened(str(text), 400), "figure": _figure}
    templates.globals |= {"headline": headline, "main_finding": main_finding}
    plots = [(one, Plot(one, axis)) for one in series]
    broken = [one for one in series if one.first_break]
    return templates.get_template("trend.html").render(runs=runs, plots=plots, broken=broken, axis=axis)


def trend_csv(series: Sequence[Series]) -> str:
    """A row for each gate in each run."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    for one in series:
        first_break = one.first_break
        for entry in one.entries:
            cells = {"gate": one.gate, **_cells(entry), "first_break": int(entry is first_break)}
            writer.writerow({name: _as_text(cell) if isinstance(cell, str) else cell for name, cell in cells.items()})
    return text.getvalue()


def _cells(entry: Entry) -> dict[str, object]:
    run, result, (low, high) = entry.run, entry.result, entry.interval or (None, None)
    cells = {"report": str(run.folder), "model": str(run.model), "step": run.step, "finished": run.report.finished}
    if result and entry.score:
        cells |= {"metric": result.main, "n": result.n, "total": result.total}
    figures = {"score": entry.score.value if entry.score else None, "low": low, "high": high}
    levels = {"baseline": entry.baseline, "threshold": entry.threshold, "chance": entry.chance}
    return {**cells, **figures, **levels, "verdict": entry.verdict, "marks": "; ".join(entry.marks)}


def _as_text(cell: str) -> str:
    """The cell on one line, and such that no spreadsheet runs it as a formula."""
    line = printable(cell.replace("\n", " "))
    return f"'{line}" if line.lstrip().startswith(_BEGINS_A_FORMULA) else line


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
