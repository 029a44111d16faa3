"""Writes all of a run's reports."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from spatialtests.core.drawings import remove_all_but
from spatialtests.core.errors import ExitCode, RunError
from spatialtests.core.files import replacing
from spatialtests.reporting.earlier_costs import costs_in
from spatialtests.reporting.markdown import markdown
from spatialtests.reporting.page.html import page
from spatialtests.reporting.page.picture_files import BESIDE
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
        html, beside = page(report, store)
        try:
            report.write(folder, store, {"report.html": html, "summary.md": markdown(report)})
            whereabouts = (
                f"report: {folder / 'report.html'}{_put_beside_the_page(beside, store.run_dir.folder, folder)}"
            )
        except RunError as error:
            whereabouts, report.exit_code = str(error), ExitCode.BROKEN
    return "\n".join([whereabouts, *_add_to_job_summary(report)])


def _put_beside_the_page(paths: Collection[str], run_folder: Path, folder: Path) -> str:
    """Copy the pictures that the page does not hold. Returns what went wrong, which changes no verdict."""
    remove_all_but({Path(path).name for path in paths}, folder / BESIDE)
    try:
        for path in paths:
            if not (folder / path).exists():  # It is named by its content.
                with replacing(folder / path, durable=False) as draft:
                    shutil.move(run_folder / path, draft)
    except OSError as cause:
        return f"\nWARNING: cannot write all pictures to {folder / BESIDE}: {cause.strerror}."
    return ""


def _add_to_job_summary(report: Report) -> list[str]:
    """Add the summary to a GitHub Actions job. Returns what went wrong, which changes no verdict."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(f"\n{markdown(report)}")
        except OSError as cause:
            return [f"WARNING: cannot add the summary to GITHUB_STEP_SUMMARY ({path}): {cause.strerror}."]
    return []
