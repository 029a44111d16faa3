"""A run's outcome in one line."""

from collections import Counter

from spatialtests.reporting.report import ExitCode, Report

_HEADLINES = {
    ExitCode.PASSED: "PASSED",
    ExitCode.FAILED: "FAILED",
    ExitCode.INTERRUPTED: "INTERRUPTED",
    ExitCode.BROKEN: "THE RUN BROKE",
    ExitCode.NOTHING_CHECKED: "NOTHING WAS CHECKED",
}


def headline(report: Report) -> str:
    verdicts = {result.verdict for result in report.gates.values()}
    if report.exit_code is ExitCode.FAILED and "fail" not in (*verdicts, *report.tests.values()):
        return "BLOCKED"
    if report.exit_code is ExitCode.PASSED and any(result.snapshot for result in report.gates.values()):
        return "BASELINE STORED"
    if report.exit_code is ExitCode.PASSED and "inconclusive" in verdicts:
        return "PASSED WITH WARNINGS" if "pass" in verdicts else "INCONCLUSIVE, AND NOT BLOCKED"
    return _HEADLINES[report.exit_code]


def tally(report: Report) -> str:
    results = report.gates.values()
    parts = [f"{count} {verdict}" for verdict, count in Counter(result.verdict for result in results).items()]
    if partial := sum(bool(result.partial) for result in results):
        parts.append(f"{partial} on part of the data")
    if stored := sum(bool(result.snapshot) for result in results):
        parts.append(f"{stored} stored as the baseline")
    if outcomes := Counter(report.tests.values()):
        parts.append(f"own tests: {', '.join(f'{count} {outcome}' for outcome, count in outcomes.items())}")
    if report.not_run:
        parts.append(f"{len(report.not_run)} not run")
    if report.exit_code is ExitCode.NOTHING_CHECKED:
        cause = "no gate that ran sets a threshold that can pass it" if report.gates else "no gate is selected"
        parts.append(f"{cause} in {report.thresholds}")
    return f"{', '.join(parts)} (exit code {report.exit_code:d})"
