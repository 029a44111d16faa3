"""Finds the thresholds file, and the gates that a command's arguments name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spatialtests.benchmarks.registry import why_unusable
from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.options import DEFAULT_THRESHOLDS, nearest_thresholds
from spatialtests.core.settings import Settings
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import user_path
from spatialtests.gating.gate import Gate, every_gate
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.gating.thresholds.settings import check_options


def thresholds_path(named: str | None, *, of_report: str | None = None) -> Path:
    """The named file, or else the report's own if it lies in this project, or else the one that pytest would use."""
    if named:
        return user_path(named).absolute()
    here = nearest_thresholds(Path.cwd()) or Path.cwd() / DEFAULT_THRESHOLDS
    own = Path(of_report) if of_report else None
    if own and own.is_file() and (own.is_relative_to(Path.cwd()) or not here.exists()):
        return own
    return here


def thresholds_if_any(
    named: str | None, options: Mapping[str, Any], load: Callable[..., ThresholdsFile] = load_thresholds
) -> ThresholdsFile:
    """The thresholds file. If there is none, a stand-in that has the options and no gates."""
    path = thresholds_path(named)
    if named or path.exists() or "tier" in options:
        return load(path, options)
    return ThresholdsFile(path, Settings().overridden_by(check_options(options)), {})


def thresholds_for(names: Sequence[str], named: str | None, options: Mapping[str, Any]) -> ThresholdsFile:
    """The thresholds file, which may be missing if `names` say what to work on."""
    return thresholds_if_any(named, options) if names else load_thresholds(thresholds_path(named), options)


def gates_and_settings(
    names: Sequence[str], named: str | None, options: Mapping[str, Any]
) -> tuple[list[Gate], Settings]:
    """The gates that `names` choose, which need no thresholds file, or else the file's gates; and the settings."""
    thresholds = thresholds_for(names, named, options)
    return gates_chosen(names, thresholds), thresholds.settings


def gates_chosen(names: Sequence[str], thresholds: ThresholdsFile) -> list[Gate]:
    """The gates that `names` choose, or else the file's."""
    gates = [gate for name in names or thresholds.gates for gate in gates_named(name, thresholds)]
    if not gates:
        raise UsageError(f"{thresholds.path} lists no gate. Add one, or name a benchmark.")
    return gates


def gates_to_run(names: Sequence[str], thresholds: ThresholdsFile) -> list[Gate]:
    """Like `gates_chosen`, but a benchmark of which the file has gates stands for those, as with pytest's -k."""
    gates = []
    for name in names:
        named = gates_named(name, thresholds)
        in_the_file = [gate for gate in named if gate.name in thresholds.gates]
        if not in_the_file and any(gate.name in thresholds.outside_the_tier for gate in named):
            raise UsageError(f"the tier {thresholds.tier} does not select {name}. Leave --tier out.")
        gates += in_the_file or named
    return gates or gates_chosen((), thresholds)


def gates_named(name: str, thresholds: ThresholdsFile) -> list[Gate]:
    """The gates of that name or benchmark. One that the file lacks takes each subset as the file sets it up."""
    tasks = {task.name: task for gate in thresholds.gates.values() for task in gate.tasks}
    known = {
        gate.name: replace(gate, tasks=tuple(tasks.get(task.name, task) for task in gate.tasks))
        for gate in every_gate(thresholds.settings, own=thresholds.own.values())
    }
    known |= thresholds.gates
    gates = [gate for gate in known.values() if plain_name(name) in (plain_name(gate.name), gate.benchmark.name)]
    if not gates:
        names = known if "/" in name else dict.fromkeys(gate.benchmark.name for gate in known.values())
        raise UsageError(why_unusable(plain_name(name)) or unknown("benchmark or gate", name, names))
    return gates
