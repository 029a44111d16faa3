"""The end of a run: its exit code, and whether `--snapshot-update` stores it as the baseline."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spatialtests.core.errors import ExitCode, RunError
from spatialtests.core.printable import listed
from spatialtests.engine.setup import RunSetup
from spatialtests.engine.update import BaselineUpdate
from spatialtests.gating.depth_gain import with_depth_gains
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.gating.waivers import known_to_fail
from spatialtests.reporting.report import OwnTestOutcome, exit_code_for
from spatialtests.reporting.result_store import ResultStore

_NOT_STORED = "No baseline was stored or changed, since {}."

_KEPT = (
    "The old baseline of {} was kept, since a waived failure must not become the standard. --force-update replaces it."
)

_NAMED = 3


@dataclass(frozen=True)
class RunOutcome:
    """How a run ended."""

    results: Mapping[str, GateResult]
    exit_code: ExitCode
    warnings: Sequence[str] = ()
    error: RunError | None = None
    """Why the baselines could not be written."""


def finish(
    setup: RunSetup,
    results: Mapping[str, GateResult],
    *,
    own_tests: Collection[OwnTestOutcome] = (),
    runner_code: ExitCode = ExitCode.PASSED,
    is_cut_short: bool = False,
) -> RunOutcome:
    """End the run. `runner_code` is pytest's own exit code. It `is_cut_short` if a selected test has no verdict."""
    results = with_depth_gains(results, setup.thresholds.gates, ResultStore(setup.run_dir).scores_of)
    code = exit_code_for(results.values(), own_tests)
    if runner_code is ExitCode.INTERRUPTED:
        code = runner_code
    elif runner_code is ExitCode.BROKEN or (runner_code is ExitCode.FAILED and code is not ExitCode.FAILED):
        code = ExitCode.BROKEN  # pytest met trouble of its own, outside any gate.
    if not setup.baselines.updating:
        return RunOutcome(results, code)
    if code is ExitCode.BROKEN or (code is ExitCode.INTERRUPTED and not is_cut_short):  # Not even by force.
        return RunOutcome(results, code, [_NOT_STORED.format("not every gate has a score")])
    if is_cut_short:
        return RunOutcome(results, code, [_NOT_STORED.format("the run was stopped")])
    try:
        return _stored(setup, results, code)
    except RunError as error:
        setup.run_dir.note_failed_write()
        return RunOutcome(results, ExitCode.BROKEN, [str(error)], error)


def _stored(setup: RunSetup, results: Mapping[str, GateResult], code: ExitCode) -> RunOutcome:
    """Store all of the run's snapshots or none. A forced run that failed still exits 1: 0 would vouch for it."""
    gates = [gate for name, gate in setup.thresholds.gates.items() if name in results]
    gates = [gate for gate in gates if not (gate.is_pooled or gate.is_fresh)]
    if not gates:
        return RunOutcome(results, code)
    if setup.baselines.extending:
        return _extended(setup, gates, results, code)
    problem = "the run failed" if code is ExitCode.FAILED else None
    if not any(result.finished_answers for result in results.values()):
        problem = "every reply was cut off, refused or unreadable"
    if problem and not setup.baselines.forcing:
        advice = f"{_NOT_STORED.format(problem)} To store this run anyway, add --force-update."
        return RunOutcome(results, ExitCode.FAILED, [advice])

    kept = [] if setup.baselines.forcing else _known_to_fail(setup, gates, results)
    warnings = [_KEPT.format(listed(kept, _NAMED))] if kept else []
    if not (gates := [gate for gate in gates if gate.name not in kept]):
        return RunOutcome(results, code, warnings)
    results = _committed(setup, gates, results, forced=bool(problem))
    if problem:
        forced = f"--force-update stored this run as the baseline although {problem}. Its snapshots say so."
        return RunOutcome(results, ExitCode.FAILED, [forced])
    return RunOutcome(results, ExitCode.PASSED, warnings)


def _extended(setup: RunSetup, gates: Sequence[Gate], results: Mapping[str, GateResult], code: ExitCode) -> RunOutcome:
    """The replies are the accepted model's, so they are stored even if the new rows pull it below a floor."""
    results = _committed(setup, gates, results, forced=False)
    if code is not ExitCode.FAILED:
        return RunOutcome(results, ExitCode.PASSED)
    advice = "The baseline was extended, but with the new rows its own model fails. Check their labels, and then run "
    return RunOutcome(results, code, [f"{advice}`spatialtests calibrate REPORT --accept-failed`."])


def _known_to_fail(setup: RunSetup, gates: Sequence[Gate], results: Mapping[str, GateResult]) -> list[str]:
    """The gates that keep their baselines. Were a waived failure stored, it would not block when its waiver ends."""
    failing = known_to_fail(results, setup.thresholds.gates)
    return [gate.name for gate in gates if setup.baselines.has(gate) and any(one.name in failing for one in gate.tasks)]


def _committed(
    setup: RunSetup, gates: Sequence[Gate], results: Mapping[str, GateResult], *, forced: bool
) -> dict[str, GateResult]:
    BaselineUpdate(setup).commit(gates, forced=forced)
    return {**results, **{gate.name: _as_stored(results[gate.name], setup.baselines.path(gate)) for gate in gates}}


def _as_stored(result: GateResult, snapshot: Path) -> GateResult:
    drop = result.baseline.drops.get("accuracy") if result.baseline else None
    if drop and drop.low > 0:
        result = result.with_warnings(
            [f"{result.name}: the new baseline scores {drop.value:.3f} less than the old one."]
        )
    return result.model_copy(update={"snapshot": str(snapshot)})
