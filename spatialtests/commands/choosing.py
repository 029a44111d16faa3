"""Finds the thresholds file, and the gates that a command's arguments name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from spatialtests.benchmarks import why_unusable
from spatialtests.commands import thresholds_path
from spatialtests.errors import UsageError, unknown
from spatialtests.gate import Gate, every_gate
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.settings import Settings, check_options
from spatialtests.spelling import plain_name


def thresholds_if_any(
    named: str | None, options: Mapping[str, Any], load: Callable[..., ThresholdsFile] = load_thresholds
) -> ThresholdsFile:
    """For a command that can do without the file: then it has the options, and no gates."""
    path = thresholds_path(named)
    if named or path.exists():
        return load(path, options)
    return ThresholdsFile(path, Settings().overridden_by(check_options(options)), {})


def thresholds_for(names: Sequence[str], named: str | None, options: Mapping[str, Any]) -> ThresholdsFile:
    """The file is needed only where no `names` say what to work on."""
    return thresholds_if_any(named, options) if names else load_thresholds(thresholds_path(named), options)


def gates_and_settings(
    names: Sequence[str], named: str | None, options: Mapping[str, Any]
) -> tuple[list[Gate], Settings]:
    """Benchmarks or gates, which need no thresholds file. Without `names`, the gates of the file."""
    thresholds = thresholds_for(names, named, options)
    gates = [gate for name in names or thresholds.gates for gate in gates_named(name, thresholds)]
    if not gates:
        raise UsageError(f"{thresholds.path} lists no gate. Add one, or name a benchmark.")
    return gates, thresholds.settings


def gates_named(name: str, thresholds: ThresholdsFile) -> list[Gate]:
    known = {gate.name: gate for gate in every_gate(thresholds.settings, own=thresholds.own.values())}
    known |= thresholds.gates
    gates = [gate for gate in known.values() if plain_name(name) in (plain_name(gate.name), gate.benchmark.name)]
    if not gates:
        names = known if "/" in name else dict.fromkeys(gate.benchmark.name for gate in known.values())
        raise UsageError(why_unusable(plain_name(name)) or unknown("benchmark or gate", name, names))
    return gates
