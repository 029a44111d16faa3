"""A whole run's outcome: its exit code, report.json and samples.jsonl."""

import json
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from spatialtests.core.drawings import FOLDER, remove_all_but
from spatialtests.core.errors import ExitCode, RunError
from spatialtests.core.transaction import all_or_nothing
from spatialtests.gating.results import EarlyStop, GateResult, Usage
from spatialtests.models.runtime import main_versions
from spatialtests.reporting.result_store import ResultStore
from spatialtests.reporting.stale import remove_earlier_report
from spatialtests.running.costs import Cost
from spatialtests.running.provenance import Tokens

OwnTestOutcome = Literal["pass", "fail", "error", "skipped"]


def exit_code_for(results: Iterable[GateResult], own_tests: Collection[OwnTestOutcome] = ()) -> ExitCode:
    results = list(results)
    if "error" in own_tests or any(result.verdict == "error" for result in results):
        return ExitCode.BROKEN
    if "fail" in own_tests or any(result.blocks for result in results):
        return ExitCode.FAILED
    if any(
        result.verdict == "unsettled" for result in results
    ):  # Only a block leaves gates so. It must be among these.
        return ExitCode.BROKEN
    if any(result.undersized for result in results):  # Its floors and margins were not checked.
        return ExitCode.NOTHING_CHECKED
    checked = "pass" in own_tests or any(result.verdict not in ("measured", "waived") for result in results)
    return ExitCode.PASSED if checked else ExitCode.NOTHING_CHECKED


class Report(BaseModel):
    """The content of report.json."""

    format: int = 1
    exit_code: ExitCode
    finished: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    model: dict[str, Any]
    thresholds: str
    command: str | None = None
    """The command that repeats the run, without its secrets. It stores no baseline."""
    versions: dict[str, str] = Field(default_factory=main_versions)
    tier: str | None = None
    asked: int
    reused: int
    tokens: Tokens | None = None
    """The tokens of the requests that were asked."""
    judge: Usage | None = None
    """The requests to the judges, and their tokens."""
    costs: dict[str, Cost] = {}
    """By task: what it cost in this run, or else in the last run to this folder that asked it."""
    gates: dict[str, GateResult]
    not_run: list[str]
    """Gates in the thresholds file that were deselected, or left when the run was stopped."""
    stopped_early: bool | None = None
    """Whether a selected gate was left without a verdict, or stopped. None in a report that does not say."""
    early_stop: EarlyStop | None = None
    warnings: list[str] = []
    """Warnings on the run as a whole."""
    tests: dict[str, OwnTestOutcome] = {}
    """The user's own tests of the model, by their ids."""

    @property
    def tasks(self) -> list[str]:
        tasks = (task for result in self.gates.values() for task in (*result.provenance, *result.probes))
        return list(dict.fromkeys(tasks))

    def write(self, folder: Path, store: ResultStore, pages: Mapping[str, str]) -> None:
        """Write the folder, with the texts in `pages` by name. report.json comes last, so it vouches for the others."""
        try:
            with all_or_nothing(folder, last="report.json") as new:
                drawn = (picture for task in self.tasks for picture in store.pictures(task))
                pictures = {picture.keep_in(new / FOLDER).name for picture in drawn}
                with (new / "samples.jsonl").open("w", encoding="utf-8") as file:
                    file.writelines(line for task in self.tasks for line in store.sample_lines(task))
                texts = {**pages, "report.json": f"{json.dumps(self.model_dump(), indent=2)}\n"}
                for name, text in texts.items():
                    (new / name).write_text(text, encoding="utf-8")
            remove_earlier_report(folder)
            remove_all_but(pictures, folder / FOLDER)
        except OSError as cause:
            raise RunError(
                f"cannot write the report to {folder}: {cause.strerror}. Pass another folder with --report=DIR."
            ) from cause
