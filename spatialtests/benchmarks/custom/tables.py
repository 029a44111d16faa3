"""Finds the benchmarks that a thresholds file declares itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.forms import FORMS
from spatialtests.benchmarks.custom.keys import names_data, read_declaration
from spatialtests.benchmarks.custom.samples import load_rows
from spatialtests.benchmarks.definition import Benchmark, Rows, Source
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.benchmarks.validation import fault_in_names
from spatialtests.core.errors import UsageError
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import entries


def own_benchmark(name: str, declarations: Mapping[str, DataDeclaration]) -> Benchmark:
    """A benchmark with a subset for each declaration."""

    def load(subset: str, source: Source) -> Rows:
        return load_rows(declarations[subset], source, benchmark=name)

    subsets = {subset: FORMS[declared.form].subset_of(declared) for subset, declared in declarations.items()}
    has_depth = any("depth" in declared.columns for declared in declarations.values())
    return Benchmark.of(name, subsets, load, has_depth=has_depth)


def own_benchmarks(tables: Mapping[str, Any], path: Path) -> dict[str, Benchmark]:
    return {name: own_benchmark(name, subsets) for name, subsets in declarations_in(tables, path).items()}


def declarations_in(tables: Mapping[str, Any], path: Path) -> dict[str, dict[str, DataDeclaration]]:
    """The file's declarations, by benchmark and subset."""
    found = {}
    for name, subsets in tables.items():
        if name in ("settings", "defaults", "tiers", *all_benchmarks()) or not isinstance(subsets, dict):
            continue
        if names_data({key: value for key, value in subsets.items() if not isinstance(value, dict)}):
            raise UsageError(f"{path}, [{name}]: give it a benchmark's and a subset's name, as in [{name}.test].")
        if declared := _declared(name, subsets, path):
            found[name] = declared
    return found


def _declared(name: str, subsets: Mapping[str, Any], path: Path) -> dict[str, DataDeclaration]:
    declared: dict[str, DataDeclaration] = {}
    for label, table in subsets.items():
        if not names_data(table):
            continue
        place, subset = f"{path}, [{name}.{label}]", plain_name(label.partition("@")[0])
        if fault := fault_in_names(name, [subset]):
            raise UsageError(f"{place}: {fault}")
        if subset in declared:
            raise UsageError(f"{place}: another table has named the data of {subset}. Variants share it, so keep one.")
        declared[subset] = read_declaration(entries(table, place), place, path.parent)
    return declared
