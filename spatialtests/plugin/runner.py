"""Owns the model in each process that runs gates: every worker, or the only process."""

import gc
import os
from collections.abc import Generator
from functools import cached_property

import pytest

from spatialtests.core.errors import RunError, UsageError
from spatialtests.core.printable import printable
from spatialtests.core.run_dir import RunDirError
from spatialtests.engine.model_under_test import ModelUnderTest
from spatialtests.engine.setup import RunSetup
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.own_tests import RUN_BROKE
from spatialtests.plugin.reruns import Fingerprints
from spatialtests.running.dispatcher import StoppedError

RUNNER: pytest.StashKey["Runner"] = pytest.StashKey()


class Runner:
    """Holds the process's model. A fixture cannot: fixtures are gone, or were never set up, when a worker helps."""

    def __init__(self, config: pytest.Config, collection: GateCollection, setup: RunSetup) -> None:
        self._collection, self._setup, self._run_dir = collection, setup, setup.run_dir
        self.fingerprints = Fingerprints(setup.model, setup.baselines)
        self._controller_pid = os.getppid() if hasattr(config, "workerinput") else None
        self._gates: list[Gate] | None = None
        config.stash[RUNNER] = self
        self._config = config

    @cached_property
    def model(self) -> ModelUnderTest:
        if self._gates is None:  # pytest 8 reads every attribute of a plugin as it looks for fixtures.
            raise AttributeError("the model is made once the gates are collected")
        model = ModelUnderTest(self._setup, self._gates, should_stop=self._should_stop, with_gallery=True)
        self._config.add_cleanup(model.close)
        return model

    def result_of(self, gate: Gate) -> GateResult:
        """Call within the gate's test, which is skipped if the run is stopped or refused."""
        try:
            result = self.model.result_of(gate)
            has_passed = not (
                result.error or result.blocks or result.undersized or result.verdict in ("waived", "unsettled")
            )
            if has_passed and (fingerprint := self.fingerprints.of_gate(gate, self.model.rows_of)):
                self._run_dir.fingerprints.put(fingerprint, gate.name)
            return result
        except StoppedError:
            pytest.skip("the run was stopped")
        except RunDirError as error:
            self._run_dir.note_failed_write()
            return GateResult.of_error(gate.name, str(error))
        except UsageError as error:
            self._run_dir.usage_error.put(printable(str(error)))
            if not self._run_dir.refused.set():
                pytest.skip("the run was refused")
            return GateResult.of_error(gate.name, f"the run was refused: {error}")

    def pytest_runtest_setup(self) -> None:
        if self._run_dir.refused.is_set():
            pytest.skip("the run was refused")

    def _should_stop(self) -> bool:
        return self._run_dir.stopped or self._controller_pid not in (None, os.getppid())

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        known = self._collection.by_test_id
        self._gates = [known[item.nodeid] for item in session.items if item.nodeid in known]
        if self._controller_pid:
            gc.freeze()  # All that is imported lasts as long as the worker, which is slow to end if it is searched.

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
            self.model.do_spare_work()
        return outcome
