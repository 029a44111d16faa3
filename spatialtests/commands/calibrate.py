"""`spatialtests calibrate REPORT`: sets the thresholds from a run that was accepted."""

from collections.abc import Iterator
from pathlib import Path

from spatialtests.baselines.folder import MAKE_ONE
from spatialtests.commands import say, thresholds_path
from spatialtests.errors import UsageError
from spatialtests.gate import Gate, Threshold
from spatialtests.gating.calibration import DEFAULT_FLIP_RATE, TooFewSamplesError, calibrated, paired_tests_after
from spatialtests.gating.results import GateResult
from spatialtests.gating.rewriting import ThresholdsEditor
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.printable import listed
from spatialtests.reporting.rows import worded
from spatialtests.reporting.stored import read_run
from spatialtests.settings import BLOCK, IN_THE_GATE
from spatialtests.values import fraction

_NAMED = 5


def calibrate(report: Path, named: str | None, *, flip_rate: object = None, accept_failed: bool = False) -> int:
    flips = DEFAULT_FLIP_RATE if flip_rate is None else fraction(flip_rate, "--flip-rate")
    run = read_run(report)
    thresholds = load_thresholds(thresholds_path(named, of_report=run.report.thresholds))
    gates = [gate for name, gate in thresholds.gates.items() if name in run.report.gates]
    others = [gate for name, gate in thresholds.gates.items() if name not in run.report.gates]
    if not gates:
        raise UsageError(f"{run.folder} has none of the gates in {thresholds.path}. Pass --thresholds=FILE.")
    if broken := [gate.name for gate in gates if not run.has_scores(gate)]:
        raise UsageError(f"{run.folder} has no score for {listed(broken, _NAMED)}. Mend that, or deselect it with -k.")
    # The folder holds whichever run came last, and that may be the very model that the gates are to stop.
    failed = [gate.name for gate in gates if run.report.gates[gate.name].blocks]
    failed += [test for test, outcome in run.report.tests.items() if outcome == "fail"]
    if failed and not accept_failed:
        raise UsageError(
            f"{run.model} did not pass {listed(failed, _NAMED)}, so calibrating would lower the bar to its level. "
            "If you accept that model, pass --accept-failed. Nothing was changed."
        )

    tests = sum(map(paired_tests_after, gates))
    tests += sum(one.kind == "max_drop" for gate in others for one in gate.thresholds)
    level = thresholds.settings.false_alarm_rate / max(tests, 1)
    editor, lines = ThresholdsEditor(thresholds.path), []
    for gate in gates:
        try:
            chance = run.report.gates[gate.name].chance.get("accuracy")
            derived = calibrated(gate, run.scores(gate), flip_rate=flips, alarm_level=level, chance=chance)
        except TooFewSamplesError as error:
            raise UsageError(f"{gate.name}: {error}. Run more of the data. Nothing was changed.") from None
        for threshold in derived:
            if not any(_same(threshold, one) and threshold.bound == one.bound for one in gate.thresholds):
                editor.set_threshold(gate, threshold)
        lines += [f"{gate.name}: {', '.join(_with_former(one, gate) for one in derived)}"]
        lines += [f"  WARNING: {doubt}" for doubt in _doubts(gate, run.report.gates[gate.name], derived)]
    editor.set_setting("inconclusive", BLOCK)
    editor.save()

    say(f"From {run.model}:", *lines)
    if others:
        say(f"Left as they were, since the run lacks them: {listed([gate.name for gate in others], _NAMED)}")
    if strays := [name for name in run.report.gates if name not in thresholds.gates]:
        say(f"Not in the file, and so not calibrated: {listed(strays, _NAMED)}")
    say(
        f"Wrote {thresholds.path}. Inconclusive gates and runs on fewer samples now block.",
        f"Each max_drop lets an equally good model through if up to {flips:.0%} of its answers flip.",
        f"Next, unless this run is the baseline already: {MAKE_ONE}",
    )
    return 0


def _same(one: Threshold, other: Threshold) -> bool:
    return (one.figure, one.kind, one.where) == (other.figure, other.kind, other.where)


def _with_former(threshold: Threshold, gate: Gate) -> str:
    former = (one.bound for one in gate.thresholds if _same(one, threshold) and one.bound != threshold.bound)
    return worded(threshold) + "".join(f" (was {bound:g})" for bound in former)


def _doubts(gate: Gate, result: GateResult, derived: list[Threshold]) -> Iterator[str]:
    if result.partial:
        yield f"the run is {result.partial}. Runs of that size will pass, with margins wider than a full run needs."
    floors = (one for one in derived if one.kind == "min" and not one.where and one.figure in result.chance)
    for floor in (floor for floor in floors if floor.bound <= result.chance[floor.figure]):
        yield f"the floor on {floor.figure} is no higher than chance, {result.chance[floor.figure]:.2f}."
    if gate.settings.origins.get("inconclusive") == IN_THE_GATE and gate.settings.inconclusive != BLOCK:
        yield "its own settings still let an inconclusive verdict through."
    yield from result.warnings
