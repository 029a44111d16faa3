"""What a reader must know beside the scores: the outcome in one line, changes, frames, lost replies and notes."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from spatialtests.core.errors import ExitCode
from spatialtests.core.options import EXTEND_THE_BASELINE
from spatialtests.core.printable import listed, listed_samples, printable, shortened
from spatialtests.core.settings import IN_THE_GATE
from spatialtests.gating.gate import ALARM, SAMPLES
from spatialtests.gating.results import Comparison, DepthGain, GateResult
from spatialtests.gating.wrong_frame import MOSTLY_OFF_IMAGE
from spatialtests.reporting.report import Report
from spatialtests.reporting.rows import demand, worded_waiver, worst_first

_HEADLINES = {
    ExitCode.PASSED: "PASSED",
    ExitCode.FAILED: "FAILED",
    ExitCode.INTERRUPTED: "INTERRUPTED",
    ExitCode.BROKEN: "THE RUN BROKE",
    ExitCode.NOTHING_CHECKED: "NOTHING WAS CHECKED",
}

_NAMED, _IDS_NAMED = 3, 10

_HOW_TO_PASS = (
    "A gate passes only by a floor above chance, a max_drop, or a limit on changed answers. To set those from a model "
    "that you accept, run `spatialtests calibrate` on its report."
)

_HOW_TO_RUN_FEWER = (
    "So few samples would miss calibrated floors and margins by chance, so only the alarms were checked, and this run "
    "cannot let a model ship. For a small run that can, give the limit to a tier, as in [tiers.smoke], and run "
    "`spatialtests calibrate` on the accepted model's report."
)

_CAUSES = {
    "generation": "got no picture",
    "protocol": "broke the protocol",
    "parser": "failed in the parser",
    "wrong_answer": "drew a wrong answer",
}


def headline(report: Report) -> str:
    verdicts = {result.verdict for result in report.gates.values()}
    if report.exit_code is ExitCode.FAILED and "fail" not in (*verdicts, *report.tests.values()):
        return "BLOCKED"
    if report.exit_code is ExitCode.PASSED and any(result.snapshot for result in report.gates.values()):
        return "BASELINE STORED"
    if report.exit_code is ExitCode.PASSED and "inconclusive" in verdicts:
        return "PASSED WITH WARNINGS" if "pass" in verdicts else "INCONCLUSIVE, AND NOT BLOCKED"
    if report.exit_code is ExitCode.PASSED and "waived" in verdicts:
        return "PASSED WITH WAIVERS"
    if report.exit_code is ExitCode.NOTHING_CHECKED and any(result.undersized for result in report.gates.values()):
        return "TOO FEW SAMPLES TO PASS"
    if report.exit_code is ExitCode.NOTHING_CHECKED and "waived" in verdicts:
        return "NO GATE PASSED"
    return _HEADLINES[report.exit_code]


def tally(report: Report) -> str:
    results = report.gates.values()
    parts = [f"{count} {verdict}" for verdict, count in Counter(result.verdict for result in results).items()]
    if partial := sum(bool(result.partial) for result in results if not result.stopped):
        parts.append(f"{partial} on part of the data")
    if any(result.stopped for result in results):
        parts.append("stopped early")
    if stored := sum(bool(result.snapshot) for result in results):
        parts.append(f"{stored} stored as the baseline")
    if outcomes := Counter(report.tests.values()):
        parts.append(f"own tests: {', '.join(f'{count} {outcome}' for outcome, count in outcomes.items())}")
    if report.not_run:
        parts.append(f"{len(report.not_run)} not run")
    if report.tier:
        parts.append(f"in the tier {report.tier}")
    if _lacks_thresholds(report):
        cause = "no gate that ran sets a threshold that can pass it" if report.gates else "no gate is selected"
        parts.append(f"{cause} in {report.thresholds}")
    return f"{', '.join(parts)} (exit code {report.exit_code:d})"


def _lacks_thresholds(report: Report) -> bool:
    has_another_cause = any(result.undersized or result.verdict == "waived" for result in report.gates.values())
    return report.exit_code is ExitCode.NOTHING_CHECKED and not has_another_cause


def on_failure(result: GateResult) -> Iterator[str]:
    yield from (f"  {worded_waiver(waiver)}" for waiver in result.waivers if waiver.gate == result.name)
    if result.blocks and (within := [waiver.gate for waiver in result.waivers if waiver.gate != result.name]):
        cause = "it misses even so" if result.baseline else "without a baseline, its part in the score cannot be told"
        yield f"  The waiver on {listed(within, _NAMED)} does not cover this: {cause}."
    pointing = (asked.coordinates for asked in result.provenance.values() if asked.coordinates)
    yield from dict.fromkeys(f"  read in the frame {used.frame}, from {used.source}" for used in pointing)
    yield from (f"  unlike the baseline: {line}" for line in (result.baseline.unlike if result.baseline else ()))
    yield from _on_frames(result)
    yield from (f"  {line}" for line in _on_pictures(result))


def on_report(report: Report) -> list[str]:
    tests = (f"{outcome}: {shortened(test)}" for test, outcome in report.tests.items() if outcome != "pass")
    return [
        *tests,
        *(printable(f"WARNING: {line}") for line in report.warnings),
        *_on_stopping(report),
        *on_run(worst_first(report.gates.values())),
        *([_HOW_TO_PASS] if _lacks_thresholds(report) and report.gates else []),
    ]


def _on_stopping(report: Report) -> Iterator[str]:
    if (stop := report.early_stop) is None:
        return
    if any(result.stopped for result in report.gates.values()):
        yield (
            f"stopped early: {stop.requests:,} of {stop.of:,} requests settled the verdict, which saved "
            f"{1 - stop.requests / stop.of:.0%}. A stopped gate's score is biased, and has no interval."
        )
    else:
        yield "--early-stop saved nothing: the verdict took every sample."


def on_run(results: Collection[GateResult]) -> Iterator[str]:
    """Remarks on every gate, since one that only measures, or has a low floor, can be in a wrong frame too."""
    yield from dict.fromkeys(f"WARNING: {line}" for result in results for line in result.warnings)
    yield from _on_waivers(results)
    yield from _on_exclusions(results)
    if undersized := [result.name for result in results if result.undersized]:
        yield f"The limit is below the min_samples of {listed(undersized, _NAMED)}. {_HOW_TO_RUN_FEWER}"
    yield from _on_data(results)
    yield from (line for result in results for line in _on_thresholds_that_cannot_pass(result))
    forced = ((result.name, "") for result in results if result.baseline and result.baseline.forced)
    for _, gates in _grouped(forced):
        yield f"WARNING: the baseline of {gates} failed its run, and was stored by force."
    unlike = ((result.name, line) for result in results if result.baseline for line in result.baseline.unlike)
    yield from (f"WARNING: asked unlike the baseline on {gates}: {line}." for line, gates in _grouped(unlike))
    yield from dict.fromkeys(line for result in results for line in _on_frames(result))
    yield from (line for result in results for line in _on_lost_replies(result))
    yield from (line for result in results for line in _on_pictures(result))
    yield from (_depth_gain(result.name, result.depth_gain) for result in results if result.depth_gain)
    provenance = {task: asked for result in results for task, asked in result.provenance.items()}
    judges = ((task, str(asked.judge)) for task, asked in provenance.items() if asked.judge)
    yield from (printable(f"the judge of {gates} was {judge}.") for judge, gates in _grouped(judges))
    names = ((task, name) for task, asked in provenance.items() for name in asked.answered_by)
    yield from (printable(f"the server answered {gates} as {name}.") for name, gates in _grouped(names))
    notes = ((task, note) for task, asked in provenance.items() for note in asked.notes)
    yield from (printable(f"note on {gates}: {note}") for note, gates in _grouped(notes))


def _on_waivers(results: Collection[GateResult]) -> Iterator[str]:
    for waiver in dict.fromkeys(waiver for result in results for waiver in result.waivers):
        covered = [result.name for result in results if result.verdict == "waived" and waiver in result.waivers]
        if waiver.expired:
            yield f"WAIVER ENDED: {worded_waiver(waiver)}"
        elif covered:
            yield f"WAIVED: {worded_waiver(waiver)} (without it, {', '.join(covered)} would block)"
        else:
            yield f"{worded_waiver(waiver)} (nothing was let through by it in this run)"


def _on_exclusions(results: Collection[GateResult]) -> Iterator[str]:
    """A line for each subset and reason. report.json has every id."""
    provenance = {task: asked for result in results for task, asked in result.provenance.items()}
    for task, asked in provenance.items():
        for reason in dict.fromkeys(asked.excluded.values()):
            samples = [sample for sample, why in asked.excluded.items() if why == reason]
            yield printable(f"EXCLUDED from {task}: {listed(samples, _IDS_NAMED)}: {reason}")


def _on_data(results: Collection[GateResult]) -> Iterator[str]:
    """How the data differs from the baseline's. A pool repeats nothing that its gates have said."""
    said = {task for result in results if not result.is_pooled for task in result.provenance}
    for result in results:
        if result.baseline and not (result.is_pooled and said >= result.provenance.keys()):
            yield from (f"{result.name}: {line}" for line in _data_changes(result, result.baseline))


def _data_changes(result: GateResult, comparison: Comparison) -> Iterator[str]:
    if labels := comparison.relabelled:
        changes = [f"{row} from {_label(one.before)} to {_label(one.now)}" for row, one in labels.items()]
        yield f"the label changed for {listed_samples(changes, _IDS_NAMED)}. Both models are scored by today's labels."
    if comparison.removed:
        gone = listed_samples(comparison.removed, _IDS_NAMED)
        yield f"the data no longer has {gone} of the baseline. They count for neither model."
    if comparison.uncompared:
        altered = f", of which {len(comparison.altered)} changed" if comparison.altered else ""
        effect = " They cannot help it pass." if any(check.on_compared for check in result.checks) else ""
        fix = "" if result.snapshot else f" To compare them, run `{EXTEND_THE_BASELINE}`."
        new = listed_samples(comparison.uncompared, _IDS_NAMED)
        yield f"cannot compare {new} that the baseline lacks{altered}.{effect}{fix}"


def _label(truth: object) -> str:
    return shortened(json.dumps(truth, ensure_ascii=False), 50)


def on_changes(results: Collection[GateResult]) -> Iterator[str]:
    """The diff from the baseline, by the model that it was taken from."""
    compared = [(result.name, result.baseline) for result in results if result.baseline]
    for model in dict.fromkeys(comparison.model for _, comparison in compared):
        yield printable(f"against the baseline, {model}:")
        for name, comparison in ((name, other) for name, other in compared if other.model == model):
            broke = f"; broke: {listed(comparison.broke, _NAMED)}" if comparison.broke else ""
            yield f"  {name}: {changes_in(comparison)}{broke}"


def changes_in(comparison: Comparison) -> str:
    unparsed = set(comparison.became_unparsed)
    among_broken = len(unparsed.intersection(comparison.broke))
    kinds = {
        "broke": comparison.broke,
        "fixed": comparison.fixed,
        "became unparsed" + (f" ({among_broken} of those broke)" if among_broken else ""): comparison.became_unparsed,
        "changed but scored alike": [name for name in comparison.changed if name not in unparsed],
        "only reworded": comparison.reworded,
    }
    return ", ".join(f"{len(ids)} {kind}" for kind, ids in kinds.items() if ids) or "every reply is the same"


def _grouped(remarks: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each remark once, with the gates that it was made on."""
    gates = defaultdict(list)
    for gate, remark in remarks:
        gates[remark].append(gate)
    for remark, names in gates.items():
        yield remark, ", ".join(names) if len(names) <= _NAMED else f"{len(names)} gates"


def _on_thresholds_that_cannot_pass(result: GateResult) -> Iterator[str]:
    """Why a gate is only measured. Budgets and alarms are not meant to pass it, and need no remark."""
    for check in result.checks if result.verdict == "measured" else ():
        if check.figure not in (*result.shares, SAMPLES) and check.kind != ALARM:
            where = f" where {check.where}" if check.where else ""
            threshold = f"{check.figure} {demand(check)}{where}"
            yield f"{result.name} is only measured. {threshold} cannot pass it: {check.cannot_pass}."


def _on_frames(result: GateResult) -> Iterator[str]:
    hints = {hint.task: hint for hint in result.frame_hints}
    for task, used in ((task, asked.coordinates) for task, asked in result.provenance.items() if asked.coordinates):
        if hint := hints.get(task):
            fix = f"pass --coordinates={hint.better_frame}"
            if used.source == IN_THE_GATE:
                fix += f" and take coordinates out of {IN_THE_GATE}, which override it; or change it there"
            yield (
                f"WRONG FRAME? {task} has {hint.metric} {hint.value:.3f} as {hint.frame}, and would have "
                f"{hint.better_value:.3f} as {hint.better_frame}. If that is the model's frame, {fix}."
            )
        elif used.off_image > MOSTLY_OFF_IMAGE:
            yield (
                f"WRONG FRAME? {task} has {used.off_image:.0%} of its places off the image as {used.frame}. Check "
                "--coordinates; pixels of a resized image can be tried only where their size is known."
            )


def _on_lost_replies(result: GateResult) -> Iterator[str]:
    """Remarks on truncated and refused replies, since the table has a column for unparsed ones alone."""
    if len(result.provenance) > 1 and result.is_pooled:  # Its members have said it.
        return
    truncated, refused = result.shares.get("truncated"), result.shares.get("refused")
    if truncated and truncated.value:
        yield (
            f"{result.name}: {truncated.value:.1%} of the replies were truncated, and scored 0 unless they had "
            "answered. Raise --thinking-budget or --max-new-tokens."
        )
    if refused and refused.value:
        yield f"{result.name}: {refused.value:.1%} of the replies were refused, and scored 0."


def _on_pictures(result: GateResult) -> Iterator[str]:
    if result.failures and any(result.failures.values()):
        causes = ", ".join(f"{count} {_CAUSES[cause]}" for cause, count in result.failures.items() if count)
        yield f"{result.name}: {sum(result.failures.values())} of {result.n} samples fell short: {causes}."


def _depth_gain(gate: str, gain: DepthGain) -> str:
    return (
        f"depth gained {gain.gain:+.3f} on {gate}: {gain.rgbd:.3f} against {gain.rgb:.3f} on {gain.rgb_gate} "
        f"({gain.better} samples better, {gain.worse} worse)"
    )
