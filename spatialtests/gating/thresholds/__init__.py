"""Reads thresholds.toml into gates. Anything that it does not know is an error, never ignored."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from spatialtests.benchmarks.custom.tables import own_benchmarks
from spatialtests.benchmarks.definition import Benchmark
from spatialtests.core.errors import UsageError
from spatialtests.core.settings import Settings
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import entries
from spatialtests.gating.gate import Gate
from spatialtests.gating.pools import with_alarm_levels
from spatialtests.gating.thresholds.bounds import read_thresholds
from spatialtests.gating.thresholds.gate_tables import GateReader, Interfaces
from spatialtests.gating.thresholds.settings import check_options, check_table, with_absolute_locations
from spatialtests.gating.thresholds.toml_text import parse_thresholds


@dataclass(frozen=True)
class ThresholdsFile:
    """The settings, gates and benchmarks of one thresholds file."""

    path: Path
    settings: Settings
    """Its settings, with the command line's options applied."""
    gates: Mapping[str, Gate]
    own: Mapping[str, Benchmark] = field(default_factory=dict)
    """The benchmarks that it declares itself."""


def load_thresholds(
    path: Path, options: Mapping[str, Any] | None = None, *, fresh_seed: int | None = None
) -> ThresholdsFile:
    """Read a thresholds file into its settings and gates.

    `options` override `[settings]`, and a gate's own settings override both. A worker is given its `fresh_seed`.
    """
    tables = tables_in(path)
    own = own_benchmarks(tables, path)
    settings = _settings(tables.pop("settings", {}), path, options or {}, own, fresh_seed)
    place = f"{path}, [defaults]"
    budgets = read_thresholds(entries(tables.pop("defaults", {}), place), place, metrics={}, where={})
    defaults = [replace(default, from_defaults=True) for default in budgets]
    reader = GateReader(path, settings, defaults, Interfaces(settings), own)
    gates = {gate.name: gate for gate in reader.gates_in(tables)}
    return ThresholdsFile(path, settings, with_alarm_levels(gates, settings.false_alarm_rate), own)


def load_without_gates(path: Path, options: Mapping[str, Any]) -> ThresholdsFile:
    """Read the file's settings and benchmarks alone, so that no gate's protocol is read."""
    tables = tables_in(path)
    own = own_benchmarks(tables, path)
    return ThresholdsFile(path, _settings(tables.get("settings", {}), path, options, own), {}, own)


def tables_in(path: Path) -> dict[str, Any]:
    """The file's tables by their plain names. [Sphere.size_only] and [sphere.overall] are of one benchmark."""
    tables: dict[str, Any] = {}
    for name, table in parse_thresholds(path).items():
        first = tables.setdefault(plain_name(name), table)
        if first is not table:
            if not (isinstance(first, dict) and isinstance(table, dict)) or first.keys() & table.keys():
                raise UsageError(f"{path}: {name} stands twice, in different spellings. Keep one.")
            first.update(table)
    return tables


def _settings(
    table: object, path: Path, options: Mapping[str, Any], own: Collection[str], fresh_seed: int | None = None
) -> Settings:
    in_file = check_table(table, place=f"{path}, [settings]", base=path.parent, own=own)
    settings = Settings(baseline=path.parent / "__snapshots__", protocols=path.parent / "protocols")
    settings = replace(settings, fresh_seed=fresh_seed or settings.fresh_seed)
    typed = check_options(options, own=own)
    in_file = with_absolute_locations(in_file, settings.overridden_by(in_file).overridden_by(typed), path.parent)
    return settings.overridden_by(in_file, "[settings]").overridden_by(typed)
