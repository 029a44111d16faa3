"""Finds the gates that a command's arguments name."""

from collections.abc import Mapping, Sequence
from typing import Any

from spatialtests.benchmarks import all_benchmarks
from spatialtests.commands import thresholds_path
from spatialtests.errors import UsageError, unknown
from spatialtests.gating.gate import Gate, every_gate
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.settings import Settings, check_options, plain_name


def gates_and_settings(
    names: Sequence[str], named: str | None, options: Mapping[str, Any]
) -> tuple[list[Gate], Settings]:
    """Benchmarks or gates, which need no thresholds file. Without `names`, the gates of the file."""
    path = thresholds_path(named)
    if names and not named and not path.exists():
        settings, listed = Settings().overridden_by(check_options(options)), {}
    else:
        thresholds = load_thresholds(path, options)
        settings, listed = thresholds.settings, dict(thresholds.gates)
    gates = [gate for name in names or listed for gate in _gates_named(name, listed, settings)]
    if not gates:
        raise UsageError(f"{path} lists no gate. Add one, or name a benchmark to fetch.")
    return gates, settings


def _gates_named(name: str, listed: Mapping[str, Gate], settings: Settings) -> list[Gate]:
    known = {gate.name: gate for gate in every_gate(settings)} | dict(listed)
    gates = [gate for gate in known.values() if plain_name(name) in (plain_name(gate.name), gate.benchmark.name)]
    if not gates:
        raise UsageError(unknown("benchmark or gate", name, known if "/" in name else all_benchmarks()))
    return gates
