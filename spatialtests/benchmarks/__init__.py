"""A module per benchmark. Any `Benchmark` that a module here defines is found by its name."""

import importlib
import pkgutil
from functools import cache

from spatialtests.benchmarks.definition import OVERALL, Benchmark, Pointing, Rows, Source, Subset

__all__ = ["OVERALL", "Benchmark", "Pointing", "Rows", "Source", "Subset", "all_benchmarks"]


@cache
def all_benchmarks() -> dict[str, Benchmark]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Benchmark))
    return {benchmark.name: benchmark for benchmark in found}
