"""Reads thresholds.toml into gates. Anything that it does not know is an error, never ignored."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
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
from spatialtests.gating.thresholds.tiers import TIERS, Tier, read_tiers, tier_named
from spatialtests.gating.thresholds.toml_text import parse_thresholds
from spatialtests.gating.undersized import fitted_to_limits
from spatialtests.gating.waivers import with_waived_tasks


@dataclass(frozen=True)
class ThresholdsFile:
    """The settings, gates and benchmarks of one thresholds file."""

    path: Path
    settings: Settings
    """Its settings, with the command line's options applied."""
    gates: Mapping[str, Gate]
    own: Mapping[str, Benchmark] = field(default_factory=dict)
    """The benchmarks that it declares itself."""
    tiers: tuple[str, ...] = ()
    tier: str | None = None
    """The tier whose settings and gates these are."""
    outside_the_tier: tuple[str, ...] = ()
    """The names of the file's other gates."""

    def not_run(self, ran: Collection[str]) -> list[str]:
        return [name for name in (*self.gates, *self.outside_the_tier) if name not in ran]


def load_thresholds(
    path: Path, options: Mapping[str, Any] | None = None, *, fresh_seed: int | None = None, as_written: bool = False
) -> ThresholdsFile:
    """Read a thresholds file into its settings and gates.

    `[settings]` are overridden by those of the tier that `options` name, then by the other options, and last by a
    gate's own. A worker is given its `fresh_seed`. Gates `as_written` have the thresholds in their own tables, whatever
    the tier or the limit.
    """
    tables = tables_in(path)
    file, tiers = _without_gates(path, tables, options or {}, fresh_seed)
    place, settings = f"{path}, [defaults]", file.settings
    budgets = read_thresholds(entries(tables.pop("defaults", {}), place), place, metrics={}, where={})
    defaults = [replace(default, from_defaults=True) for default in budgets]
    most_rows = settings.limit if file.tier and "limit" in tiers[file.tier].settings else None
    reader = GateReader(path, settings, defaults, Interfaces(settings), file.own, most_rows)
    in_the_file = reader.gates_in(tables)
    # Every tier is read, so that a mistake in one shows in any run.
    by_tier = {
        name: (replace(tier, tables={}) if as_written else tier).gates_among(in_the_file, reader)
        for name, tier in tiers.items()
    }
    gates = {
        gate.name: with_waived_tasks(gate, in_the_file) for gate in (by_tier[file.tier] if file.tier else in_the_file)
    }
    gates = with_alarm_levels(gates, settings.false_alarm_rate)
    outside = tuple(gate.name for gate in in_the_file if gate.name not in gates)
    return replace(file, gates=gates if as_written else fitted_to_limits(gates), outside_the_tier=outside)


def load_without_gates(path: Path, options: Mapping[str, Any]) -> ThresholdsFile:
    """Read the file's settings and benchmarks alone, so that no gate's protocol is read."""
    return _without_gates(path, tables_in(path), options)[0]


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


def _without_gates(
    path: Path, tables: dict[str, Any], options: Mapping[str, Any], fresh_seed: int | None = None
) -> tuple[ThresholdsFile, dict[str, Tier]]:
    """The file without its gates, and its tiers. The settings and the tiers are taken out of `tables`."""
    own = own_benchmarks(tables, path)
    layers = {
        "[settings]": check_table(tables.pop("settings", {}), place=f"{path}, [settings]", base=path.parent, own=own)
    }
    tiers = read_tiers(tables.pop(TIERS, {}), path, own)
    tier = None if options.get("tier") is None else tier_named(options["tier"], tiers, path)
    if tier:
        layers[tier.heading] = dict(tier.settings)
    typed = check_options({key: value for key, value in options.items() if key != "tier"}, own=own)

    settings = Settings(baseline=path.parent / "__snapshots__", protocols=path.parent / "protocols")
    settings = replace(settings, fresh_seed=fresh_seed or settings.fresh_seed)
    in_the_end = reduce(Settings.overridden_by, [*layers.values(), typed], settings)
    for origin, layer in layers.items():
        settings = settings.overridden_by(with_absolute_locations(layer, in_the_end, path.parent), origin)
    name = tier.name if tier else None
    return ThresholdsFile(path, settings.overridden_by(typed), {}, own, tuple(tiers), name), tiers
