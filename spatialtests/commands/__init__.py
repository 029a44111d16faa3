"""The subcommands of `spatialtests`. Each returns its exit code."""

from pathlib import Path

from spatialtests.options import DEFAULT_THRESHOLDS, nearest_thresholds
from spatialtests.printable import printable


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def thresholds_path(named: str | None, *, of_report: str | None = None) -> Path:
    """Unless one is named: the report's own if it lies in this project, and else the one that pytest would use."""
    if named:
        from spatialtests.values import user_path

        return user_path(named).absolute()
    here = nearest_thresholds(Path.cwd()) or Path.cwd() / DEFAULT_THRESHOLDS
    if of_report and (own := Path(of_report)).is_file() and (own.is_relative_to(Path.cwd()) or not here.exists()):
        return own
    return here
