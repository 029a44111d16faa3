"""What a reader must know beside the scores: changes, frames, depth, lost replies, and notes on the data."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from spatialtests.gate import ALARM, POOLED, SAMPLES
from spatialtests.gating.results import Comparison, DepthGain, GateResult
from spatialtests.printable import listed, printable, shortened
from spatialtests.reporting.report import ExitCode, Report
from spatialtests.reporting.rows import demand, worst_first
from spatialtests.settings import IN_THE_GATE

_GATES_NAMED = 3
_IDS_LISTED = 3
_MOSTLY_OFF_IMAGE = 0.5
_HOW_TO_PASS = (
    "A gate passes only by a floor above chance, a max_drop, or a limit on changed answers. To set those from a model "
    "that you accept, run `spatialtests calibrate` on its report."
)
_CAUSES = {
    "generation": "got no picture",
    "protocol": "broke the protocol",
    "parser": "failed in the parser",
    "wrong_answer": "drew a wrong answer",
}


def on_failure(result: GateResult) -> Iterator[str]:
    pointing = (one.coordinates for one in result.provenance.values() if one.coordinates)
    yield from dict.fromkeys(f"  read in the frame {one.frame}, from {one.source}" for one in pointing)
    yield from (f"  unlike the baseline: {line}" for line in (result.baseline.unlike if result.baseline else ()))
    yield from _on_frames(result)
    yield from (f"  {line}" for line in _on_pictures(result))


def on_report(report: Report) -> list[str]:
    tests = (f"{outcome}: {shortened(test)}" for test, outcome in report.tests.items() if outcome != "pass")
    return [
        *tests,
        *(printable(f"WARNING: {line}") for line in report.warnings),
        *on_run(worst_first(report.gates.values())),
        *([_HOW_TO_PASS] if report.exit_code is ExitCode.NOTHING_CHECKED and report.gates else []),
    ]


def on_run(results: Collection[GateResult]) -> Iterator[str]:
    """For every gate: one that only measures, or has a low floor, can be in a wrong frame too."""
    yield from dict.fromkeys(f"WARNING: {line}" for result in results for line in result.warnings)
    yield from (line for result in results for line in _on_thresholds_that_cannot_pass(result))
    forced = ((result.name, "") for result in results if result.baseline and result.baseline.forced)
    yield from (
        f"WARNING: the baseline of {gates} failed its run, and was stored by force." for _, gates in _grouped(forced)
    )
    unlike = ((result.name, line) for result in results if result.baseline for line in result.baseline.unlike)
    yield from (f"WARNING: asked unlike the baseline on {gates}: {line}." for line, gates in _grouped(unlike))
    yield from dict.fromkeys(line for result in results for line in _on_frames(result))
    yield from (line for result in results for line in _on_lost_replies(result))
    yield from (line for result in results for line in _on_pictures(result))
    yield from (_depth_gain(result.name, result.depth_gain) for result in results if result.depth_gain)
    provenance = {task: one for result in results for task, one in result.provenance.items()}
    judges = ((task, str(one.judge)) for task, one in provenance.items() if one.judge)
    yield from (printable(f"the judge of {gates} was {judge}.") for judge, gates in _grouped(judges))
    names = ((task, name) for task, one in provenance.items() for name in one.answered_by)
    yield from (printable(f"the server answered {gates} as {name}.") for name, gates in _grouped(names))
    notes = ((task, note) for task, one in provenance.items() for note in one.notes)
    yield from (printable(f"note on {gates}: {note}") for note, gates in _grouped(notes))


def on_changes(results: Collection[GateResult]) -> Iterator[str]:
    """The diff from the baseline, by the model that it was taken from."""
    compared = [(result.name, result.baseline) for result in results if result.baseline]
    for model in dict.fromkeys(comparison.model for _, comparison in compared):
        yield printable(f"against the baseline, {model}:")
        for name, comparison in ((name, one) for name, one in compared if one.model == model):
            broke = f"; broke: {listed(comparison.broke, _IDS_LISTED)}" if comparison.broke else ""
            yield f"  {name}: {changes_in(comparison)}{broke}"


def changes_in(comparison: Comparison) -> str:
    kinds = {
        "broke": comparison.broke,
        "fixed": comparison.fixed,
        "changed but scored alike": comparison.changed,
        "only reworded": comparison.reworded,
    }
    return ", ".join(f"{len(ids)} {kind}" for kind, ids in kinds.items() if ids) or "every reply is the same"


def _grouped(remarks: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each remark once, with the gates that it was made on."""
    gates = defaultdict(list)
    for gate, remark in remarks:
        gates[remark].append(gate)
    for remark, names in gates.items():
        yield remark, ", ".join(names) if len(names) <= _GATES_NAMED else f"{len(names)} gates"


def _on_thresholds_that_cannot_pass(result: GateResult) -> Iterator[str]:
    """Budgets and alarms are not meant to, and need no remark."""
    for check in result.checks if result.verdict == "measured" else ():
        if check.figure not in (*result.shares, SAMPLES) and check.kind != ALARM:
            where = f" where {check.where}" if check.where else ""
            threshold = f"{check.figure} {demand(check)}{where}"
            yield f"{result.name} is only measured. {threshold} cannot pass it: {check.cannot_pass}."


def _on_frames(result: GateResult) -> Iterator[str]:
    hints = {hint.task: hint for hint in result.frame_hints}
    for task, used in ((task, one.coordinates) for task, one in result.provenance.items() if one.coordinates):
        if hint := hints.get(task):
            fix = f"pass --coordinates={hint.better_frame}"
            if used.source == IN_THE_GATE:
                fix += f" and take coordinates out of {IN_THE_GATE}, which override it; or change it there"
            yield (
                f"WRONG FRAME? {task} has {hint.metric} {hint.value:.3f} as {hint.frame}, and would have "
                f"{hint.better_value:.3f} as {hint.better_frame}. If that is the model's frame, {fix}."
            )
        elif used.off_image > _MOSTLY_OFF_IMAGE:
            yield (
                f"WRONG FRAME? {task} has {used.off_image:.0%} of its places off the image as {used.frame}. Check "
                "--coordinates; pixels of a resized image can be tried only where their size is known."
            )


def _on_lost_replies(result: GateResult) -> Iterator[str]:
    """The table has a column for unparsed replies alone."""
    if len(result.provenance) > 1 and result.name.endswith(f"/{POOLED}"):  # Its members have said it.
        return
    if (truncated := result.shares.get("truncated")) and truncated.value:
        yield (
            f"{result.name}: {truncated.value:.1%} of the replies were truncated, and scored 0 unless they had "
            "answered. Raise --thinking-budget or --max-new-tokens."
        )
    if (refused := result.shares.get("refused")) and refused.value:
        yield f"{result.name}: {refused.value:.1%} of the replies were refused, and scored 0."


def _on_pictures(result: GateResult) -> Iterator[str]:
    if result.failures and (lost := sum(result.failures.values())):
        causes = ", ".join(f"{count} {_CAUSES[cause]}" for cause, count in result.failures.items() if count)
        yield f"{result.name}: {lost} of {result.n} samples fell short: {causes}."


def _depth_gain(gate: str, gain: DepthGain) -> str:
    return (
        f"depth gained {gain.gain:+.3f} on {gate}: {gain.rgbd:.3f} against {gain.rgb:.3f} on {gain.rgb_gate} "
        f"({gain.better} samples better, {gain.worse} worse)"
    )
