"""Reads the tables of one benchmark in thresholds.toml into gates."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from spatialtests.benchmarks import OVERALL, Benchmark, all_benchmarks, why_unusable
from spatialtests.errors import UsageError, unknown
from spatialtests.gate import CHANGES, POOLED, SUITE, Gate, Threshold
from spatialtests.gating.bounds import CHANGE_KEYS, read_slices, read_thresholds
from spatialtests.gating.interfaces import Interfaces
from spatialtests.gating.pools import pool_of
from spatialtests.own.keys import KEYS, names_data
from spatialtests.scoring.looking import LOOKING
from spatialtests.scoring.metrics import Probe
from spatialtests.settings import IN_THE_GATE, Settings, check_table
from spatialtests.spelling import plain_name
from spatialtests.task import Task
from spatialtests.values import entries


@dataclass(frozen=True)
class GateReader:
    path: Path
    settings: Settings
    defaults: list[Threshold]
    interfaces: Interfaces
    own: Mapping[str, Benchmark]

    def gates_in(self, tables: Mapping[str, Any]) -> list[Gate]:
        """The gates of all benchmarks. Each benchmark's pool follows its gates, and the suite's comes last."""
        gates: list[Gate] = []
        of_the_suite: list[object] = []
        for name, subsets in tables.items():
            pools = self._pop_pool_tables(name, subsets)
            if subsets or not pools:
                gates += self._gates_of(name, subsets)
            if name == SUITE:
                of_the_suite = pools
            else:
                gates += [self._pool(name, table, gates) for table in pools]
        return gates + [self._pool(SUITE, table, gates) for table in of_the_suite]

    def _pop_pool_tables(self, name: str, subsets: object) -> list[object]:
        """At most one. A team's own subset may be called pooled, and is then no pool."""
        benchmark = self.own.get(name) or all_benchmarks().get(name)
        is_known = POOLED not in benchmark.subsets if benchmark else name == SUITE
        if not (is_known and isinstance(subsets, dict)):
            return []
        labels = [label for label in subsets if plain_name(label) == POOLED]
        if len(labels) > 1:
            raise UsageError(f"{self.path}, [{name}]: a gate stands twice, in different spellings. Keep one.")
        return [subsets.pop(label) for label in labels]

    def _pool(self, name: str, written: object, gates: Iterable[Gate]) -> Gate:
        place = f"{self.path}, [{name}.{POOLED}]"
        table = entries(written, place)
        own = check_table(table.pop("settings", {}), place=f"{place}, settings", base=self.path.parent, per_gate=True)
        if "where" in table or own.keys() - {"inconclusive"}:
            raise UsageError(f"{place}: a pool takes its gates as they are. Give slices and settings to those.")
        pool = pool_of(name, gates, self.settings.overridden_by(own, IN_THE_GATE))
        if pool is None:
            raise UsageError(
                f"{place}: the file has no gate for it to pool. Add some, or remove this table. Variants and fresh "
                "scenes are never pooled."
            )
        whole = list(read_thresholds(table, place, metrics=pool.definition.metrics, where={}))
        return replace(pool, thresholds=(*whole, *self._inherited(table, whole)))

    def _inherited(self, table: Mapping[str, Any], own: Iterable[Threshold]) -> list[Threshold]:
        """The defaults that a gate's table does not override."""
        overridden = {(one.figure, one.kind) for one in own}
        if table.keys() & CHANGE_KEYS:  # Even by identical = false, which sets no threshold.
            overridden |= {(figure, "max") for figure in CHANGES}
        return [default for default in self.defaults if (default.figure, default.kind) not in overridden]

    def _gates_of(self, name: str, subsets: object) -> Iterator[Gate]:
        benchmark = self.own.get(name) or all_benchmarks().get(name)
        if benchmark is None and name == SUITE:
            raise UsageError(f"{self.path}, [{name}]: its only gate is [{SUITE}.{POOLED}].")
        if benchmark is None:
            known = [*all_benchmarks(), *self.own, SUITE, "settings", "defaults"]
            problem = why_unusable(name) or f"{unknown('benchmark', name, known)} For your own, set file or hub."
            raise UsageError(f"{self.path}, [{name}]: {problem}")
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
            yield replace(gate, probes=tuple(self._probes(gate, by_name.values())))

    def _probes(self, gate: Gate, siblings: Iterable[Gate]) -> Iterator[Task]:
        """A task has one set of lines in samples.jsonl, so each gate that takes it in asks it in the same ways."""
        alike = [one for one in siblings if one.variant == gate.variant]
        for task in gate.tasks:
            wanted = {probe for one in alike if one.subset in (task.subset, OVERALL) for probe in _of(one, task)}
            if task.draws and wanted - {"mirror"}:
                raise UsageError(
                    f"{self.path}: {task.name} is answered by drawing, which takes the image and the options as they "
                    "are. Leave blank_gain and order_agreement out, and blank and order out of measure."
                )
            yield from (replace(task, probe=probe) for probe in sorted(wanted))

    def _check_boxes(self, gate: Gate, own_settings: Mapping[str, Any]) -> None:
        place = f"{self.path}, [{gate.benchmark.name}.{gate.label}]"
        has_boxes = any(task.definition.pointing and task.definition.pointing.has_boxes for task in gate.tasks)
        if own_settings.get("ask_for") == "box" and not has_boxes:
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
            raise UsageError(f"{place}: {unknown(f'{benchmark.name} subset', name, [*benchmark.gates, POOLED])}")
        if at and not re.fullmatch(r"[\w.-]+", variant, re.ASCII):
            raise UsageError(f"{place}: name the variant after @ with letters, digits, _, - and dots.")

        table = entries(written, place)
        other_keys = KEYS if benchmark.name in self.own else ()
        if names_data(table):
            table = {key: value for key, value in table.items() if key not in other_keys}
        own_table = table.pop("settings", {})
        own = check_table(own_table, place=f"{place}, settings", base=self.path.parent, per_gate=True, own=self.own)
        gate = Gate(benchmark, subset, variant, self.settings.overridden_by(own, IN_THE_GATE))
        sliced = list(read_slices(table.pop("where"), place, gate)) if "where" in table else []
        whole = list(read_thresholds(table, place, metrics=gate.definition.metrics, where={}, other_keys=other_keys))
        inherited = self._inherited(table, whole)
        if gate.is_fresh and "tabletop_seed" in own:  # It could never be run otherwise.
            inherited = [default for default in inherited if not default.needs_baseline]
        if idle := sorted(set(own.get("measure", ())) & set(get_args(Probe)) - _offered(gate)):
            raise UsageError(f"{place}, settings: this gate has no {idle[0]}_agreement. Take it out of measure.")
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
        fewest_rows = gates[task.name].min_samples if task.name in gates else None
        return self.interfaces.settled(replace(task, settings=settings, fewest_rows=fewest_rows))


def _offered(gate: Gate) -> set[str]:
    return {str(metric.probe) for name, metric in LOOKING.items() if name in gate.definition.metrics}


def _of(gate: Gate, task: Task) -> set[Probe]:
    """The probes that the gate wants of the task."""
    offered = {metric.probe for metric in task.definition.metrics.values()}
    is_taken_in = task.subset in gate.benchmark.subsets_behind(gate.subset)
    return {probe for probe in gate.wanted_probes if is_taken_in and probe in offered}
