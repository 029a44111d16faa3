"""A whole run's outcome: its exit code, report.json and samples.jsonl."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from enum import IntEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from spatialtests.errors import RunError
from spatialtests.files import write_atomically
from spatialtests.gating.results import GateResult, Tokens
from spatialtests.reporting.ledger import Ledger

_LIBRARIES = ("spatialtests", "transformers", "torch", "datasets")
_EARLIER = "report.earlier.json"


class ExitCode(IntEnum):
    PASSED = 0
    FAILED = 1
    INTERRUPTED = 2
    BROKEN = 3
    USAGE = 4
    NOTHING_CHECKED = 5


def exit_code_for(results: Iterable[GateResult]) -> ExitCode:
    verdicts = {result.verdict for result in results}
    if "error" in verdicts:
        return ExitCode.BROKEN
    if "fail" in verdicts:
        return ExitCode.FAILED
    return ExitCode.PASSED if "pass" in verdicts else ExitCode.NOTHING_CHECKED


def set_aside_earlier_report(folder: Path) -> bool:
    """So that a run which is killed leaves no earlier pass standing as its own. Returns whether there was one."""
    try:
        (folder / "report.json").replace(folder / _EARLIER)
    except OSError:
        return False
    return True


def restore_earlier_report(folder: Path) -> None:
    with suppress(OSError):
        (folder / _EARLIER).replace(folder / "report.json")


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
    gates: dict[str, GateResult]
    not_run: list[str]
    """Gates in the thresholds file that were deselected, or left when the run was stopped."""

    def write(self, folder: Path, ledger: Ledger) -> None:
        tasks = dict.fromkeys(task for result in self.gates.values() for task in result.provenance)
        try:
            write_atomically(folder / "samples.jsonl", (line for task in tasks for line in ledger.sample_lines(task)))
            write_atomically(folder / "report.json", [json.dumps(self.model_dump(), indent=2), "\n"])
            (folder / _EARLIER).unlink(missing_ok=True)
        except OSError as cause:
            raise RunError(
                f"cannot write the report to {folder}: {cause.strerror}. Pass another folder with --report=DIR."
            ) from cause
