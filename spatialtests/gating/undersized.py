"""What is left of a calibrated gate when a limit gives it fewer samples than it was calibrated for.

Its floors, margins and budgets would then block a good model by chance alone. An alarm holds at any size, and stays.
Such a run can block a release, but never lets one go.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import inf

from spatialtests.gating.gate import ALARM, Gate, PooledGate


def fitted_to_limits(gates: Mapping[str, Gate]) -> dict[str, Gate]:
    """The gates, of which those that are undersized, or take in one that is, have only their alarms."""
    undersized = {member.name for gate in gates.values() for member in (gate, *gate.members) if _is_cut(member)}

    def fitted(gate: Gate) -> Gate:
        if isinstance(gate, PooledGate):
            gate = replace(gate, pooled_gates=tuple(map(fitted, gate.members)))
        if undersized.isdisjoint(part.name for part in (gate, *gate.members, *gate.tasks)):
            return gate
        # A slice may have no sample among so few.
        alarms = tuple(threshold for threshold in gate.thresholds if threshold.kind == ALARM and not threshold.where)
        return replace(gate, thresholds=alarms, is_undersized=True)

    return {name: fitted(gate) for name, gate in gates.items()}


def _is_cut(gate: Gate) -> bool:
    """Without an alarm, nothing would be left to check, so there `min_samples` simply fails."""
    if not (gate.min_samples and (gate.has_an_alarm or gate.is_fresh)):
        return False
    sizes = [(task.benchmark.generated and task.source.scenes) or task.definition.size or inf for task in gate.tasks]
    drawn = [min(task.settings.limit or inf, size) for task, size in zip(gate.tasks, sizes, strict=True)]
    return drawn != sizes and sum(drawn) < gate.min_samples
