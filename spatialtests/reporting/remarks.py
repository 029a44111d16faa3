"""What a reader must know beside the scores: changes, frames, depth, lost replies, and notes on the data."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from spatialtests.gating.results import Comparison, DepthGain, GateResult
from spatialtests.printable import listed, printable, shortened
from spatialtests.reporting.report import Report
from spatialtests.reporting.rows import worst_first
from spatialtests.settings import IN_THE_GATE

_GATES_NAMED = 3
_IDS_LISTED = 10
_MOSTLY_OFF_IMAGE = 0.5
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
    ]


def on_run(results: Collection[GateResult]) -> Iterator[str]:
    """For every gate: one that only measures, or has a low floor, can be in a wrong frame too."""
    yield from dict.fromkeys(f"WARNING: {line}" for result in results for line in result.warnings)
    unlike = ((result.name, line) for result in results if result.baseline for line in result.baseline.unlike)
    yield from (f"WARNING: asked unlike the baseline on {gates}: {line}." for line, gates in _grouped(unlike))
    yield from dict.fromkeys(line for result in results for line in _on_frames(result))
    yield from (line for result in results for line in _on_lost_replies(result))
    yield from (line for result in results for line in _on_pictures(result))
    yield from (_depth_gain(result.name, result.depth_gain) for result in results if result.depth_gain)
    provenance = {task: one for result in results for task, one in result.provenance.items()}
    judges = ((task, str(one.judge)) for task, one in provenance.items() if one.judge)
    yield from (printable(f"the judge of {gates} was {judge}.") for judge, gates in _grouped(judges))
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
    for outcome, advice in (("truncated", " Raise --thinking-budget or --max-new-tokens."), ("refused", "")):
        if (share := result.shares.get(outcome)) and share.value:
            yield f"{result.name}: {share.value:.1%} of the replies were {outcome}, and scored 0.{advice}"


def _on_pictures(result: GateResult) -> Iterator[str]:
    if result.failures and (lost := sum(result.failures.values())):
        causes = ", ".join(f"{count} {_CAUSES[cause]}" for cause, count in result.failures.items() if count)
        yield f"{result.name}: {lost} of {result.n} samples fell short: {causes}."


def _depth_gain(gate: str, gain: DepthGain) -> str:
    return (
        f"depth gained {gain.gain:+.3f} on {gate}: {gain.rgbd:.3f} against {gain.rgb:.3f} on {gain.rgb_gate} "
        f"({gain.better} samples better, {gain.worse} worse)"
    )
