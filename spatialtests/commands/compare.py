"""`spatialtests compare OLD NEW`: judges one report with another as its baseline."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from spatialtests.baselines.likeness import Conditions, check_same_data, other_prompts, prompt_digest
from spatialtests.commands import say, thresholds_path
from spatialtests.commands.side_by_side import differ_in_interface, side_by_side
from spatialtests.errors import BaselineError, UsageError
from spatialtests.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.verdict import judge
from spatialtests.printable import listed, printable
from spatialtests.records import Score
from spatialtests.reporting import terminal
from spatialtests.reporting.failures import failure_text
from spatialtests.reporting.markdown import markdown
from spatialtests.reporting.report import ExitCode, Report, exit_code_for
from spatialtests.reporting.stored import RESCORE, StoredRun, read_run
from spatialtests.scoring.changes import Baseline
from spatialtests.scoring.metrics import Scores
from spatialtests.task import Task

_NAMED = 3


def compare(
    old_report: Path, new_report: Path, named: str | None, options: Mapping[str, Any], *, as_markdown: bool = False
) -> int:
    old, new = read_run(old_report), read_run(new_report)
    if differ_in_interface(old, new):
        return side_by_side(old, new, as_markdown=as_markdown)
    thresholds = load_thresholds(thresholds_path(named, of_report=new.report.thresholds), options)
    gates = [gate for name, gate in thresholds.gates.items() if name in new.report.gates]
    if lacking := [gate.name for gate in gates if gate.needs_baseline and not old.has_scores(gate)]:
        raise UsageError(f"{old.folder} has no scores for {listed(lacking, _NAMED)}. Run those on the old model.")

    results = {gate.name: _judged(gate, old, new) for gate in gates}
    unlisted = [f"{name} ({one.verdict})" for name, one in new.report.gates.items() if name not in results]
    not_judged = f"not judged, since {thresholds.path} does not list them: {listed(unlisted, _NAMED)}"
    report = new.report.model_copy(
        update={
            "exit_code": _exit_code(new.report, results),
            "warnings": [not_judged] if unlisted else [],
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
    """What stopped the new run short of some gates must not turn into a pass here."""
    if new.exit_code in (ExitCode.INTERRUPTED, ExitCode.BROKEN):
        return new.exit_code
    may_have_been_x = new.stopped_early is None and new.exit_code is ExitCode.FAILED and new.not_run
    code = exit_code_for(results.values(), new.tests.values())
    return ExitCode.INTERRUPTED if code is ExitCode.PASSED and (new.stopped_early or may_have_been_x) else code


def _judged(gate: Gate, old: StoredRun, new: StoredRun) -> GateResult:
    stored = new.report.gates[gate.name]
    if stored.error:
        return stored
    scores, baseline, refusals = new.scores(gate), None, []
    try:
        baseline = _baseline(gate, old, new, scores)
    except BaselineError as error:
        refusal = printable(f"the comparison with {old.folder} is refused: {error}")
        if gate.needs_baseline:
            return GateResult(name=gate.name, verdict="error", error=refusal)
        refusals.append(f"{gate.name}: {refusal}")
    result = judge(gate, scores, total=stored.total, baseline=baseline)
    result.warnings += refusals
    kept = ("provenance", "probes", "frame_hints", "depth_gain", "chance")
    return result.model_copy(update={name: getattr(stored, name) for name in kept})


def _baseline(gate: Gate, old: StoredRun, new: StoredRun, scores: Scores) -> Baseline:
    if not old.has_scores(gate):
        raise BaselineError("it has no scores for this gate.")
    unlike = [line for task in gate.tasks for line in _check_alike(gate, task, old, new)]
    pairs = list(Baseline(str(old.model), old.scores(gate)).pairs(scores))
    prompts = other_prompts(
        [prompt_digest(then.sample) for _, then, _ in pairs], [prompt_digest(now.sample) for _, _, now in pairs]
    )
    # As with a snapshot, the old replies count in the slices and clusters that the samples have today.
    before: dict[str, list[Score]] = {subset: [] for subset in scores}
    for subset, then, now in pairs:
        before[subset].append(replace(then, sample=now.sample))
    return Baseline(str(old.model), before, (*prompts, *dict.fromkeys(unlike)), new.model.differs_from(old.model))


def _check_alike(gate: Gate, task: Task, old: StoredRun, new: StoredRun) -> list[str]:
    """Raises if the two cannot be compared. Returns how they were asked differently."""
    then, now = (run.report.gates[gate.name].provenance[task.name] for run in (old, new))
    before, after = old.samples[task.name], new.samples[task.name]
    if then.scored_otherwise(now):
        raise BaselineError(f"the two were scored by different releases. Score the earlier one again: {RESCORE}")
    conditions = Conditions.of(then)
    # Nothing tells whose verdicts a recording holds, so that gets only a warning.
    recorded = any(one.judge and one.judge.backend == "replay" for one in (then, now))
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
    other_orders = any(len(before[one].replies) != len(after[one].replies) for one in after)
    if other_orders or (len(before) == len(after) and then.data_digest != now.data_digest):
        raise BaselineError(f"the images or the options of {task.name} are not the same in both.")
    return list(conditions.unlike(Conditions.of(now)))
