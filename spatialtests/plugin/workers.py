"""The controller's side of xdist: placing workers, and going on when one dies."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pytest

from spatialtests.core.hardware import worker_environments
from spatialtests.engine.setup import RunSetup
from spatialtests.models.registry import to_json
from spatialtests.plugin.controller import Controller
from spatialtests.plugin.heartbeat import watch
from spatialtests.plugin.internals import add_to_scheduler

WORKER_INPUT = "spatialtests"

_RETRIED = "retried"


class Workers:
    """xdist's hooks in the controller."""

    def __init__(self, config: pytest.Config, controller: Controller, setup: RunSetup, gpu_groups: list[str]) -> None:
        self._config, self._controller, self._setup, self._gpu_groups = config, controller, setup, gpu_groups
        if any(spec != "popen" for spec in config.option.tx):
            raise pytest.UsageError("workers share their work through this machine's files. Use -n, not --tx.")
        if config.option.dist == "each":
            raise pytest.UsageError("--dist=each would evaluate every gate once per worker. Leave it out.")
        if config.option.tx and gpu_groups:
            _check_devices(setup)

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        """GPUs are bound to the spec, which a replacement inherits, and not to the worker's number."""
        for spec, environment in zip(specs, worker_environments(len(specs), self._gpu_groups), strict=True):
            spec.env.update(environment)
        timeout = self._setup.settings.model_timeout
        self._config.add_cleanup(watch(self._setup.run_dir, timeout=timeout, tell=self._controller.warn))

    def pytest_report_header(self) -> list[str]:
        workers = len(self._config.option.tx)
        if not workers or not self._gpu_groups:
            return []
        places = [one["CUDA_VISIBLE_DEVICES"] for one in worker_environments(workers, self._gpu_groups)]
        crowded = " (more workers than GPUs, so some share; try -n auto)" if workers > len(self._gpu_groups) else ""
        return [f"GPUs by worker: {' | '.join(places)}{crowded}"]

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_INPUT] = {
            "model": to_json(self._setup.model),
            "run_dir": str(self._setup.run_dir.folder),
            "fresh_seed": str(self._setup.settings.fresh_seed),
        }

    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._controller.select(ids)
        add_to_scheduler(self._config, node)

    def pytest_testnodedown(self, error: object) -> None:
        if error == "keyboard-interrupt":
            self._controller.interrupt()

    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport, sched: Any) -> None:
        """A death says nothing about the gate. The controller sees to it that each gets a verdict in the end."""
        report.outcome = _RETRIED  # type: ignore[assignment]
        if not self._controller.has_verdict(crashitem) and not self._controller.stopping:
            with suppress(NotImplementedError):  # The schedulers that group tests requeue it themselves.
                sched.mark_test_pending(crashitem)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return (_RETRIED, "R", "WORKER DIED") if str(report.outcome) == _RETRIED else None


def _check_devices(setup: RunSetup) -> None:
    """Refuse a GPU that no worker is going to see."""
    own = setup.settings.gpus_per_worker
    for settings in (setup.settings, *(gate.settings for gate in setup.thresholds.gates.values())):
        devices = {"model": setup.model.device(settings.model_arg), "judge": settings.judge_arg.get("device")}
        for role, device in devices.items():
            if (numbered := re.fullmatch(r"cuda:(\d+)", str(device))) and int(numbered[1]) >= own:
                raise pytest.UsageError(
                    f"--{role}-arg device={device}: under -n, each worker sees only its own {own} of the GPUs, "
                    f"numbered from 0. Leave device out, and choose the GPUs as in CUDA_VISIBLE_DEVICES={numbered[1]}."
                )
