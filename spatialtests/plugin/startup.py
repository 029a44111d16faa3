"""Sets a gating run up, in the controller and in each worker. Bad input ends here, before any model loads."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from spatialtests.core.errors import UsageError
from spatialtests.core.hardware import gpu_groups
from spatialtests.core.options import DEFAULT_THRESHOLDS
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import Settings
from spatialtests.core.values import user_path
from spatialtests.engine.setup import RunSetup, check_folder, set_up
from spatialtests.gating.baselines.folder import BaselineFolder
from spatialtests.gating.thresholds import ThresholdsFile, load_thresholds
from spatialtests.models.registry import from_json
from spatialtests.plugin import command_line, fixtures, project
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.controller import Controller, as_exit_codes
from spatialtests.plugin.heartbeat import beat
from spatialtests.plugin.internals import max_worker_restarts
from spatialtests.plugin.reruns import Reruns
from spatialtests.plugin.runner import Runner
from spatialtests.plugin.workers import WORKER_INPUT, Workers
from spatialtests.reporting.stale import set_aside_earlier_report
from spatialtests.running.watchdog import Watchdog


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
    """Give the watchdog the real stderr, before pytest captures it."""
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
    given.pop("extend_baseline", None)
    named = given.pop("thresholds", None) or _default_thresholds(config)
    told = getattr(config, "workerinput", {}).get(WORKER_INPUT, {})
    return load_thresholds(user_path(str(named)).absolute(), given, fresh_seed=int(told.get("fresh_seed", 0)))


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
        raise UsageError(
            "gates do not take --snapshot-update-new-only. For new rows use --extend-baseline, and for new gates "
            "--snapshot-update with -k."
        )
    check_folder("--report", report_folder, access=os.W_OK)
    groups = _local_gpu_groups(settings)

    lifetime = ExitStack()
    config.add_cleanup(lifetime.close)
    setup = lifetime.enter_context(set_up(thresholds, model=None, **_update_options(config)))
    _add_runner(config, collection, setup)
    controller = Controller(config, collection, setup, report_folder=report_folder)
    config.pluginmanager.register(controller, "spatialtests-controller")
    if config.pluginmanager.hasplugin("xdist"):
        if settings.ray:  # The actors are the workers, and each process would start its own.
            config.option.dist, config.option.tx, config.option.numprocesses = "no", [], 0
        config.pluginmanager.register(Workers(config, controller, setup, groups), "spatialtests-workers")


def _join_run(config: pytest.Config, collection: GateCollection) -> None:
    told, thresholds = config.workerinput[WORKER_INPUT], collection.thresholds  # type: ignore[attr-defined]
    baselines = BaselineFolder.of(thresholds.settings, **_update_options(config))
    run_dir = RunDir(Path(told["run_dir"]), max_restarts=max_worker_restarts(config))
    setup = RunSetup(thresholds, from_json(told["model"]), baselines, run_dir)
    _add_runner(config, collection, setup)
    config.add_cleanup(beat(setup.run_dir))


def _update_options(config: pytest.Config) -> dict[str, bool]:
    names = {"updating": "update_snapshots", "forcing": "spatial_force_update", "extending": "spatial_extend_baseline"}
    return {meaning: bool(config.getoption(name, None)) for meaning, name in names.items()}


def _add_runner(config: pytest.Config, collection: GateCollection, setup: RunSetup) -> None:
    runner = Runner(config, collection, setup)
    config.pluginmanager.register(runner, "spatialtests-runner")
    if Reruns.are_asked_for(config):
        reruns = Reruns(config, collection, runner.fingerprints, updating=setup.baselines.updating)
        config.pluginmanager.register(reruns, "spatialtests-reruns")
