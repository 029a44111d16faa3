"""A module per benchmark. Any `Benchmark` that a module here defines is found by its name."""

import importlib
import pkgutil
from functools import cache

from spatialtests.benchmarks.definition import OVERALL, Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.installed import installed_benchmarks
from spatialtests.spelling import plain_id

__all__ = [
    "OVERALL",
    "Benchmark",
    "Pointing",
    "Rows",
    "Source",
    "Subset",
    "all_benchmarks",
    "is_built_in",
    "why_unusable",
]


@cache
def all_benchmarks() -> dict[str, Benchmark]:
    """Ours, and those that other packages add."""
    return _built_in() | {name: one for name, one in _installed().items() if isinstance(one, Benchmark)}


def is_built_in(benchmark: Benchmark) -> bool:
    return benchmark.name in _built_in()


def stored_id(gate: str, written: str) -> str:
    """A snapshot or report of format 1 has "7.0" where a built-in benchmark's file had its ids as floats."""
    return plain_id(written) if gate.partition("/")[0] in _built_in() else written


def why_unusable(name: str) -> str | None:
    """For a name that some package has claimed, or meant to. Its fault troubles only those who ask for it."""
    faults = {claimed: fault for claimed, fault in _installed().items() if isinstance(fault, str)}
    return faults.get(name) or next((fault for fault in faults.values() if f"is called {name}," in fault), None)


@cache
def _built_in() -> dict[str, Benchmark]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Benchmark))
    return {benchmark.name: benchmark for benchmark in found}


@cache
def _installed() -> dict[str, Benchmark | str]:
    return installed_benchmarks(taken=_built_in())
