"""Keeps an earlier run's verdict from standing as a later run's. This is imported before anything can go wrong."""

from contextlib import suppress
from pathlib import Path

from spatialtests.core.transaction import recover

EARLIER = {name: name.replace(".", ".earlier.") for name in ("report.json", "report.html", "summary.md")}
"""The files that hold a verdict, and their names once another run has begun. samples.jsonl holds none, and stays."""

_JUNIT = "junit.xml"
"""Where the workflow that `init` writes has pytest put it."""


def set_aside_earlier_report(folder: Path) -> None:
    """Rename the last report, so that a run which is refused or killed leaves no earlier pass standing as its own."""
    with suppress(OSError):
        recover(folder)
    if (folder / "report.json").exists():
        with suppress(OSError):  # Its readers take any .xml file in the folder.
            (folder / _JUNIT).replace(folder / f"{_JUNIT}.earlier")
    for name, earlier in EARLIER.items():
        with suppress(OSError):
            (folder / name).replace(folder / earlier)


def remove_earlier_report(folder: Path) -> None:
    for earlier in (*EARLIER.values(), f"{_JUNIT}.earlier"):
        (folder / earlier).unlink(missing_ok=True)
