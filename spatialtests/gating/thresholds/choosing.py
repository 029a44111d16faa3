"""Finds some of a thresholds file's gates by name."""

from collections.abc import Iterable

from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.spelling import plain_name
from spatialtests.gating.gate import Gate
from spatialtests.gating.thresholds import ThresholdsFile


def listed_gates(thresholds: ThresholdsFile, names: Iterable[str] = ()) -> list[Gate]:
    """The file's gates that have those names, or are of those benchmarks. Without names, all of them."""
    if not thresholds.gates:
        raise UsageError(f"{thresholds.path} lists no gate. Add one, such as [tabletop.size_easy].")
    chosen = {gate.name: gate for name in names for gate in _called(name, thresholds)}
    return list((chosen or thresholds.gates).values())


def _called(name: str, thresholds: ThresholdsFile) -> list[Gate]:
    wanted = plain_name(name)
    found = [gate for gate in thresholds.gates.values() if wanted in (plain_name(gate.name), gate.benchmark.name)]
    if not found:
        raise UsageError(f"{thresholds.path}: {unknown('gate', name, thresholds.gates)}")
    return found
