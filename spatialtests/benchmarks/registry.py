"""Finds every benchmark: those in this folder, and those that other packages add through an entry point."""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from spatialtests.benchmarks.definition import Benchmark
from spatialtests.benchmarks.validation import fault_in_names, validated
from spatialtests.core.errors import describe
from spatialtests.core.spelling import plain_id, plain_name


@cache
def all_benchmarks() -> dict[str, Benchmark]:
    """The built-in benchmarks and those that other packages add, by name."""
    return _built_in() | {name: added for name, added in _installed().items() if isinstance(added, Benchmark)}


def is_built_in(benchmark: Benchmark) -> bool:
    return benchmark.name in _built_in()


def stored_id(gate: str, written: str) -> str:
    """A stored sample's id. Format 1 has "7.0" where a built-in benchmark's file had its ids as floats."""
    return plain_id(written) if gate.partition("/")[0] in _built_in() else written


def why_unusable(name: str) -> str | None:
    """The fault of the package that claims this name, or meant to. It troubles only those who ask for the name."""
    faults = {claimed: fault for claimed, fault in _installed().items() if isinstance(fault, str)}
    return faults.get(name) or next((fault for fault in faults.values() if f"is called {name}," in fault), None)


@cache
def _built_in() -> dict[str, Benchmark]:
    folder = [str(Path(__file__).parent)]
    modules = (importlib.import_module(f"{__package__}.{module.name}") for module in pkgutil.iter_modules(folder))
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Benchmark))
    return {benchmark.name: benchmark for benchmark in found}


@cache
def _installed() -> dict[str, Benchmark | str]:
    """Each added benchmark by its entry point's name, or why it cannot be used."""
    found: dict[str, Benchmark | str] = {}
    for entry in entry_points(group="spatialtests.benchmarks"):
        name = plain_name(entry.name)
        if name in found or name in _built_in():
            found[name] = f"{entry.value} claims the name {name}, which another has. Rename or uninstall one."
        else:
            found[name] = _loaded(name, entry)
    return found


def _loaded(name: str, entry: EntryPoint) -> Benchmark | str:
    try:
        benchmark = entry.load()
    except (Exception, SystemExit) as error:
        return f"{entry.value} cannot be imported: {describe(error)}"
    if not isinstance(benchmark, Benchmark):
        return f"{entry.value} must be a spatialtests.Benchmark."
    if benchmark.name != name:
        return f"{entry.value} is called {benchmark.name}, and its entry point {name}. Give both one name."
    if any("accuracy" not in subset.metrics for subset in (*benchmark.subsets.values(), benchmark.overall)):
        return f'{entry.value}: each subset needs a metric called accuracy. Add "accuracy": Metric().'
    fault = fault_in_names(name, benchmark.subsets)
    return f"{entry.value}: {fault}" if fault else validated(benchmark)
