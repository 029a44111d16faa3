"""The controller's side of xdist: placing workers, and going on when one dies."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pytest

from spatialtests.board import Board
from spatialtests.models import ResolvedModel
from spatialtests.plugin.controller import Controller
from spatialtests.plugin.pulse import watch
from spatialtests.running.devices import worker_environments
from spatialtests.settings import Settings

HANDOVER = "spatialtests"
_RETRIED = "retried"


class Workers:
    def __init__(
        self,
        config: pytest.Config,
        controller: Controller,
        *,
        model: ResolvedModel,
        board: Board,
        gpu_groups: list[str],
        settings: Settings | None = None,
    ) -> None:
        self._config, self._controller, self._gpu_groups = config, controller, gpu_groups
        self._board, self._settings = board, settings or Settings()
        self._handover = {"model": model.model_dump_json(), "board": str(board.folder)}
        self._handover["fresh_seed"] = str(self._settings.fresh_seed)
        if any(spec != "popen" for spec in config.option.tx):
            raise pytest.UsageError("workers share their work through this machine's files. Use -n, not --tx.")
        if config.option.dist == "each":
            raise pytest.UsageError("--dist=each would judge every gate once per worker. Leave it out.")

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        """GPUs are bound to the spec, which a replacement inherits, and not to the worker's number."""
        for spec, environment in zip(specs, worker_environments(len(specs), self._gpu_groups), strict=True):
            spec.env.update(environment)
        self._config.add_cleanup(watch(self._board, timeout=self._settings.model_timeout, tell=self._controller.warn))

    def pytest_report_header(self) -> list[str]:
        workers = len(self._config.option.tx)
        if not workers or not self._gpu_groups:
            return []
        places = [one["CUDA_VISIBLE_DEVICES"] for one in worker_environments(workers, self._gpu_groups)]
        crowded = " (more workers than GPUs, so some share; try -n auto)" if workers > len(self._gpu_groups) else ""
        return [f"GPUs by worker: {' | '.join(places)}{crowded}"]

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[HANDOVER] = self._handover

    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._controller.select(ids)
        # A replacement that came up while the run was winding down is unknown to the scheduler. If another
        # death then revives the run, xdist fails on it.
        scheduler = self._config.pluginmanager.getplugin("dsession").sched
        if node not in scheduler.nodes:
            scheduler.add_node(node)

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
