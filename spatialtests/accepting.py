"""Decides at the end of a run whether `--snapshot-update` stores it as the baseline."""

from collections.abc import Mapping

from spatialtests.baselines.folder import BaselineFolder
from spatialtests.baselines.update import BaselineUpdate
from spatialtests.board import Board
from spatialtests.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.reporting.report import ExitCode

_NOT_STORED = "No baseline was stored or changed, since {}."
_FORCE = " To store this run anyway, add --force-update."


def accept(
    results: Mapping[str, GateResult],
    gates: Mapping[str, Gate],
    code: ExitCode,
    *,
    baselines: BaselineFolder,
    board: Board,
) -> tuple[ExitCode, list[str]]:
    """Store all of the run's snapshots or none, and note that in `results`. Returns the exit code, and any warning.

    `code` is what the run would exit with otherwise. A forced run that failed still exits 1: 0 would vouch for it.
    """
    stored = [gates[name] for name in results if not (gates[name].is_pooled or gates[name].is_fresh)]
    if code in (ExitCode.BROKEN, ExitCode.INTERRUPTED):
        return code, [_NOT_STORED.format("not every gate has a score")]
    if not stored:
        return code, []
    problem = "the run failed" if code is ExitCode.FAILED else None
    if not any(result.finished_answers for result in results.values()):
        code, problem = ExitCode.FAILED, "every reply was cut off, refused or unreadable"
    if problem and not baselines.forcing:
        return code, [_NOT_STORED.format(problem) + _FORCE]

    BaselineUpdate(baselines, board).commit(stored, forced=bool(problem))
    for gate in stored:
        result = results[gate.name]
        result.snapshot = str(baselines.path(gate))
        if result.baseline and (drop := result.baseline.drops.get("accuracy")) and drop.low > 0:
            result.warnings.append(f"{gate.name}: the new baseline scores {drop.value:.3f} less than the old one.")
    if problem:
        return code, [f"--force-update stored this run as the baseline although {problem}. Its snapshots say so."]
    return ExitCode.PASSED, []
