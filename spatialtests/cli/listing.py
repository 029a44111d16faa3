"""`spatialtests list`: the gates and what each needs, and the benchmarks that there are. It reads no data."""

from collections.abc import Iterator

from spatialtests.benchmarks.definition import Benchmark
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_path
from spatialtests.core.errors import UsageError
from spatialtests.core.settings import DATASET_DEPTH, Settings
from spatialtests.gating.baselines.folder import BaselineFolder
from spatialtests.gating.gate import Gate, every_gate
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.thresholds.settings import check_options
from spatialtests.reporting.rows import worded
from spatialtests.reporting.terminal import table_lines


def add_arguments(parser: Parser) -> None:
    parser.add_settings("data", "limit", "depth", "judge", "baseline", "interface", "protocols")
    parser.add_argument("--all", action="store_true", help="every gate there is, not those of the thresholds file")


def run(given: Arguments) -> int:
    path = thresholds_path(given.thresholds)
    if given.all and given.tier:
        raise UsageError("--all lists every gate there is, and --tier those of one tier. Keep one.")
    if given.all or not (given.thresholds or given.tier or path.exists()):
        gates = every_gate(Settings().overridden_by(check_options(given.options)))
        rows = [[gate.name, _size(gate), "; ".join(_needs(gate)), ", ".join(gate.definition.metrics)] for gate in gates]
        say(*table_lines(["gate", "samples", "needs", "metrics"], rows), "", *_benchmark_table())
        return 0
    thresholds = load_thresholds(path, given.options)
    baselines = BaselineFolder.of(thresholds.settings)
    rows = [
        [gate.name, _size(gate), "; ".join(_needs(gate)), _baseline(gate, baselines), _thresholds(gate)]
        for gate in thresholds.gates.values()
    ]
    say(*_benchmark_table(), "")
    say(*table_lines(["gate", "samples", "needs", "baseline", "thresholds"], rows))
    say("", f"{len(rows)} in {path}. With --all, every gate that it could name.")
    if thresholds.tiers and not thresholds.tier:
        say(f"With --tier, those of one of its tiers: {', '.join(thresholds.tiers)}.")
    return 0


def _benchmark_table() -> list[str]:
    rows = (
        [name, str(len(one.subsets)), str(one.overall.size or "unknown"), _download(one), _licence(one)]
        for name, one in sorted(all_benchmarks().items())
    )
    return table_lines(["benchmark", "subsets", "samples", "download", "licence"], rows)


def _download(benchmark: Benchmark) -> str:
    if megabytes := benchmark.download_megabytes:
        return f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes} MB"
    if benchmark.generated:
        return "none"
    return "unknown" if benchmark.repository else "by hand"


def _licence(benchmark: Benchmark) -> str:
    return benchmark.licence or ("generated" if benchmark.generated else "unknown")


def _size(gate: Gate) -> str:
    """How many samples the gate would ask, going by the published size of its data."""
    if not (size := gate.definition.size):
        return f"up to {gate.settings.limit}" if gate.settings.limit and len(gate.tasks) == 1 else "all"
    drawn = sum(min(task.settings.limit or task.definition.size, task.definition.size) for task in gate.tasks)
    limited = drawn < sum(task.definition.size for task in gate.tasks)
    return f"{'up to ' if gate.is_overall else ''}{min(drawn, size)} of {size}" if limited else str(size)


def _needs(gate: Gate) -> Iterator[str]:
    if gate.is_pooled:
        yield f"{len(gate.members)} gates"
        return
    if gate.benchmark.generated:
        yield "no download"
    else:
        for folder in dict.fromkeys(task.source.folder for task in gate.tasks):
            missing = "" if folder is None or folder.exists() else " (MISSING)"
            unfetched = "--data (MISSING)" if gate.definition.size else "its own data"
            source = f"download of {gate.benchmark.repository}" if gate.benchmark.repository else unfetched
            yield f"data in {folder}{missing}" if folder else source
    if len(gate.tasks) > 1:
        yield f"{len(gate.tasks)} subsets"
    if any(task.draws and not task.protocol for task in gate.tasks):
        yield "a drawing protocol (MISSING)"
    if any(task.definition.pointing and not task.draws for task in gate.tasks):
        yield "a model that points"
    if "judge" in gate.helpers:
        yield from dict.fromkeys(f"the judge {task.settings.judge or '(MISSING)'}" for task in gate.tasks)
    if gate.probes:
        yield f"asking again: {', '.join(dict.fromkeys(str(task.probe) for task in gate.probes))}"
    if "clip" in gate.helpers:
        yield f"the encoder {gate.settings.clip_model}"
    if gate.has_depth:
        yield "depth maps" if gate.settings.depth == DATASET_DEPTH else f"depth from {gate.settings.depth}"


def _baseline(gate: Gate, baselines: BaselineFolder) -> str:
    if baselines.has(gate):
        return "stored"
    return "MISSING" if gate.needs_baseline else "none"


def _thresholds(gate: Gate) -> str:
    return ", ".join(map(worded, gate.thresholds)) or "none"
