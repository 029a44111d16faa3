"""A team's own benchmarks: a table in thresholds.toml names the data and maps its columns."""

from collections.abc import Mapping

from spatialtests.benchmarks import Benchmark, Rows, Source
from spatialtests.own.declaration import Declaration
from spatialtests.own.forms import FORMS
from spatialtests.own.samples import load_rows


def own_benchmark(name: str, declarations: Mapping[str, Declaration]) -> Benchmark:
    """`declarations` has one for each subset."""

    def load(subset: str, source: Source) -> Rows:
        return load_rows(declarations[subset], source, benchmark=name)

    subsets = {subset: FORMS[one.form].subset_of(one) for subset, one in declarations.items()}
    has_depth = any("depth" in one.columns for one in declarations.values())
    return Benchmark.of(name, subsets, load, has_depth=has_depth)
