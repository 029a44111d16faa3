"""`spatialtests check-judge`: how often a judge agrees with a small, model-labelled set of graded replies."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from typing import NamedTuple

from spatialtests.answers.metrics import Term
from spatialtests.answers.text.rubric import ANSWERS, Rubric
from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.output import say
from spatialtests.cli.selection import thresholds_if_any
from spatialtests.core.errors import ExitCode, ModelError, UsageError
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.core.values import fraction
from spatialtests.gating.statistics import estimate
from spatialtests.gating.thresholds import load_without_gates
from spatialtests.reporting.rows import interval
from spatialtests.reporting.terminal import table_lines
from spatialtests.running.judging import self_check
from spatialtests.running.judging.graders import SUGGESTED_JUDGE
from spatialtests.running.judging.judge import Judge
from spatialtests.running.retry import UNREADABLE

_LISTED = 10


class LabelledCase(NamedTuple):
    """A reply to a question, labelled as correct or not."""

    kind: str
    question: str
    truth: str
    reply: str
    correct: bool


class JudgedCase(NamedTuple):
    """A labelled case with the judge's reply, and the verdict that was read from it."""

    case: LabelledCase
    said: Reply | NoReply
    verdict: bool | None

    @property
    def agrees(self) -> bool:
        return self.verdict == self.case.correct


def built_in_cases() -> list[LabelledCase]:
    kinds = tomllib.loads((files("spatialtests.running.judging") / "labelled.toml").read_text(encoding="utf-8"))
    return [
        LabelledCase(kind, entry["question"], entry["truth"], entry[label], label == "right")
        for kind, questions in kinds.items()
        for entry in questions
        for label in ("right", "wrong")
    ]


def add_arguments(parser: Parser) -> None:
    parser.add_settings("judge", "judge-arg", "judge-version", "judge-prompt", "answers")
    parser.add_argument("--min-agreement", metavar="SHARE", help="exit with 1 if it agrees on fewer")


def run(given: Arguments) -> int:
    least = 0 if given.min_agreement is None else fraction(given.min_agreement, "--min-agreement")
    settings = thresholds_if_any(given.thresholds, given.options, load_without_gates).settings
    if not settings.judge:
        raise UsageError(f"no judge to check. Pass --judge=SPEC, such as --judge={SUGGESTED_JUDGE}.")
    rubric = replace(ANSWERS, template=settings.judge_prompt or ANSWERS.template)
    with RunDir.create() as run_dir:
        judge = Judge(settings.judge, settings, run_dir=run_dir)
        if judge.model.is_recorded:
            raise UsageError(f"{settings.judge} holds recorded verdicts, and cannot be asked. Name a live judge.")
        say(f"judge: {judge.identity(rubric)}", "")
        distrust = judge.why_untrusted(self_check.for_rubric(rubric))
        judged = _ask_judge(judge, rubric, built_in_cases())

    agreement = estimate([Term(result.agrees, 1 / len(judged), result.case.question) for result in judged])
    say(*_table(judged), "", *_disagreements(judged))
    say(f"agreement: {agreement.value:.3f} (95% interval {interval(agreement)}). Always saying yes gets 0.500.")
    if unreadable := sum(result.verdict is None for result in judged):
        say(f"WARNING: {unreadable} of its replies could not be read. In a gate, one such reply is an error.")
    if distrust:
        say(f"FAILED: a run would refuse this judge: {distrust}")
        return ExitCode.FAILED
    if agreement.value < least:
        say(f"FAILED: the minimum is {least:g}.")
        return ExitCode.FAILED
    return ExitCode.PASSED


def _ask_judge(judge: Judge, rubric: Rubric, cases: Sequence[LabelledCase]) -> list[JudgedCase]:
    """The judge's verdict on each case. Raises if it is down, or none of its replies can be read."""
    questions = [rubric.question(case.question, case.truth, case.reply) for case in cases]
    judge.ask(("check", question) for question in questions)
    replies = list(map(judge.reply_to, questions))
    reasons = [reply.reason for reply in replies if isinstance(reply, NoReply)]
    if fatal := [reason for reason in reasons if len(reasons) == len(cases) or not reason.startswith(UNREADABLE)]:
        raise ModelError(f"the judge failed on {len(fatal)} of {len(cases)} cases: {fatal[0]}")
    verdicts = (grades.correct if grades else None for grades in map(rubric.grades, replies))
    return list(map(JudgedCase, cases, replies, verdicts))


def _table(judged: Sequence[JudgedCase]) -> list[str]:
    kinds = {result.case.kind: [other for other in judged if other.case.kind == result.case.kind] for result in judged}
    rows = []
    for kind, part in {**kinds, "all": judged}.items():
        mistakes = [sum(not one.agrees and one.verdict is verdict for one in part) for verdict in (True, False, None)]
        rows.append([str(cell) for cell in (kind, len(part), len(part) - sum(mistakes), *mistakes)])
    return table_lines(["kind", "cases", "agreed", "passed a wrong reply", "failed a right one", "unreadable"], rows)


def _disagreements(judged: Sequence[JudgedCase]) -> list[str]:
    """Lines on the cases that the judge got wrong. Wrong replies that passed come first: they let a bad model ship."""
    missed = sorted((result for result in judged if not result.agrees), key=lambda result: not result.verdict)
    lines = []
    for case, said, _ in missed[:_LISTED]:
        lines += [
            f'{case.kind}: {case.question} Truth: "{case.truth}". Reply: "{shortened(case.reply)}"',
            f"  judge: {shortened(said.text) if isinstance(said, Reply) else said.reason}",
        ]
    if len(missed) > _LISTED:
        lines.append(f"and {len(missed) - _LISTED} more")
    return [*lines, ""] if missed else []
