"""Owns the model in each process that runs gates: every worker, or the only process."""

import os
from collections.abc import Generator
from functools import cached_property

import pytest

from spatialtests.baselines.folder import BaselineFolder
from spatialtests.board import Board, BoardError
from spatialtests.engine import ModelUnderTest
from spatialtests.errors import RunError, UsageError
from spatialtests.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.models import ResolvedModel
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.own_tests import RUN_BROKE
from spatialtests.plugin.reruns import Fingerprints
from spatialtests.printable import printable
from spatialtests.running.dispatcher import StoppedError

RUNNER: pytest.StashKey["Runner"] = pytest.StashKey()
REFUSAL, FINGERPRINT = "refusal", "fingerprint"
"""Topics on the board: a usage error that only the data could show, and what each gate's verdict rests on."""


class Runner:
    """The model is not a fixture's to own: fixtures are gone, or were never set up, when a worker helps."""

    def __init__(
        self,
        config: pytest.Config,
        collection: GateCollection,
        *,
        model: ResolvedModel,
        board: Board,
        baselines: BaselineFolder,
    ) -> None:
        self._collection, self.resolved, self.board, self.baselines = collection, model, board, baselines
        self.fingerprints = Fingerprints(model, baselines)
        self._controller_pid = os.getppid() if hasattr(config, "workerinput") else None
        self._gates: list[Gate] | None = None
        config.stash[RUNNER] = self
        self._config = config

    @cached_property
    def model(self) -> ModelUnderTest:
        if self._gates is None:  # pytest 8 reads every attribute of a plugin as it looks for fixtures.
            raise AttributeError("the model is made once the gates are collected")
        model = ModelUnderTest(
            self.resolved,
            self._gates,
            settings=self._collection.thresholds.settings,
            board=self.board,
            should_stop=self._should_stop,
            baselines=self.baselines,
            with_gallery=True,
        )
        self._config.add_cleanup(model.close)
        return model

    def judge(self, gate: Gate) -> GateResult:
        """Call within the gate's test, which is skipped if the run is stopped or refused."""
        try:
            result = self.model.judge(gate)
            if not (result.error or result.blocks):
                self.board.post(FINGERPRINT, gate.name, self.fingerprints.of_gate(gate, self.model.rows_of))
            return result
        except StoppedError:
            pytest.skip("the run was stopped")
        except BoardError as error:
            self.board.note_failed_write()
            return GateResult(name=gate.name, verdict="error", error=str(error))
        except UsageError as error:
            self.board.post(REFUSAL, "", printable(str(error)))
            if not self.board.claim(REFUSAL):
                pytest.skip("the run was refused")
            return GateResult(name=gate.name, verdict="error", error=printable(f"the run was refused: {error}"))

    def pytest_runtest_setup(self) -> None:
        if self.board.is_claimed(REFUSAL):
            pytest.skip("the run was refused")

    def _should_stop(self) -> bool:
        return self.board.stopped or self._controller_pid not in (None, os.getppid())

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
