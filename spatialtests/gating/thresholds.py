"""Reads thresholds.toml into gates. Anything that it does not know is an error, never ignored."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spatialtests.benchmarks import Benchmark, all_benchmarks
from spatialtests.errors import UsageError, unknown
from spatialtests.files import read_text
from spatialtests.gating.bounds import CHANGE_KEYS, entries, read_slices, read_thresholds
from spatialtests.gating.gate import CHANGES, Gate, Threshold
from spatialtests.gating.interfaces import Interfaces
from spatialtests.running.task import Task
from spatialtests.settings import IN_THE_GATE, Settings, check_options, check_table, plain_name


@dataclass(frozen=True)
class ThresholdsFile:
    path: Path
    settings: Settings
    """With the command line's options applied."""
    gates: Mapping[str, Gate]


def load_thresholds(path: Path, options: Mapping[str, Any] | None = None) -> ThresholdsFile:
    """`options` override `[settings]`, and a gate's own settings override both."""
    tables = entries(_parse(path), str(path))
    settings = _settings(tables.pop("settings", {}), path, options or {})
    place = f"{path}, [defaults]"
    budgets = read_thresholds(entries(tables.pop("defaults", {}), place), place, metrics={}, where={})
    defaults = [replace(default, from_defaults=True) for default in budgets]
    reader = _GateReader(path, settings, defaults, Interfaces(settings))
    gates = [gate for name, subsets in tables.items() for gate in reader.gates_of(name, subsets)]
    tests = sum(threshold.kind == "max_drop" for gate in gates for threshold in gate.thresholds)
    return ThresholdsFile(path, settings, {gate.name: replace(gate, paired_tests=tests or 1) for gate in gates})


def load_settings(path: Path, options: Mapping[str, Any]) -> Settings:
    """Without the gates, and so without reading their protocols."""
    return _settings(entries(_parse(path), str(path)).get("settings", {}), path, options)


def _settings(table: object, path: Path, options: Mapping[str, Any]) -> Settings:
    in_file = check_table(table, place=f"{path}, [settings]", base=path.parent)
    settings = Settings(baseline=path.parent / "__snapshots__", protocols=path.parent / "protocols")
    return settings.overridden_by(in_file, "[settings]").overridden_by(check_options(options))


def thresholds_text(path: Path) -> str:
    if not path.exists():
        raise UsageError(f"{path} does not exist. Run `spatialtests init` to write one, or pass --thresholds=FILE.")
    return read_text(path, UsageError, max_megabytes=1).replace("\N{NO-BREAK SPACE}", " ")  # As pasted.


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(thresholds_text(path))
    except (ValueError, RecursionError) as cause:
        raise UsageError(
            f"{path} is not valid TOML: {cause}. Write numbers as 0.55, and put straight quotes around text, "
            'percentages and names that hold @ or =, as in [sphere."size_only@short"].'
        ) from None


@dataclass(frozen=True)
class _GateReader:
    path: Path
    settings: Settings
    defaults: list[Threshold]
    interfaces: Interfaces

    def gates_of(self, name: str, subsets: object) -> Iterator[Gate]:
        benchmark = all_benchmarks().get(name)
        if benchmark is None:
            known = [*all_benchmarks(), "settings", "defaults"]
            raise UsageError(f"{self.path}, [{name}]: {unknown('benchmark', name, known)}")
        if not entries(subsets, f"{self.path}, [{name}]"):
            raise UsageError(f"{self.path}, [{name}]: name a subset, as in [{name}.overall].")
        assert isinstance(subsets, dict)
        declared = [self._gate(benchmark, label, table) for label, table in subsets.items()]
        by_name = {gate.name: gate for gate, _ in declared}
        if len(set(map(plain_name, by_name))) < len(declared):
            raise UsageError(f"{self.path}, [{name}]: a gate stands twice, in different spellings. Keep one.")
        for gate, own_settings in declared:
            tasks = [self._task(gate, own_settings, one, by_name) for one in benchmark.subsets_behind(gate.subset)]
            self._check_boxes(gate := replace(gate, tasks=tuple(tasks)), own_settings)
            yield gate

    def _check_boxes(self, gate: Gate, own_settings: Mapping[str, Any]) -> None:
        place = f"{self.path}, [{gate.benchmark.name}.{gate.label}]"
        if own_settings.get("ask_for") == "box" and "iou_50" not in gate.definition.metrics:
            raise UsageError(f"{place}: {gate.benchmark.name} has no true boxes. Leave ask_for out.")
        asks_for_points = any(task.settings.ask_for != "box" for task in gate.tasks)
        if asks_for_points and any(threshold.figure == "iou_50" for threshold in gate.thresholds):
            raise UsageError(f'{place}: iou_50 needs boxes. Add settings = {{ ask_for = "box" }}.')

    def _gate(self, benchmark: Benchmark, label: str, written: object) -> tuple[Gate, dict[str, Any]]:
        """The gate without its tasks, and the settings that it sets itself."""
        place = f"{self.path}, [{benchmark.name}.{label}]"
        name, at, variant = (part.strip() for part in label.partition("@"))
        subset = next((known for known in benchmark.gates if plain_name(known) == plain_name(name)), None)
        if subset is None:
            raise UsageError(f"{place}: {unknown(f'{benchmark.name} subset', name, benchmark.gates)}")
        if at and not re.fullmatch(r"[\w.-]+", variant, re.ASCII):
            raise UsageError(f"{place}: name the variant after @ with letters, digits, _, - and dots.")

        table = entries(written, place)
        own_table = table.pop("settings", {})
        own = check_table(own_table, place=f"{place}, settings", base=self.path.parent, per_gate=True)
        gate = Gate(benchmark, subset, variant, self.settings.overridden_by(own, IN_THE_GATE))
        sliced = list(read_slices(table.pop("where"), place, gate)) if "where" in table else []
        whole = list(read_thresholds(table, place, metrics=gate.definition.metrics, where={}))
        overridden = {(one.figure, one.kind) for one in whole}
        if table.keys() & CHANGE_KEYS:  # Even by identical = false, which sets no threshold.
            overridden |= {(figure, "max") for figure in CHANGES}
        inherited = [default for default in self.defaults if (default.figure, default.kind) not in overridden]
        return replace(gate, thresholds=(*whole, *inherited, *sliced)), own

    def _task(self, gate: Gate, own_settings: Mapping[str, Any], subset: str, gates: Mapping[str, Gate]) -> Task:
        """One name is one set of replies, so `overall` takes a subset as its own gate sets it up."""
        task = Task(gate.benchmark, subset, gate.variant, gate.settings)
        settings = gates.get(task.name, task).settings
        if settings.overridden_by(own_settings) != settings:
            raise UsageError(
                f"{self.path}: {gate.name} takes in {task.name}, but their settings differ. Give both the "
                f'same settings, or make one a variant, as in [{gate.benchmark.name}."overall@other"].'
            )
        if settings.depth != gate.settings.depth:
            raise UsageError(
                f"{self.path}: {gate.name} takes in {task.name}, but their depth differs, and one score must not mix "
                "RGB with RGB-D. Set the same depth in the settings of both, or put them under different variants."
            )
        return self.interfaces.settled(replace(task, settings=settings))
