"""Writes all of a run's reports."""

import os
from pathlib import Path

from spatialtests.errors import RunError
from spatialtests.reporting.ledger import Ledger
from spatialtests.reporting.markdown import markdown
from spatialtests.reporting.page import page
from spatialtests.reporting.report import ExitCode, Report


def publish(report: Report, folder: Path, ledger: Ledger) -> str:
    """Returns where the reports went. If they cannot be written, the run's exit code says that it broke."""
    if ledger.a_write_failed:  # The samples that it lost must not cost those of the run before.
        whereabouts = f"no report was written, since a write failed. Any samples.jsonl in {folder} is an earlier run's."
        report.exit_code = ExitCode.BROKEN
    else:
        exhibits = [exhibit for task in report.tasks if (exhibit := ledger.exhibit(task))]
        try:
            report.write(folder, ledger, {"report.html": page(report, exhibits), "summary.md": markdown(report)})
            whereabouts = f"report: {folder / 'report.html'}"
        except RunError as error:
            whereabouts, report.exit_code = str(error), ExitCode.BROKEN
    return "\n".join([whereabouts, *add_to_job_summary(report)])


def add_to_job_summary(report: Report) -> list[str]:
    """On GitHub Actions. Returns what went wrong, which changes no verdict."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(f"\n{markdown(report)}")
        except OSError as cause:
            return [f"WARNING: cannot add the summary to GITHUB_STEP_SUMMARY ({path}): {cause.strerror}."]
    return []
