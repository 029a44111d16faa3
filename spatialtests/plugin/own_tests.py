"""Keeps the outcomes of the user's own tests of the model. Runs in xdist's controller, or in the only process."""

from collections.abc import Iterable, Sequence

import pytest

from spatialtests.core.errors import UsageError
from spatialtests.reporting.report import OwnTestOutcome

RUN_BROKE = "spatialtests_run_broke"
"""An attribute of a test's report: what it raised says nothing of the model's answers."""


class OwnTests:
    """The selected tests of the user's own, and how each has ended."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._selected: list[str] = []
        self.outcomes: dict[str, OwnTestOutcome] = {}
        self.uncollectable = False

    def select(self, test_ids: Iterable[str]) -> None:
        self._selected = list(test_ids)
        if self._paths and not self._selected and not self.uncollectable:
            raise UsageError(
                f"{self._paths[0]} names no gate, and no selected test there uses the model fixture. Leave the path "
                "out, and choose gates with -k or by their test ids."
            )

    @property
    def unfinished(self) -> list[str]:
        return [test_id for test_id in self._selected if test_id not in self.outcomes]

    def enter_collection(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.outcomes[report.nodeid], self.uncollectable = "error", True
        elif report.skipped:
            self.outcomes[report.nodeid] = "skipped"

    def enter(self, report: pytest.TestReport) -> None:
        if getattr(report, RUN_BROKE, False):  # Even where a failure is expected.
            self.outcomes[report.nodeid] = "error"
        elif report.failed:
            self.outcomes[report.nodeid] = "fail" if report.when == "call" else "error"
        elif self.outcomes.get(report.nodeid) in ("fail", "error"):  # A subtest's failure stands.
            return
        elif report.skipped or (report.passed and report.when == "call"):
            self.outcomes[report.nodeid] = "pass" if report.passed else "skipped"
