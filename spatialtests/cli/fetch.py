"""`spatialtests fetch`: downloads what a run needs, through the run's own loaders, so that it can go offline."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from spatialtests.benchmarks.definition import Benchmark, Source
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import gates_and_settings
from spatialtests.core.errors import ExitCode, RunError
from spatialtests.core.settings import DATASET_DEPTH, Settings
from spatialtests.gating.gate import Gate, members_of
from spatialtests.models.registry import resolve
from spatialtests.running.depth.checkpoint import DepthCheckpoint
from spatialtests.running.encoders.embeddings import find_encoder


def add_arguments(parser: Parser) -> None:
    parser.add_gates()
    parser.add_settings("model", "data", "depth", "judge", "clip-model", "answers")


def run(given: Arguments) -> int:
    gates, settings = gates_and_settings(given.names, given.thresholds, given.options)
    failures = 0
    for name, download in _downloads(members_of(gates), settings):
        try:
            say(f"{name}: {download()}")
        except RunError as error:  # The others may still come.
            failures += 1
            say(f"{name}: FAILED: {error}")
    say(f"{failures} could not be fetched." if failures else "All is here. A run with HF_HUB_OFFLINE=1 can use it.")
    return ExitCode.BROKEN if failures else ExitCode.PASSED


def _downloads(gates: Sequence[Gate], settings: Settings) -> Iterator[tuple[str, Callable[[], str]]]:
    """Each thing to download, with a function that does so and says what it got."""
    tasks = [task for gate in gates for task in gate.tasks]
    judges = (task.settings.judge for gate in gates for task in gate.tasks_needing("judge"))
    for spec in dict.fromkeys(filter(None, [settings.model, *judges])):
        yield spec, partial(_model, spec, settings)
    for spec in dict.fromkeys(task.settings.clip_model for gate in gates for task in gate.tasks_needing("clip")):
        yield spec, partial(_encoder, spec, settings)
    for depth in dict.fromkeys(task.settings.depth for task in tasks if task.has_depth):
        if depth != DATASET_DEPTH:
            yield depth, partial(_depth_model, depth, settings)
    for benchmark, subset, source in dict.fromkeys((task.benchmark, task.subset, task.source) for task in tasks):
        yield f"{benchmark.name}/{subset}", partial(_data, benchmark, subset, source)


def _model(spec: str, settings: Settings) -> str:
    model = resolve(spec, version=settings.model_version, cache=settings.answers)
    return f"in {model.folder}" if model.folder else "nothing to download"


def _encoder(spec: str, settings: Settings) -> str:
    return f"in {find_encoder(spec, cache=settings.answers).folder}"


def _depth_model(spec: str, settings: Settings) -> str:
    return f"in {DepthCheckpoint.find(spec, cache=settings.answers).saved.folder}"


def _data(benchmark: Benchmark, subset: str, source: Source) -> str:
    if benchmark.generated:
        return "generated, so there is nothing to download"
    rows = benchmark.load(subset, source)
    return f"{len(rows.samples)} samples from {rows.origin}" + (f" at {rows.revision}" if rows.revision else "")
