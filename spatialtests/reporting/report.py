"""A whole run's outcome: its exit code, report.json and samples.jsonl."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from enum import IntEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from spatialtests.drawings import FOLDER, remove_all_but
from spatialtests.errors import RunError
from spatialtests.files import write_atomically
from spatialtests.gating.results import GateResult, Usage
from spatialtests.provenance import Tokens
from spatialtests.reporting.ledger import Ledger

Outcome = Literal["pass", "fail", "error", "skipped"]
_LIBRARIES = ("spatialtests", "transformers", "torch", "datasets")
_EARLIER = {name: name.replace(".", ".earlier.") for name in ("report.json", "report.html", "summary.md")}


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
    checked = "pass" in own_tests or any(result.verdict != "measured" or result.snapshot for result in results)
    return ExitCode.PASSED if checked else ExitCode.NOTHING_CHECKED


def set_aside_earlier_report(folder: Path) -> bool:
    """So that a run which is killed leaves no earlier pass standing as its own. Returns whether there was one."""
    moved = False
    for name, earlier in _EARLIER.items():
        with suppress(OSError):
            (folder / name).replace(folder / earlier)
            moved = True
    return moved


def restore_earlier_report(folder: Path) -> None:
    for name, earlier in _EARLIER.items():
        with suppress(OSError):
            (folder / earlier).replace(folder / name)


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
            pictures = {one.keep_in(folder / FOLDER).name for task in self.tasks for one in ledger.pictures(task)}
            lines = (line for task in self.tasks for line in ledger.sample_lines(task))
            write_atomically(folder / "samples.jsonl", lines)
            for name, text in (pages or {}).items():
                write_atomically(folder / name, [text])
            write_atomically(folder / "report.json", [json.dumps(self.model_dump(), indent=2), "\n"])
            for earlier in _EARLIER.values():
                (folder / earlier).unlink(missing_ok=True)
            remove_all_but(pictures, folder / FOLDER)
        except OSError as cause:
            raise RunError(
                f"cannot write the report to {folder}: {cause.strerror}. Pass another folder with --report=DIR."
            ) from cause
