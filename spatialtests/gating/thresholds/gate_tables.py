"""Reads the benchmarks' tables in thresholds.toml into gates and pools."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spatialtests.benchmarks.custom.keys import KEYS, names_data
from spatialtests.benchmarks.definition import OVERALL, Benchmark
from spatialtests.benchmarks.registry import all_benchmarks, why_unusable
from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.extras import require
from spatialtests.core.settings import IN_THE_GATE, PICTURE, TEXT, Settings
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import entries
from spatialtests.gating.gate import CHANGES, POOLED, SUITE, Gate, Threshold
from spatialtests.gating.pools import pool_of
from spatialtests.gating.thresholds.bounds import CHANGE_KEYS, read_slices, read_thresholds
from spatialtests.gating.thresholds.exemptions import read_exclusions, read_waiver
from spatialtests.gating.thresholds.settings import check_table, with_absolute_locations
from spatialtests.models.registry import DEFAULT_BACKEND, split_spec
from spatialtests.running.probes import PROBES
from spatialtests.running.task import Task

if TYPE_CHECKING:
    from spatialtests.answers.drawn.frozen import FrozenProtocols


@dataclass(frozen=True)
class GateReader:
    """Makes gates of one file's tables, under its settings and defaults."""

    path: Path
    settings: Settings
    defaults: list[Threshold]
    interfaces: "Interfaces"
    own: Mapping[str, Benchmark]
    most_rows: int | None = None
    """A tier's limit, which a gate's own may lower, but not raise."""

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
        """Take out a benchmark's pool table, if any. A team's own subset may be called pooled, and is then no pool."""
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
        if table.keys() & {"where", "exclude"} or own.keys() - {"inconclusive"}:
            raise UsageError(
                f"{place}: a pool takes its gates as they are. Give slices, settings and exclude to those."
            )
        pool = pool_of(name, gates, self.settings.overridden_by(own, IN_THE_GATE))
        if pool is None:
            raise UsageError(
                f"{place}: the file has no gate for it to pool. Add some, or remove this table. Variants and fresh "
                "scenes are never pooled."
            )
        waiver = read_waiver(table.pop("waive"), place, pool.name) if "waive" in table else None
        whole = list(read_thresholds(table, place, metrics=pool.definition.metrics, where={}))
        return replace(pool, thresholds=(*whole, *self._inherited(table, whole)), waiver=waiver)

    def _inherited(self, table: Mapping[str, Any], own: Iterable[Threshold]) -> list[Threshold]:
        """The defaults that a gate's table does not override."""
        overridden = {(threshold.figure, threshold.kind) for threshold in own}
        if table.keys() & CHANGE_KEYS:  # Even by identical = false, which sets no threshold.
            overridden |= {(figure, "max") for figure in CHANGES}
        return [default for default in self.defaults if (default.figure, default.kind) not in overridden]

    def _gates_of(self, name: str, subsets: object) -> list[Gate]:
        benchmark = self.own.get(name) or all_benchmarks().get(name)
        if benchmark is None and name == SUITE:
            raise UsageError(f"{self.path}, [{name}]: its only gate is [{SUITE}.{POOLED}].")
        if benchmark is None:
            known = [*all_benchmarks(), *self.own, SUITE, "settings", "defaults", "tiers"]
            problem = why_unusable(name) or f"{unknown('benchmark', name, known)} For your own, set file or hub."
            raise UsageError(f"{self.path}, [{name}]: {problem}")
        if not entries(subsets, f"{self.path}, [{name}]"):
            raise UsageError(f"{self.path}, [{name}]: name a subset, as in [{name}.overall].")
        assert isinstance(subsets, dict)
        declared = [self._gate(benchmark, label, table) for label, table in subsets.items()]
        by_name = {gate.name: gate for gate, _ in declared}
        if len(set(map(plain_name, by_name))) < len(declared):
            raise UsageError(f"{self.path}, [{name}]: a gate stands twice, in different spellings. Keep one.")
        gates = []
        for gate, own_settings in declared:
            tasks = [self._task(gate, own_settings, one, by_name) for one in benchmark.subsets_behind(gate.subset)]
            gates.append(replace(gate, tasks=tuple(tasks)))
            self._check_boxes(gates[-1], own_settings)
        return self.with_probes(gates)

    def with_probes(self, gates: Sequence[Gate]) -> list[Gate]:
        """The gates, none of which is a pool, with the probes that their thresholds and settings want."""
        return [replace(gate, probes=tuple(self._probes(gate, gates))) for gate in gates]

    def _probes(self, gate: Gate, siblings: Iterable[Gate]) -> Iterator[Task]:
        """The gate's probe tasks. Gates that share a task probe it alike, since samples.jsonl holds it once."""
        alike = [
            sibling for sibling in siblings if (sibling.benchmark, sibling.variant) == (gate.benchmark, gate.variant)
        ]
        for task in gate.tasks:
            sharing = [sibling for sibling in alike if sibling.subset in (task.subset, OVERALL)]
            wanted = {probe for sibling in sharing for probe in _probes_wanted(sibling, task)}
            if task.draws and not all(PROBES[name].works_on_drawings for name in wanted):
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
        own = with_absolute_locations(own, self.settings.overridden_by(own), self.path.parent)
        if self.most_rows and "limit" in own:
            own["limit"] = min(own["limit"], self.most_rows)
        gate = Gate(benchmark, subset, variant, self.settings.overridden_by(own, IN_THE_GATE))
        exclusions = tuple(read_exclusions(table.pop("exclude", {}), place, gate))
        waiver = read_waiver(table.pop("waive"), place, gate.name) if "waive" in table else None
        sliced = list(read_slices(table.pop("where"), place, gate)) if "where" in table else []
        whole = list(read_thresholds(table, place, metrics=gate.definition.metrics, where={}, other_keys=other_keys))
        inherited = self._inherited(table, whole)
        if gate.is_fresh and "tabletop_seed" in own:  # It could never be run otherwise.
            inherited = [default for default in inherited if not default.needs_baseline]
        lacking = {name for name, probe in PROBES.items() if probe.metric_name not in gate.definition.metrics}
        if idle := sorted(lacking.intersection(own.get("measure", ()))):
            raise UsageError(
                f"{place}, settings: this gate has no {PROBES[idle[0]].metric_name}. Take it out of measure."
            )
        gate = replace(gate, thresholds=(*whole, *inherited, *sliced), exclusions=exclusions, waiver=waiver)
        return replace(gate, fewest_rows=gate.min_samples), own

    def _task(self, gate: Gate, own_settings: Mapping[str, Any], subset: str, gates: Mapping[str, Gate]) -> Task:
        """The gate's task on a subset. One name is one set of replies, so the subset's own gate sets it up."""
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
        fewest_rows = gates[task.name].fewest_rows if task.name in gates else None
        exclusions = tuple(one for other in gates.values() for one in other.exclusions if task.name in one.tasks)
        return self.interfaces.settled(replace(task, settings=settings, fewest_rows=fewest_rows, exclusions=exclusions))


def _probes_wanted(gate: Gate, task: Task) -> set[str]:
    """The probes that the gate wants of the task."""
    offered = {metric.probe for metric in task.definition.metrics.values()}
    is_taken_in = task.subset in gate.benchmark.subsets_behind(gate.subset)
    return {probe for probe in gate.wanted_probes if is_taken_in and probe in offered}


class Interfaces:
    """Settles whether each task is answered in words or by drawing, and finds the protocols for the latter."""

    def __init__(self, settings: Settings) -> None:
        backend, target = split_spec(settings.model or "")
        self._draws_by_default = (backend or DEFAULT_BACKEND).draws_by_default(target)
        self._frozen: dict[tuple[str, Path | None], FrozenProtocols | None] = {}

    def settled(self, task: Task) -> Task:
        interface = task.settings.interface or (PICTURE if self._draws(task) else TEXT)
        task = replace(task, settings=replace(task.settings, interface=interface))
        return replace(task, frozen=self._protocols(task)) if task.draws else task

    def _draws(self, task: Task) -> bool:
        with suppress(UsageError):  # A run reports a bad recording when it looks for its model.
            return self._draws_by_default(task.name)
        return False

    def _protocols(self, task: Task) -> "FrozenProtocols | None":
        require("pictures", f"{task.name}, which is answered by drawing,")
        from spatialtests.answers.drawn.frozen import find_frozen

        folder = task.settings.protocols
        if folder and "protocols" in task.settings.origins and not folder.is_dir():
            raise UsageError(f"--protocols: {folder} is not a folder. Name the one that build-protocol wrote to.")
        place = task.benchmark.name, folder
        if place not in self._frozen:
            self._frozen[place] = find_frozen(*place)
        return self._frozen[place]
