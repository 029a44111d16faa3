"""`spatialtests compare` for a model that answers in words and one that draws. It gates nothing."""

from collections.abc import Iterator
from contextlib import suppress

from spatialtests.answers.metrics import Metric, Scores, UndefinedMetricError
from spatialtests.benchmarks.definition import OVERALL
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.cli.output import say
from spatialtests.core.errors import BaselineError, ExitCode
from spatialtests.gating.baselines.matching import CurrentRows, RowMatch
from spatialtests.gating.baselines.same_data import Conditions
from spatialtests.gating.regression import drop_in
from spatialtests.gating.statistics import estimate
from spatialtests.reporting.markdown import plain_table
from spatialtests.reporting.rows import interval
from spatialtests.reporting.stored import StoredRun
from spatialtests.reporting.terminal import table_lines

Runs = tuple[StoredRun, StoredRun]


def differ_in_interface(old: StoredRun, new: StoredRun) -> bool:
    """Whether the interface differs on every task that they share. Where some are alike, there is something to gate."""
    then, now = old.provenance, new.provenance
    return {then[task].interface != now[task].interface for task in then.keys() & now.keys()} == {True}


def side_by_side(old: StoredRun, new: StoredRun, *, as_markdown: bool) -> int:
    runs, tasks = (old, new), [task for task in new.provenance if task in old.provenance]
    for task in tasks:
        _check_same_samples(task, old, new)
    interfaces = [run.provenance[tasks[0]].interface for run in runs]
    heads = ["", *interfaces, f"{interfaces[1]} less {interfaces[0]}", "95% interval", "n"]
    rows = [*(_row(task, Metric(), runs, {task: task}, _size(task, new)) for task in tasks), *_averages(tasks, runs)]
    broken = [name for run in runs for name, result in run.report.gates.items() if result.error]
    notes = [f"{kind}: {run.model}, in {run.folder}" for kind, run in zip(interfaces, runs, strict=True)]
    if left_out := sorted({*broken, *(old.provenance.keys() ^ new.provenance.keys())}):
        notes.append(f"Left out, since only one has scores: {', '.join(left_out)}.")
    stopped = [run for run in runs if run.report.stopped_early]
    notes += (f"The run in {run.folder} was stopped early." for run in stopped)
    notes.append("Nothing is gated: the two answer in different ways. Each run's own verdicts are in its report.")
    if as_markdown:
        print(plain_table(heads, rows, notes), end="")
    else:
        say(*table_lines(heads, rows), "", *notes)
    if broken or stopped:
        return ExitCode.BROKEN if broken else ExitCode.INTERRUPTED
    return ExitCode.FAILED if new.report.exit_code is ExitCode.FAILED else ExitCode.PASSED


def _check_same_samples(task: str, old: StoredRun, new: StoredRun) -> None:
    before, after, now = old.samples[task], new.samples[task], new.provenance[task]
    if len(before) != len(after):
        raise BaselineError(f"{task} has {len(before)} samples in {old.folder}, and {len(after)} in {new.folder}.")
    conditions = Conditions.of(old.provenance[task])
    if differences := RowMatch(before, conditions, CurrentRows(after, after, now.prompt_version)).differences:
        raise BaselineError(f"the data of {task} is not the same in both: {differences}.")


def _averages(tasks: list[str], runs: Runs) -> Iterator[list[str]]:
    """Each of a benchmark's averages whose subsets are all there."""
    for name, variant in dict.fromkeys((task.partition("/")[0], "".join(task.partition("@")[1:])) for task in tasks):
        if (benchmark := all_benchmarks().get(name)) is None:  # A report does not hold a team's own definitions.
            continue
        for figure, metric in sorted(benchmark.overall.metrics.items(), key=lambda pair: pair[0] == "accuracy"):
            subsets = {subset for group, _ in metric.average.groups() for subset in group.subsets or benchmark.subsets}
            needed = {subset: f"{name}/{subset}{variant}" for subset in sorted(subsets)}
            if set(needed.values()) <= set(tasks):
                is_main = figure == "accuracy"
                label = f"{name}/{OVERALL}{variant}" if is_main else f"{name}{variant}: {figure}"
                size = benchmark.overall.size if is_main else sum(_size(task, runs[1]) for task in needed.values())
                with suppress(UndefinedMetricError):
                    yield _row(label, metric, runs, needed, size)


def _row(label: str, metric: Metric, runs: Runs, tasks: dict[str, str], total: int) -> list[str]:
    """One row of the table. `tasks` has the tasks' names by subset."""
    before, after = (_scores(run, tasks) for run in runs)
    gain, count = drop_in(metric, after, before).two_sided, sum(map(len, metric.counted(after).values()))
    values = (f"{estimate(metric.terms(scores)).value:.3f}" for scores in (before, after))
    size = f"partial: {count} of {total}" if count < total else str(count)
    return [label, *values, f"{gain.value:+.3f}", interval(gain), size]


def _scores(run: StoredRun, tasks: dict[str, str]) -> Scores:
    return {subset: [one.recalled() for _, one in sorted(run.samples[task].items())] for subset, task in tasks.items()}


def _size(task: str, run: StoredRun) -> int:
    benchmark, _, subset = task.partition("@")[0].partition("/")
    known = all_benchmarks().get(benchmark)
    if known and known.subsets[subset].size:
        return known.subsets[subset].size
    return run.report.gates[task].total if task in run.report.gates else 0
