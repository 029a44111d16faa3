"""The benchmarks that other packages add through an entry point."""

import re
from collections.abc import Collection
from importlib.metadata import EntryPoint, entry_points

from spatialtests.benchmarks.definition import OVERALL, Benchmark
from spatialtests.benchmarks.vetting import vetted
from spatialtests.errors import describe
from spatialtests.spelling import plain_name

GROUP = "spatialtests.benchmarks"
_RESERVED = (
    *("settings", "defaults", OVERALL, "gate"),
    *("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout", "flaky", "xdist_group"),
)
"""A benchmark's name is a table in thresholds.toml, and a pytest marker."""


def installed_benchmarks(*, taken: Collection[str]) -> dict[str, Benchmark | str]:
    """Each by its entry point's name, or why it cannot be used."""
    found: dict[str, Benchmark | str] = {}
    for entry in entry_points(group=GROUP):
        if (name := plain_name(entry.name)) in found or name in taken:
            found[name] = f"{entry.value} claims the name {name}, which another has. Rename or uninstall one."
        else:
            found[name] = _loaded(name, entry)
    return found


def fault_in_names(name: str, subsets: Collection[str]) -> str | None:
    """Names become test ids, markers and files."""
    if name in _RESERVED or not re.fullmatch("[a-z][a-z0-9_]{0,63}", name):
        reason = "has another meaning" if name in _RESERVED else "must be a letter and then letters, digits or _"
        return f"the name {name!r} {reason}. Choose another."
    for subset in subsets:
        if subset == OVERALL or not re.fullmatch("[a-z0-9][a-z0-9_-]{0,63}", subset):
            return f"{subset!r} cannot name a subset. Use letters, digits and _, and leave {OVERALL} for their mean."
    return None if subsets else "it has no subset. Add one."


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
    return f"{entry.value}: {fault}" if (fault := fault_in_names(name, benchmark.subsets)) else vetted(benchmark)
