"""Writes all of a run's reports."""

import os
from pathlib import Path

from spatialtests.core.errors import ExitCode, RunError
from spatialtests.reporting.earlier_costs import costs_in
from spatialtests.reporting.markdown import markdown
from spatialtests.reporting.page.html import page
from spatialtests.reporting.report import Report
from spatialtests.reporting.result_store import ResultStore
from spatialtests.running.costs import costs_of


def publish(report: Report, folder: Path, store: ResultStore) -> str:
    """Write the reports, and return where they went. If that fails, the exit code says that the run broke."""
    if store.run_dir.a_write_failed:  # The samples that it lost must not cost those of the run before.
        whereabouts = f"no report was written, since a write failed. Any samples.jsonl in {folder} is an earlier run's."
        report.exit_code = ExitCode.BROKEN
    else:
        report.costs = costs_in(folder) | costs_of(store.run_dir, model=report.model["spec"])
        galleries = [gallery for gallery in map(store.galleries.get, report.tasks) if gallery]
        try:
            report.write(folder, store, {"report.html": page(report, galleries), "summary.md": markdown(report)})
            whereabouts = f"report: {folder / 'report.html'}"
        except RunError as error:
            whereabouts, report.exit_code = str(error), ExitCode.BROKEN
    return "\n".join([whereabouts, *_add_to_job_summary(report)])


def _add_to_job_summary(report: Report) -> list[str]:
    """Add the summary to a GitHub Actions job. Returns what went wrong, which changes no verdict."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(f"\n{markdown(report)}")
        except OSError as cause:
            return [f"WARNING: cannot add the summary to GITHUB_STEP_SUMMARY ({path}): {cause.strerror}."]
    return []
