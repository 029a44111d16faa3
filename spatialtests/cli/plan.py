"""`spatialtests plan`: what a run would ask, reuse, download and cost. Estimates are marked with ~."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, Self

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say, write_json
from spatialtests.cli.selection import gates_to_run, thresholds_for, thresholds_path
from spatialtests.core.errors import ExitCode
from spatialtests.core.options import DEFAULT_REPORT, OPTIONS_BY_KEY
from spatialtests.core.printable import listed
from spatialtests.core.settings import DATASET_DEPTH, Settings
from spatialtests.engine.forecast import Download, Forecast, Requests, forecast
from spatialtests.gating.gate import Gate, members_of
from spatialtests.reporting.earlier_costs import costs_in
from spatialtests.reporting.stored import read_report
from spatialtests.reporting.terminal import table_lines
from spatialtests.running.costs import Cost

_UNKNOWN = "unknown"

_NAMED = 3


class _Row(NamedTuple):
    """The figures of one task, or of all. Each is None where it is unknown."""

    asked: int | None
    reused: int | None
    prompt_tokens: int | None
    completion_tokens: int | None
    seconds: float | None

    @classmethod
    def of(cls, requests: Requests, cost: Cost | None) -> Self:
        """A task's requests, at what each cost in an earlier run."""
        asked, reused = requests.asked, requests.reused
        if asked == 0:
            return cls(asked, reused, 0, 0, 0)
        if asked is None or cost is None:
            return cls(asked, reused, None, None, None)
        times, seconds = asked / cost.requests, round(cost.seconds * asked / cost.requests, 3)
        if cost.tokens is None:
            return cls(asked, reused, None, None, seconds)
        return cls(asked, reused, round(cost.tokens.prompt * times), round(cost.tokens.completion * times), seconds)

    @classmethod
    def total(cls, rows: Iterable[Self]) -> Self:
        columns = zip(cls(0, 0, 0, 0, 0), *rows, strict=True)
        return cls._make(None if None in column else sum(column) for column in columns)

    def cells(self) -> list[str]:
        tokens = (_figure(count, is_estimate=bool(count)) for count in (self.prompt_tokens, self.completion_tokens))
        return [
            _figure(self.asked, is_estimate=self.reused is None),
            _figure(self.reused),
            *tokens,
            _time(self.seconds),
        ]


def add_arguments(parser: Parser) -> None:
    parser.add_gates()
    parser.add_settings(*(option.name for option in OPTIONS_BY_KEY.values()))
    parser.add_argument("--snapshot-update", action="store_true", help="plan a run that makes the baseline")
    parser.add_argument("--extend-baseline", action="store_true", help="plan a run that asks only what that lacks")
    parser.add_argument(
        "--like", metavar="REPORT", action="append", default=[], help="an earlier run to estimate time and tokens from"
    )
    parser.add_json()


def run(given: Arguments) -> int:
    thresholds = thresholds_for(given.names, given.thresholds, given.options)
    settings, gates = thresholds.settings, gates_to_run(given.names, thresholds)
    costs = costs_in(settings.report or thresholds_path(None).with_name(DEFAULT_REPORT))
    for named in given.like:
        costs |= read_report(Path(named))[1].costs
    found = forecast(thresholds, gates, updating=given.snapshot_update, extending=given.extend_baseline)
    costs = {} if found.is_recorded else {task: costs[task] for task in found.requests if task in costs}

    rows = {task: _Row.of(requests, costs.get(task)) for task, requests in sorted(found.requests.items())}
    total = _Row.total(rows.values())
    cells = ([name, *row.cells()] for name, row in [*rows.items(), ("in all", total)])
    say(*table_lines(["subset", "to ask", "reused", "tokens in", "tokens out", "time"], cells), "")
    say(*_on_requests(found, total, settings), _on_downloads(found.downloads), *_on_costs(found, rows, costs))
    say(*_on_the_uncounted(gates), *(f"ERROR: {gate} cannot run: {why}" for gate, why in found.errors.items()))
    if given.json:
        downloads, subsets = [one._asdict() for one in found.downloads], {task: rows[task]._asdict() for task in rows}
        write_json(given.json, {**total._asdict(), "downloads": downloads, "subsets": subsets, "errors": found.errors})
    return ExitCode.BROKEN if found.errors else ExitCode.PASSED


def _figure(count: int | None, *, is_estimate: bool = False) -> str:
    return _UNKNOWN if count is None else f"{'~' if is_estimate else ''}{count:,}"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return _UNKNOWN
    return f"~{timedelta(seconds=max(round(seconds), 1))}" if seconds else "0"


def _on_requests(found: Forecast, total: _Row, settings: Settings) -> Iterator[str]:
    if total.reused is None:
        fix = "Run `spatialtests fetch`" if settings.model else "Pass --model=SPEC"
        yield f"requests: not all can be counted, or looked for in the cache. {fix} for exact figures."
    else:
        yield f"requests: {total.asked} to ask, {total.reused} reused"
    if found.is_recorded:
        yield "A recording is only looked up, and costs nothing."
    elif not found.keeps_replies:
        yield "This model's replies are not cached. Pass --model-version=LABEL to keep them."
    if settings.early_stop:
        yield "These are the figures of a full run. How much --early-stop saves depends on the replies."


def _on_downloads(downloads: Sequence[Download]) -> str:
    sizes = (f"{name} (up to {size:,} MB)" if size else f"{name} (size unknown)" for name, size in downloads)
    return f"downloads: {', '.join(sizes) or 'none'}"


def _on_costs(found: Forecast, rows: Mapping[str, _Row], costs: Mapping[str, Cost]) -> Iterator[str]:
    asking = [task for task, row in rows.items() if row.asked != 0 and not found.is_recorded]
    if models := sorted({costs[task].model for task in asking if task in costs}):
        yield f"~ Time and tokens are estimated from {listed(models, _NAMED)}, without loading the model and data."
    if unmeasured := [task for task in asking if task not in costs]:
        yield f"No earlier run has measured {listed(unmeasured, _NAMED)}. A run with --limit=16 is enough for that."
    most = sum(requests.most_tokens for requests in found.requests.values())
    if most and all(row.reused is not None for row in rows.values()):
        yield f"The caps allow for {most:,} tokens out. A reply that lacks room to think may be asked once more."


def _on_the_uncounted(gates: Sequence[Gate]) -> Iterator[str]:
    members = members_of(gates)
    if judged := [gate.name for gate in members if "judge" in gate.helpers]:
        yield f"Not counted: the judge's requests for {listed(judged, _NAMED)}, which depend on the replies."
    if deep := [gate.name for gate in members if gate.has_depth and gate.settings.depth != DATASET_DEPTH]:
        yield f"Not counted: estimating depth for {listed(deep, _NAMED)}."
