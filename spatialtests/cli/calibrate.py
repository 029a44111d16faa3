"""`spatialtests calibrate REPORT`: sets the thresholds from a run that was accepted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_path
from spatialtests.core.errors import UsageError
from spatialtests.core.options import MAKE_A_BASELINE
from spatialtests.core.printable import listed
from spatialtests.core.settings import BLOCK, IN_THE_GATE
from spatialtests.core.values import fraction
from spatialtests.gating.calibration import (
    DEFAULT_FLIP_RATE,
    Calibrated,
    Calibration,
    TooFewSamplesError,
    calibrated,
    given_margins,
    missing_pools,
)
from spatialtests.gating.gate import Gate, Threshold
from spatialtests.gating.pools import acting_as_pools
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.gating.thresholds.editor import ThresholdsEditor
from spatialtests.reporting.rows import worded
from spatialtests.reporting.stored import StoredRun, read_run

_NAMED = 5


def add_arguments(parser: Parser) -> None:
    parser.add_report("accepted", "its report folder")
    parser.add_settings()
    parser.add_argument(
        "--flip-rate", metavar="SHARE", help="how many answers differ between equally good models (default: 0.3)"
    )
    parser.add_argument("--accept-failed", action="store_true", help="even if that run failed some gates")


def run(given: Arguments) -> int:
    return calibrate(given.accepted, given.thresholds, flip_rate=given.flip_rate, accept_failed=given.accept_failed)


def calibrate(report: Path, named: str | None, *, flip_rate: str | None, accept_failed: bool) -> int:
    flips = DEFAULT_FLIP_RATE if flip_rate is None else fraction(flip_rate, "--flip-rate")
    run = read_run(report)
    thresholds = load_thresholds(thresholds_path(named, of_report=run.report.thresholds))
    every_gate = [*thresholds.gates.values(), *missing_pools(thresholds.gates.values(), thresholds.settings)]
    gates = [gate for gate in every_gate if run.covers(gate)]
    _check_accepted(run, gates, thresholds, accept_failed=accept_failed)

    calibration = Calibration.of(
        false_alarm_rate=thresholds.settings.false_alarm_rate,
        flip_rate=flips,
        pools=len(acting_as_pools(every_gate)),
        subsets=sum(not gate.is_pooled for gate in every_gate),
    )
    with_margins = given_margins(every_gate)
    editor, lines, guessing = ThresholdsEditor(thresholds.path), [], []
    for gate in gates:
        try:
            found = calibrated(gate, run.scores(gate), calibration, with_margin=gate.name in with_margins)
        except TooFewSamplesError as error:
            raise UsageError(f"{gate.name}: {error}. Run more of the data. Nothing was changed.") from None
        editor.change(gate, [new for new in found.thresholds if new not in gate.thresholds], removed=found.removed)
        lines.append(f"{gate.name}: {', '.join(_changes(found, gate))}")
        lines += (f"  WARNING: {doubt}" for doubt in _doubts(gate, run))
        if found.is_guessing:
            guessing.append(gate.name)
    if thresholds.settings.inconclusive != BLOCK:
        editor.set_setting("inconclusive", BLOCK)
        lines.append(f'inconclusive = "{BLOCK}" (was {thresholds.settings.inconclusive})')
    editor.save()

    say(f"From {run.model}:", *lines)
    if guessing:
        say(f"This model is no better than guessing on {', '.join(guessing)}. Such a gate shows little.")
    if others := [gate.name for gate in every_gate if not run.covers(gate)]:
        say(f"Not calibrated, since the run lacks them or some of their gates: {listed(others, _NAMED)}")
    if strays := [name for name in run.report.gates if name not in thresholds.gates]:
        say(f"Not in the file, and so not calibrated: {listed(strays, _NAMED)}")
    say(
        f"Wrote {thresholds.path}. An equally good model passes it if up to {flips:.0%} of its answers flip.",
        f"Next, unless this run is the baseline already: {MAKE_A_BASELINE}",
    )
    return 0


def _check_accepted(run: StoredRun, gates: Sequence[Gate], thresholds: ThresholdsFile, *, accept_failed: bool) -> None:
    if not gates:
        raise UsageError(f"{run.folder} has none of the gates in {thresholds.path}. Pass --thresholds=FILE.")
    if broken := [gate.name for gate in gates if not run.has_scores(gate)]:
        raise UsageError(f"{run.folder} has no score for {listed(broken, _NAMED)}. Mend that, or deselect it with -k.")
    # The folder holds whichever run came last, and that may be the very model that the gates are to stop.
    failed = [name for name, result in run.report.gates.items() if result.blocks and name in thresholds.gates]
    failed += [test for test, outcome in run.report.tests.items() if outcome == "fail"]
    if failed and not accept_failed:
        raise UsageError(
            f"{run.model} did not pass {listed(failed, _NAMED)}, so calibrating would lower the bar to its level. "
            "If you accept that model, pass --accept-failed. Nothing was changed."
        )


def _changes(found: Calibrated, gate: Gate) -> Iterator[str]:
    for threshold in found.thresholds:
        former = (old.bound for old in gate.thresholds if _same(old, threshold) and old.bound != threshold.bound)
        yield worded(threshold) + "".join(f" (was {bound:g})" for bound in former)
    yield from (f"no longer {worded(threshold)}" for threshold in found.removed)


def _same(one: Threshold, other: Threshold) -> bool:
    return (one.figure, one.kind, one.where) == (other.figure, other.kind, other.where)


def _doubts(gate: Gate, run: StoredRun) -> Iterator[str]:
    if gate.settings.origins.get("inconclusive") == IN_THE_GATE and gate.settings.inconclusive != BLOCK:
        yield "its own settings still let an inconclusive verdict through."
    result = run.report.gates.get(gate.name)
    if result and not gate.is_pooled:
        if result.partial:
            yield f"the run is {result.partial}. Runs of that size will pass, with margins wider than a full run needs."
        yield from result.warnings
