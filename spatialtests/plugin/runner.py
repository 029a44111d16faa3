"""Owns the model in each process that runs gates: every worker, or the only process."""

import os
from collections.abc import Generator
from functools import cached_property

import pytest

from spatialtests.board import Board
from spatialtests.engine import ModelUnderTest
from spatialtests.errors import RunError
from spatialtests.gate import Gate
from spatialtests.models import ResolvedModel
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.command_line import updates_snapshots
from spatialtests.plugin.own_tests import RUN_BROKE

RUNNER: pytest.StashKey["Runner"] = pytest.StashKey()


class Runner:
    """The model is not a fixture's to own: fixtures are gone, or were never set up, when a worker helps."""

    def __init__(
        self, config: pytest.Config, collection: GateCollection, *, model: ResolvedModel, board: Board
    ) -> None:
        self._collection, self._resolved, self._board = collection, model, board
        self._controller_pid = os.getppid() if hasattr(config, "workerinput") else None
        self._updating = updates_snapshots(config)
        self._gates: list[Gate] | None = None
        config.stash[RUNNER] = self
        self._config = config

    @cached_property
    def model(self) -> ModelUnderTest:
        if self._gates is None:  # pytest 8 reads every attribute of a plugin as it looks for fixtures.
            raise AttributeError("the model is made once the gates are collected")
        model = ModelUnderTest(
            self._resolved,
            self._gates,
            settings=self._collection.thresholds.settings,
            board=self._board,
            should_stop=self._should_stop,
            update_baseline=self._updating,
            with_gallery=True,
        )
        self._config.add_cleanup(model.close)
        return model

    def _should_stop(self) -> bool:
        return self._board.stopped or self._controller_pid not in (None, os.getppid())

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        known = self._collection.by_test_id
        self._gates = [known[item.nodeid] for item in session.items if item.nodeid in known]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and call.excinfo.errisinstance(RunError):
            setattr(report, RUN_BROKE, True)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """A worker with no test left helps with the gates that others are still running."""
        outcome = yield
        if self._controller_pid and not (session.shouldfail or session.shouldstop or self._should_stop()):
            self.model.help()
        return outcome
