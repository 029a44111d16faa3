"""Decides how the run ends. Runs in xdist's controller, or in the only process."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from spatialtests.core.errors import ExitCode, RunError, UsageError
from spatialtests.core.exit_guard import guarding_exit, tell_parent
from spatialtests.core.printable import printable
from spatialtests.engine.outcome import finish
from spatialtests.engine.setup import RunSetup
from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.command_line import command_of_run
from spatialtests.plugin.internals import LastFailed, drop_empty_junit_cases
from spatialtests.plugin.own_tests import OwnTests
from spatialtests.plugin.reruns import Fingerprints, remember_passes
from spatialtests.reporting import terminal
from spatialtests.reporting.header import header
from spatialtests.reporting.progress import Progress
from spatialtests.reporting.publishing import publish
from spatialtests.reporting.report import Report
from spatialtests.reporting.result_store import ResultStore


class Controller:
    """pytest's hooks that gather the results, write the reports and set the exit code."""

    def __init__(
        self, config: pytest.Config, collection: GateCollection, setup: RunSetup, *, report_folder: Path
    ) -> None:
        self._config, self._setup, self._run_dir, self._report_folder = config, setup, setup.run_dir, report_folder
        self._gates, self._thresholds = collection.by_test_id, collection.thresholds
        self._store = ResultStore(self._run_dir)
        self._selected = list(self._gates)  # Until some process has collected: they may all die first.
        self._results: dict[str, GateResult] = {}
        self._own = OwnTests(collection.own_paths)
        self._warnings: list[str] = []
        self._failures = 0
        self._interrupted = False
        self._progress = Progress(self._store)
        self._report: Report | None = None
        self._stored = ""
        self._last_failed = LastFailed(config)
        guard = ExitStack()
        guard.enter_context(guarding_exit())
        config.add_cleanup(guard.close)

    def select(self, test_ids: Iterable[str]) -> None:
        test_ids = list(test_ids)
        self._selected = [test_id for test_id in test_ids if test_id in self._gates]
        gates = [self._gates[test_id] for test_id in self._selected]
        with as_exit_codes():
            self._own.select(test_id for test_id in test_ids if test_id not in self._gates)
            self._setup.check(gates)
        if self._config.option.verbose > -2:
            self._progress.start()

    def has_verdict(self, test_id: str) -> bool:
        return test_id in self._results or test_id in self._own.outcomes

    def warn(self, warning: str) -> None:
        self._warnings.append(warning)

    def interrupt(self) -> None:
        self._interrupted = True
        self._run_dir.stop()

    @property
    def stopping(self) -> bool:
        """Whether the user's own wish leaves gates without a verdict."""
        return self._interrupted or 0 < (self._config.option.maxfail or 0) <= self._failures

    def pytest_sessionstart(self) -> None:
        updated = [self._setup.baselines.folder, self._report_folder]
        tell_parent(running=True, temporary=self._run_dir.folder, updated=updated)

    def pytest_report_header(self) -> list[str]:
        return header(self._setup.model, self._thresholds)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._own.enter_collection(report)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.select(item.nodeid for item in session.items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._progress.erase()
        if report.nodeid not in self._gates:
            self._own.enter(report)
        elif result := self._result_after(report):
            self._results[report.nodeid] = result
        self._failures += report.failed
        if self.stopping:
            self._run_dir.stop()

    def _result_after(self, report: pytest.TestReport) -> GateResult | None:
        """The engine's result once pytest has shown it. Any other failure of the test is an error."""
        if not (report.failed or report.when == "call"):
            return None
        name = self._gates[report.nodeid].name
        result = self._store.results.get(name)
        if report.skipped and not hasattr(report, "wasxfail"):
            return result if result and result.verdict == "unsettled" else None
        if result and (not report.failed or (result.blocks if report.when == "call" else result.error)):
            return result
        return GateResult.of_error(name, report.longreprtext[-2000:])

    def pytest_keyboard_interrupt(self) -> None:
        # xdist ends a run under -x in the same way, and pytest one with a module that it cannot import.
        if not (self.stopping or self._own.uncollectable):
            self.interrupt()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None, None, None]:
        self._run_dir.stop()
        self._progress.stop()
        refusal = self._run_dir.usage_error.get()
        is_refused = bool(refusal) or exitstatus == ExitCode.USAGE
        unfinished = [test_id for test_id in self._selected if test_id not in self._results]
        if not (self.stopping or is_refused):
            for test_id in (*unfinished, *self._own.unfinished):
                self._demand_verdict(test_id)
        self._last_failed.restore(unfinished)
        drop_empty_junit_cases(self._config)
        code = ExitCode.USAGE if is_refused else self._conclude(exitstatus)
        try:
            yield
        except OSError as error:  # Such as from the JUnit file. pytest would end with the code of a model that failed.
            code = ExitCode.BROKEN
            print(printable(f"\nERROR: pytest cannot write its own files: {error}"), file=sys.stderr)
        if refusal:
            print(f"\nERROR: {refusal}", file=sys.stderr)
        session.exitstatus = pytest.ExitCode(code)  # Last, since other plugins set it too.
        tell_parent(running=False, exit_code=int(code))

    def _demand_verdict(self, test_id: str) -> None:
        """A gate that was skipped, or lost with its worker, is an error: pytest alone would exit 0."""
        name = self._gates[test_id].name if test_id in self._gates else test_id
        cause = (
            self._run_dir.hung.get()
            or self._restarts
            or "it was skipped, or its workers died. Run it again, and if they die again, without -n to see why."
        )
        reason = f"{name} has no verdict: {'a test module cannot be imported.' if self._own.uncollectable else cause}"
        location = (test_id.partition("::")[0], None, test_id.partition("::")[2])
        report = pytest.TestReport(test_id, location, {}, "failed", reason, "setup")
        self._config.hook.pytest_runtest_logreport(report=report)
        if test_id in self._gates:
            self._results[test_id] = GateResult.of_error(name, reason)

    def _conclude(self, pytest_status: int) -> ExitCode:
        results = {gate.name: self._results[one] for one, gate in self._gates.items() if one in self._results}
        runner_code = (
            ExitCode(pytest_status) if pytest_status in (ExitCode.FAILED, ExitCode.BROKEN) else ExitCode.PASSED
        )
        outcome = finish(
            self._setup,
            results,
            own_tests=self._own.outcomes.values(),
            runner_code=ExitCode.INTERRUPTED if self._interrupted else runner_code,
            is_cut_short=self._is_cut_short,
        )
        self._remember_passes()
        report = Report(
            exit_code=outcome.exit_code,
            model=self._setup.model.facts,
            thresholds=str(self._thresholds.path),
            tier=self._thresholds.tier,
            command=command_of_run(self._config),
            **dict(self._store.usage),
            judge=self._store.judge_usage,
            gates=dict(outcome.results),
            not_run=self._thresholds.not_run(results),
            stopped_early=self._is_cut_short or any(result.stopped for result in results.values()),
            early_stop=self._store.early_stop.get(),
            warnings=list(dict.fromkeys(filter(None, [*self._warnings, self._restarts, *outcome.warnings]))),
            tests=dict(sorted(self._own.outcomes.items())),
        )
        self._report, self._stored = report, publish(report, self._report_folder, self._store)
        return report.exit_code

    @property
    def _restarts(self) -> str | None:
        """What is to be said of the workers that ended themselves."""
        count, cause = self._run_dir.restarts.additions(), self._run_dir.last_device_fault.get()
        workers = "a worker" if count == 1 else f"{count} workers"
        return printable(f"{workers} had to end, with a spoilt GPU context. The last error: {cause}") if count else None

    @property
    def _is_cut_short(self) -> bool:
        return any(test_id not in self._results for test_id in self._selected) or bool(self._own.unfinished)

    def _remember_passes(self) -> None:
        model = Fingerprints(self._setup.model, self._setup.baselines).of_model(self._thresholds.settings)
        own = {test_id: model if outcome == "pass" else None for test_id, outcome in self._own.outcomes.items()}
        gates = {
            test_id: None if result.error else self._run_dir.fingerprints.get(result.name)
            for test_id, result in self._results.items()
        }
        remember_passes(self._config, own | gates)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._report is None:
            return
        terminalreporter.section("spatialtests")
        for line in terminal.summary(self._report, self._stored, colour=terminalreporter.hasmarkup):
            terminalreporter.line(line)


@contextmanager
def as_exit_codes() -> Iterator[None]:
    """Ends a run that cannot begin with the exit code of its error."""
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(printable(str(error))) from None
    except RunError as error:
        pytest.exit(printable(str(error)), returncode=ExitCode.BROKEN)
