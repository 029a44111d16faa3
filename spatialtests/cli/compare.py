"""`spatialtests compare OLD NEW`: evaluates one report's gates with another as its baseline."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from math import isclose
from pathlib import Path
from statistics import fmean
from typing import Any

from spatialtests.answers.sample import Sample, Score
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_path
from spatialtests.cli.side_by_side import differ_in_interface, side_by_side
from spatialtests.core.errors import BaselineError, DataError, ExitCode, UsageError
from spatialtests.core.printable import listed, printable
from spatialtests.engine.plan import check_rows
from spatialtests.gating.baselines.matching import CurrentRows, RowMatch
from spatialtests.gating.baselines.same_data import Conditions, prompt_digest
from spatialtests.gating.baselines.same_settings import Difference, differences, why_refused
from spatialtests.gating.changes import Baseline
from spatialtests.gating.exclusions import check_exclusions
from spatialtests.gating.gate import Gate
from spatialtests.gating.pools import pooled_baseline
from spatialtests.gating.regression import check_margins
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.undersized import fitted_to_limits
from spatialtests.gating.verdict import evaluate
from spatialtests.gating.waivers import with_waivers
from spatialtests.gating.wrong_frame import blocked_if_misread
from spatialtests.models.registry import BACKENDS, DEFAULT_BACKEND
from spatialtests.reporting import terminal
from spatialtests.reporting.failures import failure_text
from spatialtests.reporting.markdown import markdown
from spatialtests.reporting.report import Report, exit_code_for
from spatialtests.reporting.stored import RESCORE, StoredRun, StoredSample, read_run
from spatialtests.running.provenance import Provenance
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
    thresholds = None if side_by_side_only else load_thresholds(path, {"tier": new.report.tier, **options})
    gates = [gate for gate in thresholds.gates.values() if new.covers(gate)] if thresholds else []
    if thresholds is None or (differ_in_interface(old, new) and not any(gate.needs_baseline for gate in gates)):
        return side_by_side(old, new, as_markdown=as_markdown)
    if lacking := [gate.name for gate in gates if gate.needs_baseline and not old.has_scores(gate)]:
        raise UsageError(f"{old.folder} has no scores for {listed(lacking, _NAMED)}. Run those on the old model.")

    # The file need not hold the limits that the run had. A tier's limit cuts a larger run down to its size.
    limit_of = new.smaller_limit_of if thresholds.tier else new.limit_of
    as_run = fitted_to_limits({gate.name: gate.with_limits(limit_of) for gate in gates})
    _check_excluded_ids([task for gate in gates for task in gate.tasks], old, new)
    results = {name: _evaluated(gate, old, new) for name, gate in as_run.items()}
    unlisted = [
        f"{name} ({result.verdict})"
        for name, result in new.report.gates.items()
        if name not in (*results, *thresholds.outside_the_tier)
    ]
    left_out = f"not evaluated, since {thresholds.path} does not list them: {listed(unlisted, _NAMED)}"
    report = new.report.model_copy(
        update={
            "exit_code": _exit_code(new.report, results),
            "warnings": [left_out] if unlisted else [],
            "thresholds": str(thresholds.path),
            "tier": thresholds.tier,
            "asked": 0,
            "reused": 0,
            "tokens": None,
            "judge": None,
            "gates": results,
            "not_run": thresholds.not_run(results),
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
    scores, baseline, refusals = new.scores_within(gate), None, []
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
    provenance = {task.name: new.provenance[task.name] for task in gate.tasks}
    excluded = {task.name: new.excluded_from(task) for task in gate.tasks}
    total -= sum(len(excluded[name]) - len(asked.excluded) for name, asked in provenance.items())
    provenance = {name: asked.model_copy(update={"excluded": excluded[name]}) for name, asked in provenance.items()}
    decide = partial(evaluate, total=total, baseline=baseline, excluded=new.places_of_excluded(gate))
    kept = {name: getattr(stored, name) for name in ("probes", "frame_hints", "depth_gain")} if stored else {}
    result = decide(gate, scores).with_warnings(refusals).model_copy(update={"provenance": provenance, **kept})
    return with_waivers(blocked_if_misread(result), gate, scores, baseline, decide)


def _check_excluded_ids(tasks: Sequence[Task], old: StoredRun, new: StoredRun) -> None:
    """Only a run of all the data can tell that an id is not in it."""
    whole = [task for task in tasks if task.name in new.provenance and not _was_limited(task, new)]
    known = {task.name: new.ids_of(task) for task in whole}
    for task in (task for task in whole if task.name in old.provenance):
        known[task.name] |= old.ids_of(task) & task.excluded_among(known[task.name]).keys()
    check_exclusions(tasks, known)


def _was_limited(task: Task, run: StoredRun) -> bool:
    return 0 < (run.limit_of(task) or 0) <= len(run.ids_of(task))


def _lengths(gate: Gate, run: StoredRun) -> dict[str, int]:
    return {task.subset: len({*run.ids_of(task), *run.excluded_from(task)}) for task in gate.tasks}


def _check_rows(gate: Gate, run: StoredRun) -> None:
    for task in gate.tasks:
        if unasked := sorted(run.excluded_from(task).keys() - task.excluded_among(run.ids_of(task)).keys()):
            raise DataError(
                f"the run excluded {listed(unasked, _NAMED)} from {task.name}, and this file does not. Run it again."
            )
    check_rows(gate, _lengths(gate, run))


def _baseline(gate: Gate, old: StoredRun, new: StoredRun, *, required: bool) -> Baseline:
    """The baseline of a gate that is no pool. If it is `required`, the two runs must have been asked alike."""
    if not old.has_scores(gate):
        raise BaselineError("it has no scores for this gate.")
    matches = {task.subset: _match(gate, task, old, new) for task in gate.tasks}
    old_scores, new_scores = old.scores(gate), new.scores_within(gate)
    before: dict[str, list[Score]] = {}
    found: list[Difference] = []
    for task in gate.tasks:
        match, by_id = matches[task.subset], {score.sample.id: score for score in old_scores[task.subset]}
        pairs = [
            (by_id[match.pairs[now.sample.id]], now) for now in new_scores[task.subset] if now.sample.id in match.pairs
        ]
        before[task.subset] = [_on_todays_sample(then, now.sample) for then, now in pairs]
        match.check_labels(gate, task, before[task.subset], {row: one.value for row, one in by_id.items()})
        prompts = [(prompt_digest(then.sample), prompt_digest(now.sample)) for then, now in pairs]
        asked_then, asked_now = (Conditions.of(run.provenance[task.name]) for run in (old, new))
        backends = old.model.kind, new.model.kind
        found += differences(asked_then, asked_now, prompts=prompts, backends=backends, scores=before[task.subset])
        found += [Difference(line, None) for line in asked_then.other_judge(asked_now)]
    reason = why_refused(found, gate.settings.changed)
    if required and reason:
        raise BaselineError(reason)
    unlike = tuple(dict.fromkeys(difference.text for difference in found))
    changes = {subset: match.changes for subset, match in matches.items()}
    return Baseline(str(old.model), before, unlike, new.model.differs_from(old.model), changes=changes)


def _on_todays_sample(then: Score, sample: Sample) -> Score:
    """As with a snapshot, the old replies count in today's slices and clusters, and against today's label."""
    if then.sample.truth == sample.truth:
        return replace(then, sample=sample)
    return replace(then, sample=sample, value=fmean(reading.answer == sample.truth for reading in then.readings))


def _is_scored_by_equality(line: StoredSample) -> bool:
    """Whether it can be scored against another label. A report holds no masks, tolerances or judge."""
    if line.judge_reply or line.measures.keys() - {"order_agreement"} or not isinstance(line.truth, str | int):
        return False
    return isclose(line.score, fmean(order.answer == line.truth for order in line.replies or [line]))


def _match(gate: Gate, task: Task, old: StoredRun, new: StoredRun) -> RowMatch:
    """The old run's samples, paired with the new one's. Raises if the two cannot be compared."""
    then, now = (run.provenance[task.name] for run in (old, new))
    before, after, is_limited = old.samples[task.name], new.lines_within(task), _was_limited(task, new)
    ids = new.ids_of(task) | (before.keys() if is_limited else set())
    rows = CurrentRows(after, ids, now.prompt_version, new.excluded_from(task), task.settings.limit)
    can_rescore = all(map(_is_scored_by_equality, (*before.values(), *after.values())))
    match = RowMatch(before, Conditions.of(then), rows, can_rescore=can_rescore)
    pairs = [(before[row], after[today]) for today, row in match.pairs.items()]
    _check_scored_alike(then, now, pairs)
    match.check_enough_is_left(task.name)
    match.check_removals(gate, task, _lengths(gate, new))
    # Lines without hashes cannot name the sample, and a new prompt version hides a change in the options.
    is_unverified = any(None in (one.images_hash, other.images_hash) for one, other in pairs)
    is_of_one_size = not is_limited or len(before) == len(new.samples[task.name])
    if any(len(one.replies) != len(other.replies) for one, other in pairs) or (
        is_unverified and is_of_one_size and then.data_digest != now.data_digest
    ):
        raise BaselineError(f"the images or the options of {task.name} are not the same in both.")
    return match


def _is_read_alike(old: StoredSample, new: StoredSample) -> bool:
    """Whether any release would read the earlier reply as it was read. A report lacks the options to read it again."""
    same = [(one.reply, one.truncated, one.answer) for one in new.replies or [new] if isinstance(one.reply, str)]
    return all(
        not isinstance(order.reply, str)
        or (order.reply, order.truncated, order.answer) in same
        or (order.answer is not None and order.reply.strip("(). \n").casefold() == str(order.answer).casefold())
        for order in old.replies or [old]
    )


def _check_scored_alike(then: Provenance, now: Provenance, pairs: Sequence[tuple[StoredSample, StoredSample]]) -> None:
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
