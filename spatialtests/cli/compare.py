"""`spatialtests compare OLD NEW`: evaluates one report's gates with another as its baseline."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

from spatialtests.answers.sample import Score
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_path
from spatialtests.cli.side_by_side import differ_in_interface, side_by_side
from spatialtests.core.errors import BaselineError, DataError, ExitCode, UsageError
from spatialtests.core.printable import listed, printable
from spatialtests.engine.plan import check_rows
from spatialtests.gating.baselines.same_data import Conditions, check_same_data, prompt_digest
from spatialtests.gating.baselines.same_settings import Difference, differences, why_refused
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import Gate
from spatialtests.gating.pools import pooled_baseline
from spatialtests.gating.regression import check_margins
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.verdict import evaluate
from spatialtests.gating.wrong_frame import blocked_if_misread
from spatialtests.models.registry import BACKENDS, DEFAULT_BACKEND
from spatialtests.reporting import terminal
from spatialtests.reporting.failures import failure_text
from spatialtests.reporting.markdown import markdown
from spatialtests.reporting.report import Report, exit_code_for
from spatialtests.reporting.stored import RESCORE, StoredRun, StoredSample, read_run
from spatialtests.running.task import Task

_NAMED = 3


def add_arguments(parser: Parser) -> None:
    parser.add_report("old", "the report folder that serves as the baseline", metavar="OLD")
    parser.add_report("new", "the report folder to evaluate", metavar="NEW")
    parser.add_settings("changed", "inconclusive", "false-alarm-rate")
    parser.add_argument("--markdown", action="store_true", help="print it as summary.md has it")


def run(given: Arguments) -> int:
    return compare(given.old, given.new, given.thresholds, given.options, as_markdown=given.markdown)


def compare(
    old_report: Path, new_report: Path, named: str | None, options: Mapping[str, Any], *, as_markdown: bool
) -> int:
    old, new = read_run(old_report), read_run(new_report)
    path = thresholds_path(named, of_report=new.report.thresholds)
    side_by_side_only = differ_in_interface(old, new) and not (named or path.exists())
    thresholds = None if side_by_side_only else load_thresholds(path, options)
    gates = [gate for gate in thresholds.gates.values() if new.covers(gate)] if thresholds else []
    if thresholds is None or (differ_in_interface(old, new) and not any(gate.needs_baseline for gate in gates)):
        return side_by_side(old, new, as_markdown=as_markdown)
    if lacking := [gate.name for gate in gates if gate.needs_baseline and not old.has_scores(gate)]:
        raise UsageError(f"{old.folder} has no scores for {listed(lacking, _NAMED)}. Run those on the old model.")

    results = {gate.name: _evaluated(gate, old, new) for gate in gates}
    unlisted = [f"{name} ({result.verdict})" for name, result in new.report.gates.items() if name not in results]
    left_out = f"not evaluated, since {thresholds.path} does not list them: {listed(unlisted, _NAMED)}"
    report = new.report.model_copy(
        update={
            "exit_code": _exit_code(new.report, results),
            "warnings": [left_out] if unlisted else [],
            "thresholds": str(thresholds.path),
            "asked": 0,
            "reused": 0,
            "tokens": None,
            "judge": None,
            "gates": results,
            "not_run": [name for name in thresholds.gates if name not in results],
        }
    )
    if as_markdown:
        print(markdown(report), end="")
        return report.exit_code
    for result in results.values():
        if result.error or result.blocks:
            say(f"{result.name} has no score: {result.error}" if result.error else failure_text(result), "")
    compared = printable(f"compared {old.folder} with {new.folder} under {thresholds.path}")
    print(*terminal.summary(report, compared, colour=sys.stdout.isatty()), sep="\n")
    return report.exit_code


def _exit_code(new: Report, results: Mapping[str, GateResult]) -> ExitCode:
    """The comparison's exit code. What stopped the new run short of some gates must not turn into a pass here."""
    if new.exit_code in (ExitCode.INTERRUPTED, ExitCode.BROKEN):
        return new.exit_code
    may_have_stopped = new.stopped_early is None and new.exit_code is ExitCode.FAILED and new.not_run
    code = exit_code_for(results.values(), new.tests.values())
    return ExitCode.INTERRUPTED if code is ExitCode.PASSED and (new.stopped_early or may_have_stopped) else code


def _evaluated(gate: Gate, old: StoredRun, new: StoredRun) -> GateResult:
    holders = [result for result in map(new.result_holding, gate.members) if result]
    if error := next((holder.error for holder in holders if holder.error), None):
        return GateResult.of_error(gate.name, error)
    scores, baseline, refusals = new.scores(gate), None, []
    try:
        for member in gate.members:
            _check_rows(member, new)
        baselines = [_baseline(member, old, new, required=gate.needs_baseline) for member in gate.members]
        baseline = pooled_baseline(gate, baselines) if gate.is_pooled else baselines[0]
    except DataError as error:
        return GateResult.of_error(gate.name, str(error))
    except BaselineError as error:
        refusal = printable(f"the comparison with {old.folder} is refused: {error}")
        if gate.needs_baseline:
            return GateResult.of_error(gate.name, refusal)
        refusals.append(f"{gate.name}: {refusal}")
    check_margins(gate, scores)
    stored = new.report.gates.get(gate.name)
    total = stored.total if stored else sum({holder.name: holder.total for holder in holders}.values())
    result = evaluate(gate, scores, total=total, baseline=baseline)
    kept = {name: getattr(stored, name) for name in ("probes", "frame_hints", "depth_gain")} if stored else {}
    provenance = {task.name: new.provenance[task.name] for task in gate.tasks}
    return blocked_if_misread(result.with_warnings(refusals).model_copy(update={"provenance": provenance, **kept}))


def _check_rows(gate: Gate, run: StoredRun) -> None:
    """Check the number of rows under the limits that the run had, since the file need not hold them."""
    limits = {task.name: run.provenance[task.name].limit for task in gate.tasks}
    tasks = tuple(replace(task, settings=replace(task.settings, limit=limits[task.name])) for task in gate.tasks)
    check_rows(replace(gate, tasks=tasks), {task.subset: len(run.samples[task.name]) for task in tasks})


def _baseline(gate: Gate, old: StoredRun, new: StoredRun, *, required: bool) -> Baseline:
    """The baseline of a gate that is no pool. If it is `required`, the two runs must have been asked alike."""
    if not old.has_scores(gate):
        raise BaselineError("it has no scores for this gate.")
    for task in gate.tasks:
        _check_comparable(task, old, new)
    # As with a snapshot, the old replies count in the slices and clusters that the samples have today.
    before: dict[str, list[Score]] = defaultdict(list)
    prompts = defaultdict(list)
    for subset, then, now in Baseline(str(old.model), old.scores(gate)).pairs(new.scores(gate)):
        before[subset].append(replace(then, sample=now.sample))
        prompts[subset].append((prompt_digest(then.sample), prompt_digest(now.sample)))
    found: list[Difference] = []
    for task in gate.tasks:
        asked_then, asked_now = (Conditions.of(run.provenance[task.name]) for run in (old, new))
        backends = old.model.kind, new.model.kind
        found += differences(
            asked_then, asked_now, prompts=prompts[task.subset], backends=backends, scores=before[task.subset]
        )
        found += [Difference(line, None) for line in asked_then.other_judge(asked_now)]
    reason = why_refused(found, gate.settings.changed)
    if required and reason:
        raise BaselineError(reason)
    unlike = tuple(dict.fromkeys(difference.text for difference in found))
    return Baseline(str(old.model), before, unlike, new.model.differs_from(old.model))


def _is_read_alike(old: StoredSample, new: StoredSample) -> bool:
    """Whether any release would read the earlier reply as it was read. A report lacks the options to read it again."""
    same = [(one.reply, one.truncated, one.answer) for one in new.replies or [new] if isinstance(one.reply, str)]
    return all(
        not isinstance(order.reply, str)
        or (order.reply, order.truncated, order.answer) in same
        or (order.answer is not None and order.reply.strip("(). \n").casefold() == str(order.answer).casefold())
        for order in old.replies or [old]
    )


def _check_comparable(task: Task, old: StoredRun, new: StoredRun) -> None:
    then, now = (run.provenance[task.name] for run in (old, new))
    before, after = old.samples[task.name], new.samples[task.name]
    pairs = ((before[row], after[row]) for row in after if row in before)
    read_otherwise = then.reader_version != now.reader_version and not all(starmap(_is_read_alike, pairs))
    if read_otherwise or then.scored_otherwise(now):
        raise BaselineError(f"the two were scored by different releases. Score the earlier one again: {RESCORE}")
    conditions = Conditions.of(then)
    # Nothing tells whose verdicts a recording holds, so that gets only a warning.
    recorded = any(run.judge and BACKENDS.get(run.judge.backend, DEFAULT_BACKEND).is_recorded for run in (then, now))
    if conditions.judged_otherwise(Conditions.of(now)) and not recorded:
        raise BaselineError(
            f"one was judged by {then.judge}, and the other by {now.judge}. Judge the earlier one again: "
            f"{RESCORE} --judge=SPEC"
        )
    if len({then.clip_weights, now.clip_weights} - {None}) > 1:
        raise BaselineError(f"the two have different --clip-model weights. Score the earlier one again: {RESCORE}")
    check_same_data(
        task.name,
        before,
        after,
        conditions=conditions,
        prompt_version=now.prompt_version,
        in_the_data=before if now.limit == len(after) else after,
    )
    # Lines without hashes cannot name the sample, and a new prompt version hides a change in the options.
    other_orders = any(len(before[row].replies) != len(after[row].replies) for row in after)
    if other_orders or (len(before) == len(after) and then.data_digest != now.data_digest):
        raise BaselineError(f"the images or the options of {task.name} are not the same in both.")
