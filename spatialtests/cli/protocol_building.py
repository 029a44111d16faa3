"""The work of `build-protocol`: finds a way to draw each subset's answers, tests it, and freezes it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from spatialtests.answers.drawn.frozen import FrozenFile, FrozenTask, NewerFormatError, find_frozen, read_frozen
from spatialtests.benchmarks.definition import Benchmark, Rows
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_if_any
from spatialtests.core.errors import ExitCode, RunError, UsageError, unknown
from spatialtests.core.files import write_atomically
from spatialtests.core.printable import shortened
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import PICTURE, Settings
from spatialtests.core.spelling import plain_name
from spatialtests.gating.thresholds import load_without_gates
from spatialtests.gating.thresholds.settings import check_options
from spatialtests.running.builder.contracts import PlanningData
from spatialtests.running.builder.routing import Router
from spatialtests.running.builder.smoke import SmokeTest
from spatialtests.running.encoders.embeddings import Embeddings, shared_encoder
from spatialtests.running.helper_model import HelperModel
from spatialtests.running.judging.judge import Judge
from spatialtests.running.task import Task


def build_protocol(
    names: list[str], named: str | None, options: Mapping[str, Any], roles: Mapping[str, Any], *, overwrite: bool
) -> int:
    """`roles` has the planner's and the painter's options, by their keys."""
    thresholds = thresholds_if_any(named, options, load_without_gates)
    settings, (benchmark, subsets) = thresholds.settings, _chosen(names, {**all_benchmarks(), **thresholds.own})
    path = (settings.protocols or Path("protocols").absolute()) / f"{benchmark.name}.json"
    kept = _frozen_so_far(benchmark, subsets, path, overwrite=overwrite)
    with RunDir.create() as run_dir:
        planner, painter = (_helper_model(role, roles, settings, run_dir) for role in ("planner", "painter"))
        smoke = _smoke(painter, settings, run_dir)
        source = replace(Task(benchmark, subsets[0], settings=settings).source, with_depth=False)
        rows = {subset: benchmark.load(subset, source) for subset in subsets}
        tasks = {subset: _built(f"{benchmark.name}/{subset}", rows[subset], smoke, planner) for subset in subsets}
    credited = {subset: _with_models(task, planner, painter, settings) for subset, task in tasks.items()}
    return _stored(benchmark.name, credited, kept, path)


def _frozen_so_far(benchmark: Benchmark, subsets: list[str], path: Path, *, overwrite: bool) -> dict[str, FrozenTask]:
    """The tasks that are frozen already, in the user's file or else in the shipped one."""
    try:
        frozen = find_frozen(benchmark.name, path.parent)
    except UsageError as error:
        if not overwrite or isinstance(error, NewerFormatError):
            raise
        say(f"{path} cannot be used, so none of it is kept.")
        frozen = find_frozen(benchmark.name, None)
    tasks = frozen.content.tasks if frozen else {}
    taken = [subset for subset in subsets if subset in tasks and tasks[subset].protocol]
    if taken and path.exists() and not overwrite:
        raise UsageError(
            f"{path} has a protocol for {taken[0]}, and scores under another are not comparable. Pass --replace."
        )
    return tasks


def _with_models(
    task: FrozenTask, planner: HelperModel | None, painter: HelperModel | None, settings: Settings
) -> FrozenTask:
    """The task with the names of the models that had a part in it."""
    protocol = task.protocol
    models = {
        "planner": planner.model.spec if planner else None,
        "painter": painter.model.spec if painter else None,
        "judge": settings.judge if protocol and protocol.fallback else None,
        "clip_model": settings.clip_model if protocol and "clip" in protocol.needs else None,
    }
    return task.model_copy(update=models)


def _chosen(names: list[str], benchmarks: Mapping[str, Benchmark]) -> tuple[Benchmark, list[str]]:
    """The benchmark that `names` refer to, and the subsets of it that they choose."""
    first = plain_name(names[0]).partition("/")[0]
    if (benchmark := benchmarks.get(first)) is None:
        raise UsageError(unknown("benchmark", first, benchmarks))
    known = {first: list(benchmark.subsets)} | {f"{first}/{plain_name(name)}": [name] for name in benchmark.subsets}
    if strays := [name for name in names if plain_name(name) not in known]:
        raise UsageError(unknown(f"part of {first}", strays[0], known))
    return benchmark, list(dict.fromkeys(subset for name in names for subset in known[plain_name(name)]))


def _helper_model(role: str, roles: Mapping[str, Any], settings: Settings, run_dir: RunDir) -> HelperModel | None:
    given = {key.replace(role, "model"): value for key, value in roles.items() if key.startswith(role) and value}
    try:
        own = Settings().overridden_by(check_options(given))
    except UsageError as error:
        raise UsageError(str(error).replace("--model", f"--{role}")) from None
    if own.model is None:
        return None
    return HelperModel(
        role,
        own.model,
        arguments=own.model_arg,
        version=own.model_version,
        cache=settings.answers,
        run_dir=run_dir,
        timeout=settings.model_timeout,
    )


def _smoke(painter: HelperModel | None, settings: Settings, run_dir: RunDir) -> SmokeTest:
    if painter and PICTURE not in painter.model.interfaces:
        raise UsageError(f"--painter={painter.model.spec} does not draw. Use diffusers:, openai-image: or python:.")
    judge = Judge(settings.judge, settings, run_dir=run_dir) if settings.judge else None
    if judge and (judge.model.is_recorded or not judge.model.takes_images):
        raise UsageError(f"--judge={settings.judge} cannot read new pictures. Use a live model that takes images.")
    find = partial(shared_encoder, settings.clip_model, settings.answers, run_dir)
    return SmokeTest(painter, judge, Embeddings(find, cache=settings.answers))


def _built(name: str, rows: Rows, smoke: SmokeTest, planner: HelperModel | None) -> FrozenTask:
    task = Router(PlanningData.of(name, rows.samples), smoke, planner).route()
    say(f"{name}: {task.route}" + (f", {task.protocol.name}" if task.protocol else f" ({shortened(task.reason, 400)})"))
    for attempt in task.attempts:
        tried = ", ".join(
            f"{count} {kind}" for kind, count in attempt.get("smoke", {}).items() if count and kind != "samples"
        )
        passed = f"passed on these pictures: {tried}" if tried else "accepted, but no drawing has tested it"
        outcome = f"rejected: {shortened(attempt['rejected'], 300)}" if "rejected" in attempt else passed
        say(f"  {attempt['stage']}: {outcome}")
    return task.model_copy(update={"data_digest": rows.digest})


def _stored(benchmark: str, built: Mapping[str, FrozenTask], kept: Mapping[str, FrozenTask], path: Path) -> int:
    routes = {task.route for task in built.values()}
    if "deferred" in routes:
        say("Nothing was written, since the painter failed. Run it again: replies that were cached are not paid twice.")
        return ExitCode.BROKEN
    if not any(task.protocol for task in built.values()):
        say("Nothing was written, since no subset got a protocol.")
        return ExitCode.FAILED
    # A build that failed costs no protocol that worked.
    still_good = {
        subset: task for subset, task in kept.items() if task.protocol and not built.get(subset, task).protocol
    }
    try:
        write_atomically(path, [FrozenFile(benchmark=benchmark, tasks={**kept, **built, **still_good}).text()])
    except OSError as cause:
        raise RunError(f"cannot write {path}: {cause.strerror}. Pass another folder with --protocols=DIR.") from cause
    if not any(task.painter for task in built.values()):
        say("No generator has drawn these. To test them with one, pass --painter=SPEC.")
    if any(task.route == "fallback" and not task.judge for task in built.values()):
        say("A fallback needs --judge=SPEC in every run, and was not tested with one.")
    say(f"frozen as {read_frozen(path, benchmark).hash[:12]} in {path}")
    return ExitCode.FAILED if "disabled" in routes else ExitCode.PASSED
