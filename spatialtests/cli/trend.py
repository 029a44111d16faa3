"""`spatialtests trend`: each gate's scores over many reports, as a page and as CSV."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.model_names import step_of
from spatialtests.cli.output import say, write_text
from spatialtests.core.errors import ExitCode, UsageError
from spatialtests.core.printable import listed
from spatialtests.gating.baselines.same_data import ModelIdentity
from spatialtests.reporting.report import Report
from spatialtests.reporting.stale import EARLIER
from spatialtests.reporting.stored import read_report
from spatialtests.reporting.terminal import table_lines
from spatialtests.reporting.trend.files import trend_csv, trend_page
from spatialtests.reporting.trend.series import Axis, Entry, PastRun, Series, in_order, series_of

MAX_REPORTS = 1000

_STEP_FOLDER = re.compile(r"(?:step|checkpoint)[-_]?([0-9]{1,15})")


def add_arguments(parser: Parser) -> None:
    parser.add_report("reports", "a report folder, or a folder of those", several=True)
    order = "the order of the reports (default: step if they are of one training run, or else date)"
    parser.add_argument("--by", choices=get_args(Axis), help=order)
    where = "where trend.html and trend.csv go (default: %(default)s)"
    parser.add_argument("--out", metavar="DIR", type=Path, default=Path("spatialtests-trend"), help=where)


def run(given: Arguments) -> int:
    runs = list(map(_read, _reports_in(given.reports)))
    axis = _axis(runs, given.by)
    runs = in_order(runs, axis)
    series = series_of(runs)
    if not series:
        raise UsageError("none of those reports has a gate. Name others.")
    page, table = given.out / "trend.html", given.out / "trend.csv"
    write_text(page, trend_page(runs, series, axis))
    write_text(table, trend_csv(series))
    heads = ["gate", "first score", "last score", "last verdict", "first break", "marked"]
    say(*table_lines(heads, (_cells(one, axis) for one in series)), "")
    say(f"{len(runs)} reports, {'in the order given' if axis == 'given' else f'by {axis}'}: {page}, {table}")
    return ExitCode.PASSED


def _reports_in(named: Sequence[Path]) -> list[Path]:
    """Each report once. A folder of reports stands for them all."""
    found = (one for path in named for one in _reports_below(path) or [path])
    distinct = {(path / "report.json" if path.is_dir() else path).resolve(): path for path in found}
    if len(distinct) > MAX_REPORTS:
        raise UsageError(f"{len(distinct):,} reports are more than the limit of {MAX_REPORTS:,}. Name fewer.")
    return list(distinct.values())


def _reports_below(path: Path) -> list[Path]:
    def is_a_report(folder: Path) -> bool:
        return any((folder / name).is_file() for name in ("report.json", EARLIER["report.json"]))

    below = [] if is_a_report(path) else list(filter(is_a_report, path.glob("*/")))
    return sorted(below, key=lambda folder: (_step_in(folder) or 0, folder))


def _read(named: Path) -> PastRun:
    path, report, model = read_report(named)
    try:
        finished = datetime.fromisoformat(report.finished).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"{path} is damaged (finished: not a date and time). Run the gates again.") from None
    return PastRun(path.parent, report, model, finished, _step(report, model, path.parent))


def _step(report: Report, model: ModelIdentity, folder: Path) -> int | None:
    """The step that the report states, or else that in the name of its checkpoint, or of its own folder."""
    steps = (report.model.get("step"), step_of(model.spec), _step_in(folder))
    return next((step for step in steps if isinstance(step, int)), None)


def _step_in(folder: Path) -> int | None:
    match = _STEP_FOLDER.fullmatch(folder.name)
    return int(match[1]) if match else None


def _axis(runs: Sequence[PastRun], wanted: Axis | None) -> Axis:
    """Steps, unless some report has none, or they are those of several training runs."""
    lacking = [str(run.folder) for run in runs if run.step is None]
    if wanted == "step" and lacking:
        raise UsageError(
            f"--by=step: the step of {listed(lacking, 3)} is not known. Name the folder like step-100, or pass "
            "--by=date or --by=given."
        )
    trainings = {Path(run.model.spec).parent for run in runs if step_of(run.model.spec) is not None}
    is_one_training = not lacking and len(trainings) <= 1 and len({run.step for run in runs}) >= min(len(runs), 2)
    return wanted or ("step" if is_one_training else "date")


def _cells(series: Series, axis: Axis) -> Iterator[str]:
    scores = [f"{entry.score.value:.3f}" for entry in series.entries if entry.score] or [""]
    yield from (series.gate, scores[0], scores[-1], series.entries[-1].verdict)
    yield _named(series.first_break, axis) if series.first_break else "none"
    kinds = [kind for entry in series.entries for kind in dict.fromkeys(mark.partition(":")[0] for mark in entry.marks)]
    yield ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds))


def _named(entry: Entry, axis: Axis) -> str:
    return str(entry.run.folder) if axis == "given" else f"{entry.run.label(axis)} ({entry.run.folder})"
