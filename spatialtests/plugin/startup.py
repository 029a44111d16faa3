"""Sets a gating run up, in the controller and in each worker. Bad input ends here, before any model loads."""

import os
from functools import partial
from pathlib import Path

import pytest

from spatialtests.baselines.folder import BaselineFolder
from spatialtests.board import Board
from spatialtests.engine import resolve_model
from spatialtests.errors import UsageError
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.models import ResolvedModel, handed_over
from spatialtests.options import DEFAULT_THRESHOLDS
from spatialtests.plugin import command_line, fixtures, project
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.controller import Controller
from spatialtests.plugin.exit_codes import as_exit_codes
from spatialtests.plugin.pulse import beat
from spatialtests.plugin.reruns import Reruns
from spatialtests.plugin.runner import Runner
from spatialtests.plugin.workers import HANDOVER, Workers
from spatialtests.reporting.stale import set_aside_earlier_report
from spatialtests.running.devices import gpu_groups
from spatialtests.settings import Settings
from spatialtests.values import user_path
from spatialtests.watchdog import Watchdog


def start(config: pytest.Config) -> None:
    with as_exit_codes():
        thresholds = _load_thresholds(config)
        collection = GateCollection(config, thresholds)
        _keep_stderr(config)
        if hasattr(config, "workerinput"):
            _join_run(config, collection)
        elif not command_line.only_lists(config.option):
            _begin_run(config, collection)
        # Last, so that its hooks choose the tests before `Reruns` sees them.
        config.pluginmanager.register(collection, "spatialtests-collection")
        config.pluginmanager.register(fixtures, "spatialtests-fixtures")


def _keep_stderr(config: pytest.Config) -> None:
    """Nothing is captured yet."""
    former, Watchdog.stderr = Watchdog.stderr, os.dup(2)
    config.add_cleanup(partial(os.close, Watchdog.stderr))
    config.add_cleanup(partial(setattr, Watchdog, "stderr", former))


def count_gpu_groups(config: pytest.Config) -> int:
    with as_exit_codes():
        return len(_local_gpu_groups(_load_thresholds(config).settings))


def _local_gpu_groups(settings: Settings) -> list[str]:
    return [] if settings.ray else gpu_groups(settings.gpus_per_worker)


def _load_thresholds(config: pytest.Config) -> ThresholdsFile:
    given = command_line.given_options(config)
    given.pop("force_update", None)
    named = given.pop("thresholds", None) or _default_thresholds(config)
    handover = getattr(config, "workerinput", {}).get(HANDOVER, {})
    return load_thresholds(user_path(str(named)).absolute(), given, fresh_seed=int(handover.get("fresh_seed", 0)))


def _default_thresholds(config: pytest.Config) -> Path:
    nearest, in_the_root = project.default_thresholds(config), config.rootpath / DEFAULT_THRESHOLDS
    if in_the_root != nearest and in_the_root.is_file() and not nearest.is_relative_to(config.rootpath):
        raise UsageError(
            f"pytest's root directory has {in_the_root}, and the nearest to this folder is {nearest}. "
            "Choose one with --thresholds=FILE."
        )
    return nearest


def _begin_run(config: pytest.Config, collection: GateCollection) -> None:
    thresholds, settings = collection.thresholds, collection.thresholds.settings
    report_folder = settings.report or project.default_report(config)
    set_aside_earlier_report(report_folder)
    if config.getoption("update_new_snapshots_only", None):
        raise UsageError("gates do not take --snapshot-update-new-only. Use --snapshot-update, and -k to choose them.")
    baselines = _baselines(config, settings)
    _check_folder("--baseline", baselines.folder, access=os.W_OK if baselines.updating else os.R_OK)
    _check_folder("--report", report_folder, access=os.W_OK)
    _check_folder("--answers", settings.answers, access=os.R_OK)  # A full cache need not be writable.
    baselines.recover()
    groups = _local_gpu_groups(settings)
    model = resolve_model(thresholds)

    board = Board.create()
    config.add_cleanup(board.remove)
    runner = _add_runner(config, collection, model, board)
    controller = Controller(config, collection, runner, report_folder=report_folder)
    config.pluginmanager.register(controller, "spatialtests-controller")
    if config.pluginmanager.hasplugin("xdist"):
        if settings.ray:  # The actors are the workers, and each process would start its own.
            config.option.dist, config.option.tx, config.option.numprocesses = "no", [], 0
        workers = Workers(config, controller, model=model, board=board, gpu_groups=groups, settings=settings)
        config.pluginmanager.register(workers, "spatialtests-workers")


def _baselines(config: pytest.Config, settings: Settings) -> BaselineFolder:
    updating, forcing = (bool(config.getoption(name, None)) for name in ("update_snapshots", "spatial_force_update"))
    return BaselineFolder(settings.baseline, updating=updating, forcing=forcing)


def _add_runner(config: pytest.Config, collection: GateCollection, model: ResolvedModel, board: Board) -> Runner:
    baselines = _baselines(config, collection.thresholds.settings)
    runner = Runner(config, collection, model=model, board=board, baselines=baselines)
    config.pluginmanager.register(runner, "spatialtests-runner")
    if Reruns.are_asked_for(config):
        reruns = Reruns(config, collection, runner.fingerprints, updating=baselines.updating)
        config.pluginmanager.register(reruns, "spatialtests-reruns")
    return runner


def _check_folder(option: str, folder: Path, *, access: int) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"{option} takes a folder, but {nearest} is not one. Name another.")
    if not os.access(nearest, access):
        raise UsageError(f"{option}: no permission to use {nearest}. Name another folder.")


def _join_run(config: pytest.Config, collection: GateCollection) -> None:
    handover = config.workerinput[HANDOVER]  # type: ignore[attr-defined]
    board = Board(Path(handover["board"]))
    _add_runner(config, collection, handed_over(handover["model"]), board)
    config.add_cleanup(beat(board))
