"""A whole run's outcome: its exit code, report.json and samples.jsonl."""

import json
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from enum import IntEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from spatialtests.drawings import FOLDER, remove_all_but
from spatialtests.errors import RunError
from spatialtests.gating.results import GateResult, Usage
from spatialtests.provenance import Tokens
from spatialtests.reporting.ledger import Ledger
from spatialtests.reporting.stale import remove_earlier_report
from spatialtests.transaction import all_or_nothing

Outcome = Literal["pass", "fail", "error", "skipped"]
_LIBRARIES = ("spatialtests", "transformers", "torch", "datasets")


class ExitCode(IntEnum):
    PASSED = 0
    FAILED = 1
    INTERRUPTED = 2
    BROKEN = 3
    USAGE = 4
    NOTHING_CHECKED = 5


def exit_code_for(results: Iterable[GateResult], own_tests: Collection[Outcome] = ()) -> ExitCode:
    results = list(results)
    if "error" in own_tests or any(result.verdict == "error" for result in results):
        return ExitCode.BROKEN
    if "fail" in own_tests or any(result.blocks for result in results):
        return ExitCode.FAILED
    checked = "pass" in own_tests or any(result.verdict != "measured" for result in results)
    return ExitCode.PASSED if checked else ExitCode.NOTHING_CHECKED


class Report(BaseModel):
    format: int = 1
    exit_code: ExitCode
    finished: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    model: dict[str, Any]
    thresholds: str
    versions: dict[str, str] = Field(default_factory=lambda: {name: version(name) for name in _LIBRARIES})
    asked: int
    reused: int
    tokens: Tokens | None = None
    """Of the requests that were asked."""
    judge: Usage | None = None
    """The same for the judges."""
    gates: dict[str, GateResult]
    not_run: list[str]
    """Gates in the thresholds file that were deselected, or left when the run was stopped."""
    stopped_early: bool | None = None
    """Whether a selected gate was left without a verdict. None in a report that does not say."""
    warnings: list[str] = []
    """On the run as a whole."""
    tests: dict[str, Outcome] = {}
    """The user's own tests of the model, by their ids."""

    @property
    def tasks(self) -> list[str]:
        return list(
            dict.fromkeys(task for result in self.gates.values() for task in (*result.provenance, *result.probes))
        )

    def write(self, folder: Path, ledger: Ledger, pages: Mapping[str, str] | None = None) -> None:
        """`pages` are further files' texts, by name. report.json comes last, so that it vouches for the others."""
        try:
            with all_or_nothing(folder, last="report.json") as new:
                drawn = (picture for task in self.tasks for picture in ledger.pictures(task))
                pictures = {picture.keep_in(new / FOLDER).name for picture in drawn}
                with (new / "samples.jsonl").open("w", encoding="utf-8") as file:
                    file.writelines(line for task in self.tasks for line in ledger.sample_lines(task))
                texts = {**(pages or {}), "report.json": f"{json.dumps(self.model_dump(), indent=2)}\n"}
                for name, text in texts.items():
                    (new / name).write_text(text, encoding="utf-8")
            remove_earlier_report(folder)
            remove_all_but(pictures, folder / FOLDER)
        except OSError as cause:
            raise RunError(
                f"cannot write the report to {folder}: {cause.strerror}. Pass another folder with --report=DIR."
            ) from cause
