"""`spatialtests import FILE`: turns another harness's saved replies into a replay file."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from spatialtests.answers.sample import Sample
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say, write_text
from spatialtests.cli.selection import gates_named, thresholds_if_any
from spatialtests.core.errors import DataError, ExitCode, UsageError
from spatialtests.core.printable import listed
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.models.replay.harnesses.fits import Candidates, Fit
from spatialtests.models.replay.harnesses.lines import ImportedSample, imported_samples
from spatialtests.models.replay.harnesses.matching import match
from spatialtests.models.replay.harnesses.names import benchmark_in, subset_in
from spatialtests.models.replay.harnesses.rows import SavedRow, read_rows
from spatialtests.reporting.terminal import table_lines
from spatialtests.running.task import Task

_OUTPUT = "imported.jsonl"

_IMPORTED = b'{"format": 1, "harness": '
"""How a file that this command wrote begins."""

_NAMED = 3


def add_arguments(parser: Parser) -> None:
    files = "a samples file of lmms-eval's, or a prediction sheet of VLMEvalKit's; all of one model"
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help=files)
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, default=_OUTPUT, help=f"default: {_OUTPUT}")
    parser.add_gates(default="by each file's name", as_option=True)
    parser.add_settings("data", "coordinates")


def run(given: Arguments) -> int:
    _check_replaceable(given.output)
    thresholds = thresholds_if_any(given.thresholds, given.options)
    files = {path: (read_rows(path), _tasks_of(path, given.names, thresholds)) for path in given.files}
    tasks = {task.name: task for _, its_tasks in files.values() for task in its_tasks}
    samples, failures = _loaded(tasks)
    matches: dict[SavedRow, Fit] = {}
    for rows, its_tasks in files.values():
        matches |= _matched(rows, [task.name for task in its_tasks], samples, failures)
    imported = imported_samples(matches)

    # A `coordinates` in the thresholds file is that of today's model, and says nothing about this one.
    frame = thresholds.settings.coordinates if given.coordinates else None
    lines = (one.line(tasks[one.candidate.gate].benchmark, coordinates=frame) for one in imported)
    write_text(given.output, "".join(f"{json.dumps(line)}\n" for line in lines))
    say(*_table(imported, samples), "", *_remarks(imported, samples))
    say(f"Wrote {given.output}. To make it the baseline: pytest --model=replay:{given.output} --snapshot-update")
    return ExitCode.PASSED


def _check_replaceable(output: Path) -> None:
    with suppress(OSError), output.open("rb") as file:
        if file.read(len(_IMPORTED)) not in (_IMPORTED, b""):
            raise UsageError(f"{output} exists, and no import wrote it. Name another with --output=FILE.")


def _tasks_of(path: Path, names: Sequence[str], thresholds: ThresholdsFile) -> list[Task]:
    """The subsets that a file's rows may be of."""
    if not (names := names or list(filter(None, [benchmark_in(path)]))):
        raise UsageError(f"the name of {path} does not tell its benchmark. Pass --gate=NAME.")
    gates = [gate for name in names for gate in gates_named(name, thresholds)]
    # A subset's own gate comes first, and its settings win over those of `overall`.
    tasks = {task.name: task for gate in reversed(gates) for task in gate.tasks if not task.variant}
    if not tasks:
        raise UsageError("a variant is asked in a way of its own. Name its subset instead.")
    subset = subset_in(path, (task.subset for task in tasks.values()))
    return [task for _, task in sorted(tasks.items()) if subset in (None, task.subset)]


def _loaded(tasks: Mapping[str, Task]) -> tuple[dict[str, Sequence[Sample]], dict[str, DataError]]:
    """Each task's samples, or its error. A local copy need not have the subsets that the files do not."""
    samples, failures = {}, {}
    for name, task in tasks.items():
        try:
            samples[name] = task.benchmark.load(task.subset, task.source).samples
        except DataError as error:
            failures[name] = error
    return samples, failures


def _matched(
    rows: Sequence[SavedRow],
    tasks: Sequence[str],
    samples: Mapping[str, Sequence[Sample]],
    failures: Mapping[str, DataError],
) -> dict[SavedRow, Fit]:
    unloaded = [name for name in tasks if name in failures]
    if unloaded == tasks:
        raise failures[unloaded[0]]
    try:
        return match(rows, Candidates({name: samples[name] for name in tasks if name in samples}))
    except UsageError as error:
        if not unloaded:
            raise
        why = f"{listed(unloaded, _NAMED)} could not be searched: {failures[unloaded[0]]}"
        raise UsageError(f"{error}\n{why}") from None


def _by_gate(imported: Sequence[ImportedSample]) -> dict[str, list[ImportedSample]]:
    by_gate = defaultdict(list)
    for one in imported:
        by_gate[one.candidate.gate].append(one)
    return by_gate


def _table(imported: Sequence[ImportedSample], samples: Mapping[str, Sequence[Sample]]) -> list[str]:
    rows = []
    for gate, part in _by_gate(imported).items():
        reworded = sum(one.has_another_prompt for one in part)
        prompt = "another" if reworded == len(part) else f"another on {reworded}" if reworded else "the same"
        rows.append([gate, f"{sum(not one.has_failed for one in part)} of {len(samples[gate])}", prompt])
    return table_lines(["gate", "samples with a reply", "prompt"], rows)


def _remarks(imported: Sequence[ImportedSample], samples: Mapping[str, Sequence[Sample]]) -> Iterator[str]:
    if failed := [str(one.candidate) for one in imported if one.has_failed]:
        yield f"WARNING: a request failed, or its reply was lost, for {listed(failed, _NAMED)}."
    if short := [gate for gate, part in _by_gate(imported).items() if len(part) < len(samples[gate])]:
        yield f"WARNING: the files lack samples of {listed(short, _NAMED)}."
    if failed or short:
        yield "A gate that needs a sample without a reply ends in an error. Have the harness ask it, or exclude it."
    if count := sum(one.is_relettered for one in imported):
        yield f"{count} replies were to options in another order. Each is kept as the answer that it stands for."
    if count := sum(one.unused for one in imported):
        yield f"{count} rows repeat a sample with its options in another order, and are left out."
    if any(one.has_another_prompt for one in imported):
        yield "Another prompt changes scores, so a run that is compared with these replies needs --changed=prompt."
