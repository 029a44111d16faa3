"""Reads `[tiers.NAME]`: a named way to run the file, with its own settings, gates and thresholds."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.options import OPTIONS
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import entries
from spatialtests.gating.gate import POOLED, SUITE, Gate, Threshold
from spatialtests.gating.pools import pool_of
from spatialtests.gating.thresholds.bounds import read_slices, read_thresholds
from spatialtests.gating.thresholds.exemptions import EXEMPTIONS
from spatialtests.gating.thresholds.gate_tables import GateReader
from spatialtests.gating.thresholds.selection import selected
from spatialtests.gating.thresholds.settings import check_table

TIERS = "tiers"

TABLES_OF_SETTINGS = ("settings", "model_args", *(option.key for option in OPTIONS if option.takes_pairs))
"""Any other table in a tier is a benchmark's."""


def plain_gate_name(benchmark: str, label: str) -> str:
    return f"{plain_name(benchmark)}/{'@'.join(map(plain_name, label.split('@')))}"


@dataclass(frozen=True)
class Tier:
    """One table under `[tiers]`."""

    name: str
    path: Path
    select: object
    """As it is written. None chooses every gate."""
    settings: Mapping[str, Any]
    tables: Mapping[str, object]
    """The thresholds that take the place of a gate's own, by the gate's plain name."""

    @property
    def heading(self) -> str:
        return f"[{TIERS}.{self.name}]"

    def gates_among(self, gates: Sequence[Gate], reader: GateReader) -> list[Gate]:
        """Those of a file's gates that it runs, with its thresholds for them."""
        self._check_tables(gates)
        place = f"{self.path}, {self.heading}, select"
        chosen = [gate for gate in gates if not gate.is_pooled]
        chosen = chosen if self.select is None else selected(self.select, gates, place)
        chosen = reader.with_probes([replace(gate, thresholds=self._thresholds(gate)) for gate in chosen])
        in_order: list[Gate] = []
        for name in dict.fromkeys([*(gate.benchmark.name for gate in chosen), SUITE]):
            in_order += [gate for gate in chosen if gate.benchmark.name == name]
            in_order += self._pool(name, chosen, gates, reader)
        return in_order

    def _pool(self, benchmark: str, chosen: Sequence[Gate], gates: Sequence[Gate], reader: GateReader) -> list[Gate]:
        """The benchmark's pool, if any. The file's thresholds are for the mean of all of its gates, and no other."""
        name = f"{benchmark}/{POOLED}"
        written = next((gate for gate in gates if gate.name == name), None)
        is_whole = written and {gate.name for gate in written.members} <= {gate.name for gate in chosen}
        pool = pool_of(benchmark, chosen, written.settings if written else reader.settings)
        if pool is None or (written and not written.is_pooled) or not (is_whole or name in self.tables):
            return []
        pool = replace(pool, thresholds=written.thresholds, waiver=written.waiver) if written else pool
        return [replace(pool, thresholds=self._thresholds(pool))]

    def _thresholds(self, gate: Gate) -> tuple[Threshold, ...]:
        name = plain_gate_name(gate.benchmark.name, gate.label)
        if name not in self.tables:
            return gate.thresholds
        place = self._place_of(name)
        table = entries(self.tables[name], place)
        if strays := [key for key in table if key in ("settings", *EXEMPTIONS) or (gate.is_pooled and key == "where")]:
            raise UsageError(f"{place}: {strays[0]} cannot stand here. It goes in the gate's own table.")
        sliced = list(read_slices(table.pop("where"), place, gate)) if "where" in table else []
        return (*read_thresholds(table, place, metrics=gate.definition.metrics, where={}), *sliced)

    def _check_tables(self, gates: Sequence[Gate]) -> None:
        known = [plain_gate_name(gate.benchmark.name, gate.label) for gate in gates]
        known += [f"{name}/{POOLED}" for name in (*(gate.benchmark.name for gate in gates), SUITE)]
        if strays := [name for name in self.tables if name not in known]:
            raise UsageError(
                f"{self._place_of(strays[0])}: {unknown('gate', strays[0], dict.fromkeys(known))} If the gate is gone, "
                "remove this table, or calibrate again."
            )

    def _place_of(self, gate: str) -> str:
        return f"{self.path}, [{TIERS}.{self.name}.{gate.replace('/', '.')}]"


def read_tiers(written: object, path: Path, own: Collection[str]) -> dict[str, Tier]:
    """The file's tiers, by their plain names. `own` are the benchmarks that it declares."""
    if not (isinstance(written, dict) and all(isinstance(table, dict) for table in written.values())):
        raise UsageError(f"{path}, [{TIERS}]: give each tier a table with its name, as in [{TIERS}.smoke].")
    return {name: _tier(name, table, path, own) for name, table in entries(written, f"{path}, [{TIERS}]").items()}


def tier_named(name: object, tiers: Mapping[str, Tier], path: Path) -> Tier:
    if not tiers:
        raise UsageError(f"--tier={name}: {path} has no tier. Add a table [{TIERS}.{name}], such as with limit = 32.")
    if plain_name(str(name)) not in tiers:
        raise UsageError(f"--tier: {unknown('tier', str(name), tiers)}")
    return tiers[plain_name(str(name))]


def _tier(name: str, written: object, path: Path, own: Collection[str]) -> Tier:
    place = f"{path}, [{TIERS}.{name}]"
    if not re.fullmatch(r"\w+", name, re.ASCII):
        raise UsageError(f"{place}: name the tier with letters, digits, _ and -.")
    table = entries(written, place)
    select, nested = table.pop("select", None), entries(table.pop("settings", {}), f"{place}, settings")
    if twice := sorted(nested.keys() & table.keys()):
        raise UsageError(f"{place}: {twice[0]} is set twice. Keep one.")
    if strays := [key for key in table if key in EXEMPTIONS]:
        raise UsageError(f"{place}: {strays[0]} holds in every tier. It goes in the gate's own table.")
    groups = {key: value for key, value in table.items() if isinstance(value, dict) and key not in TABLES_OF_SETTINGS}
    tables = {plain_gate_name(key, label): gate for key, group in groups.items() for label, gate in group.items()}
    settings = {key: value for key, value in (table | nested).items() if key not in groups}
    checked = check_table(settings, place=place, base=path.parent, own=own, other_keys=["select"])
    return Tier(name, path, select, checked, tables)
