"""What the page says in words: the exit code with its causes, and the reasons for a gate's verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence

from spatialtests.core.errors import ExitCode
from spatialtests.core.printable import listed
from spatialtests.gating.gate import ALARM, CHANGED, CHANGES, SAMPLES, SHARES
from spatialtests.gating.results import Check, GateResult, PairedTest
from spatialtests.gating.statistics import rounded_up
from spatialtests.reporting.failures import told_apart, what_would_settle
from spatialtests.reporting.report import Report
from spatialtests.reporting.rows import ScoreRow, demand, worst_first

_MEANINGS = {
    ExitCode.PASSED: "nothing blocks the release",
    ExitCode.FAILED: "the release is blocked",
    ExitCode.INTERRUPTED: "the run was interrupted, so it does not clear the release",
    ExitCode.BROKEN: "the run broke, which says nothing about the model",
    ExitCode.NOTHING_CHECKED: "nothing was checked that could clear the release",
}

_NAMED = 3


def outcome(report: Report) -> str:
    """The exit code, what it means, and what caused it."""
    results = worst_first(report.gates.values())

    def gates(verdict: str, *, blocks: bool | None = None) -> list[str]:
        return [one.name for one in results if one.verdict == verdict and blocks in (None, one.blocks)]

    def tests(ending: str) -> list[str]:
        return [f"the test {test}" for test, ended in report.tests.items() if ended == ending]

    causes = {
        "got no score": gates("error"),
        "ended in an error": tests("error"),
        "failed": gates("fail") + tests("fail"),
        "ended inconclusive, and that blocks": gates("inconclusive", blocks=True),
        'ended inconclusive, and that does not block, since inconclusive = "warn"': gates("inconclusive", blocks=False),
        "fell short under a waiver, and that does not block": gates("waived"),
        "had fewer samples than min_samples, so only alarms were checked": [
            one.name for one in results if one.undersized
        ],
    }
    sentences = [f"{_joined(names)} {what}." for what, names in causes.items() if names]
    if report.exit_code in (ExitCode.FAILED, ExitCode.BROKEN) and not sentences:
        sentences = list(report.warnings) or ["The cause lies outside the gates: see pytest's output."]
    if report.exit_code is ExitCode.NOTHING_CHECKED and not sentences:
        sentences = ["No gate that ran has a threshold that can pass it."]
    if any(result.snapshot for result in results):
        sentences.append("This run is now the baseline.")
    return " ".join([f"Exit code {report.exit_code:d}: {_MEANINGS[report.exit_code]}.", *sentences])


def tally(report: Report) -> str:
    """How many gates, pools and own tests got each verdict."""
    results = worst_first(report.gates.values())
    groups: dict[str, Sequence[str]] = {
        "gate": [result.verdict for result in results if not result.is_pooled] + ["not run"] * len(report.not_run),
        "pool": [result.verdict for result in results if result.is_pooled],
        "own test": list(report.tests.values()),
    }
    return " ".join(
        f"{counted(len(verdicts), noun)}: {', '.join(f'{size} {name}' for name, size in Counter(verdicts).items())}."
        for noun, verdicts in groups.items()
        if verdicts
    )


def reason(result: GateResult, check: Check) -> str:
    """Why a check counts against its gate."""
    if check.passed:
        problem = f"its {check.figure} meets the threshold, but {check.cannot_pass}."
    elif result.stopped:
        how = "was not shown to meet" if check.decision == "inconclusive" else "is proven to miss"
        problem = f"its {check.figure} {how} the threshold ({needs(check)}) on the samples that were asked."
    elif check.paired:
        problem = _on_a_drop(result, check, check.paired)
    else:
        problem = _on_a_bound(result, check)
    if check.on_compared:
        problem += " That is on the samples that the baseline has too."
    return f"Where {check.where}, {problem}" if check.where else problem[0].upper() + problem[1:]


def on_extent(result: GateResult) -> Iterator[str]:
    """Why the gate rests on fewer samples than its data has."""
    if not result.partial or result.error:
        return
    share = f"{result.n:,} of its {result.total:,} samples"
    limits = sorted({asked.limit for asked in result.provenance.values() if asked.limit})
    if result.verdict == "unsettled":
        yield f"It is unsettled: --early-stop ended the run after {share}, since another gate blocks."
    elif result.stopped:
        yield f"--early-stop settled it after {share}. So its score is biased, and has no interval."
    elif limits:
        yield f"It is partial: with a limit of {' and '.join(map(str, limits))}, it was asked {share}."
    elif result.excluded:
        yield f"It is partial: it rests on {share}, and exclude leaves out {len(result.excluded):,}."
    else:
        yield f"It is partial: the data that was loaded has only {share}."


def needs(check: Check) -> str:
    return demand(check).replace(">=", "≥").replace("<=", "≤")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _on_a_drop(result: GateResult, check: Check, test: PairedTest) -> str:
    row, (value, bound) = ScoreRow(result, check.where, check.figure), told_apart(check)
    is_whole = row.baseline and not (result.baseline and result.baseline.uncompared)
    went = f"went from {row.baseline} to {row.score}" if is_whole else "was compared with the baseline's"
    if check.kind == ALARM:
        allowed = f"more than the {check.bound:g} that is allowed" if check.bound else "too large to be noise"
        return f"its {check.figure} {went}. That drop of {value} is proven {allowed} (p = {test.p_value:.2g})."
    if test.decision == "fail":
        return f"its {check.figure} {went}. That drop of {value} is more than the margin of {bound}."
    advice = what_would_settle(test) if result.verdict == "inconclusive" else ""
    return (
        f"its {check.figure} {went}. A drop of up to {rounded_up(test.drop.high, 3):.3f} is not ruled out, and the "
        f"margin is {check.bound:g}{advice}."
    )


def _on_a_bound(result: GateResult, check: Check) -> str:
    value, bound = told_apart(check)
    if check.figure in CHANGES:
        allowed = bound if check.figure == CHANGED else f"{check.bound:.2%}"
        size = result.figures_in(check.where).n
        return f"{len(check.samples):,} of {size:,} answers differ from the baseline's, and at most {allowed} may."
    if check.figure == SAMPLES:
        return f"it has {value} samples, and needs {bound}."
    subject = f"its share of {check.figure} replies" if check.figure in SHARES else f"its {check.figure}"
    if check.confident:
        subject = f"the {'lower' if check.kind == 'min' else 'upper'} 95% bound of {subject}"
    return f"{subject} is {value}, {'below the minimum' if check.kind == 'min' else 'above the maximum'} of {bound}."


def _joined(names: list[str]) -> str:
    if len(names) > _NAMED:
        return listed(names, _NAMED)
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
