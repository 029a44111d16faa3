"""Sets a gating run up, in the controller and in each worker. Bad input ends here, before any model loads."""

import os
from functools import partial
from pathlib import Path

import pytest

from spatialtests.board import Board
from spatialtests.engine import resolve_model
from spatialtests.errors import UsageError
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.models import handed_over
from spatialtests.options import DEFAULT_THRESHOLDS
from spatialtests.plugin import command_line, fixtures
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.controller import Controller
from spatialtests.plugin.exit_codes import as_exit_codes
from spatialtests.plugin.pulse import beat
from spatialtests.plugin.runner import Runner
from spatialtests.plugin.workers import HANDOVER, Workers
from spatialtests.running.devices import gpu_groups
from spatialtests.settings import Settings
from spatialtests.values import user_path
from spatialtests.watchdog import Watchdog


def start(config: pytest.Config) -> None:
    with as_exit_codes():
        thresholds = _load_thresholds(config)
        collection = GateCollection(config, thresholds)
        config.pluginmanager.register(collection, "spatialtests-collection")
        config.pluginmanager.register(fixtures, "spatialtests-fixtures")
        _keep_stderr(config)
        if hasattr(config, "workerinput"):
            _join_run(config, thresholds, collection)
        elif not _only_lists(config):
            _begin_run(config, thresholds, collection)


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
    named = given.pop("thresholds", config.rootpath / DEFAULT_THRESHOLDS)
    handover = getattr(config, "workerinput", {}).get(HANDOVER, {})
    return load_thresholds(user_path(str(named)).absolute(), given, fresh_seed=int(handover.get("fresh_seed", 0)))


def _only_lists(config: pytest.Config) -> bool:
    listings = ("collectonly", "showfixtures", "show_fixtures_per_test", "cacheshow")
    return any(config.getoption(name, None) for name in listings)


def _begin_run(config: pytest.Config, thresholds: ThresholdsFile, collection: GateCollection) -> None:
    settings = thresholds.settings
    if config.getoption("update_new_snapshots_only", None):
        raise UsageError("gates do not take --snapshot-update-new-only. Use --snapshot-update, and -k to choose them.")
    if settings.baseline:
        _check_folder(
            "--baseline", settings.baseline, access=os.W_OK if command_line.updates_snapshots(config) else os.R_OK
        )
    report_folder = settings.report or config.rootpath / "spatialtests-report"
    _check_folder("--report", report_folder, access=os.W_OK)
    _check_folder("--answers", settings.answers, access=os.R_OK)  # A full cache need not be writable.
    groups = _local_gpu_groups(settings)
    model = resolve_model(thresholds)

    board = Board.create()
    config.add_cleanup(board.remove)
    controller = Controller(config, collection, model=model, board=board, report_folder=report_folder)
    config.pluginmanager.register(controller, "spatialtests-controller")
    config.pluginmanager.register(Runner(config, collection, model=model, board=board), "spatialtests-runner")
    if config.pluginmanager.hasplugin("xdist"):
        if settings.ray:  # The actors are the workers, and each process would start its own.
            config.option.dist, config.option.tx, config.option.numprocesses = "no", [], 0
        workers = Workers(config, controller, model=model, board=board, gpu_groups=groups, settings=settings)
        config.pluginmanager.register(workers, "spatialtests-workers")


def _check_folder(option: str, folder: Path, *, access: int) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"{option} takes a folder, but {nearest} is not one. Name another.")
    if not os.access(nearest, access):
        raise UsageError(f"{option}: no permission to use {nearest}. Name another folder.")


def _join_run(config: pytest.Config, thresholds: ThresholdsFile, collection: GateCollection) -> None:
    handover = config.workerinput[HANDOVER]  # type: ignore[attr-defined]
    model = handed_over(handover["model"])
    board = Board(Path(handover["board"]))
    config.pluginmanager.register(Runner(config, collection, model=model, board=board), "spatialtests-runner")
    config.add_cleanup(beat(board))
