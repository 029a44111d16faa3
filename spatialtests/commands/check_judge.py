"""`spatialtests check-judge`: how often a judge agrees with a small, model-labelled set of graded replies."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any, NamedTuple

from rich.text import Text

from spatialtests.board import Board
from spatialtests.commands import say
from spatialtests.commands.choosing import thresholds_if_any
from spatialtests.errors import ModelError, UsageError
from spatialtests.gating.statistics import estimate
from spatialtests.gating.thresholds import load_without_gates
from spatialtests.grading import self_check
from spatialtests.grading.graders import SUGGESTED_JUDGE
from spatialtests.grading.judge import Judge
from spatialtests.grading.rubrics import ANSWERS, Rubric
from spatialtests.models import Recording
from spatialtests.printable import shortened
from spatialtests.records import NoReply, Reply
from spatialtests.reporting.report import ExitCode
from spatialtests.reporting.rows import interval
from spatialtests.reporting.terminal import table_lines
from spatialtests.running.insisting import UNREADABLE
from spatialtests.scoring.metrics import Term
from spatialtests.values import fraction

_LISTED = 10


class Case(NamedTuple):
    kind: str
    question: str
    truth: str
    reply: str
    correct: bool


class Hearing(NamedTuple):
    case: Case
    said: Reply | NoReply
    verdict: bool | None

    @property
    def agrees(self) -> bool:
        return self.verdict == self.case.correct


def built_in_cases() -> list[Case]:
    kinds = tomllib.loads((files("spatialtests.grading") / "labelled.toml").read_text(encoding="utf-8"))
    return [
        Case(kind, one["question"], one["truth"], one[label], label == "right")
        for kind, questions in kinds.items()
        for one in questions
        for label in ("right", "wrong")
    ]


def check_judge(named: str | None, options: Mapping[str, Any], *, min_agreement: object = None) -> int:
    least = 0 if min_agreement is None else fraction(min_agreement, "--min-agreement")
    settings = thresholds_if_any(named, options, load_without_gates).settings
    if not settings.judge:
        raise UsageError(f"no judge to check. Pass --judge=SPEC, such as --judge={SUGGESTED_JUDGE}.")
    rubric = replace(ANSWERS, template=settings.judge_prompt or ANSWERS.template)
    with Board.create() as board:
        judge = Judge(settings.judge, settings, board=board)
        if isinstance(judge.model, Recording):
            raise UsageError(f"{settings.judge} holds recorded verdicts, and cannot be asked. Name a live judge.")
        say(f"judge: {judge.identity(rubric)}", "")
        distrust = judge.why_untrusted(self_check.for_rubric(rubric))
        hearings = _hear(judge, rubric, built_in_cases())

    agreement = estimate([Term(one.agrees, 1 / len(hearings), one.case.question) for one in hearings])
    say(*_table(hearings), "", *_disagreements(hearings))
    say(f"agreement: {agreement.value:.3f} (95% interval {interval(agreement)}). Always saying yes gets 0.500.")
    if unreadable := sum(one.verdict is None for one in hearings):
        say(f"WARNING: {unreadable} of its replies could not be read. In a gate, one such reply is an error.")
    if distrust:
        say(f"FAILED: a run would refuse this judge: {distrust}")
        return ExitCode.FAILED
    if agreement.value < least:
        say(f"FAILED: the minimum is {least:g}.")
        return ExitCode.FAILED
    return ExitCode.PASSED


def _hear(judge: Judge, rubric: Rubric, cases: Sequence[Case]) -> list[Hearing]:
    """Raises if the judge is down, or none of its replies can be read."""
    questions = [rubric.question(case.question, case.truth, case.reply) for case in cases]
    judge.ask(("check", question) for question in questions)
    replies = list(map(judge.reply_to, questions))
    reasons = [reply.reason for reply in replies if isinstance(reply, NoReply)]
    if fatal := [reason for reason in reasons if len(reasons) == len(cases) or not reason.startswith(UNREADABLE)]:
        raise ModelError(f"the judge failed on {len(fatal)} of {len(cases)} cases: {fatal[0]}")
    verdicts = (grades.correct if grades else None for grades in map(rubric.grades, replies))
    return list(map(Hearing, cases, replies, verdicts))


def _table(hearings: Sequence[Hearing]) -> list[str]:
    kinds = {one.case.kind: [other for other in hearings if other.case.kind == one.case.kind] for one in hearings}
    rows = []
    for kind, part in {**kinds, "all": hearings}.items():
        mistakes = [sum(not one.agrees and one.verdict is verdict for one in part) for verdict in (True, False, None)]
        rows.append([Text(str(cell)) for cell in (kind, len(part), len(part) - sum(mistakes), *mistakes)])
    return table_lines(["kind", "cases", "agreed", "passed a wrong reply", "failed a right one", "unreadable"], rows)


def _disagreements(hearings: Sequence[Hearing]) -> list[str]:
    """Wrong replies that passed come first: those are what lets a bad model ship."""
    missed = sorted((one for one in hearings if not one.agrees), key=lambda one: not one.verdict)
    lines = []
    for case, said, _ in missed[:_LISTED]:
        lines += [
            f'{case.kind}: {case.question} Truth: "{case.truth}". Reply: "{shortened(case.reply)}"',
            f"  judge: {shortened(said.text) if isinstance(said, Reply) else said.reason}",
        ]
    return [*lines, *[f"and {len(missed) - _LISTED} more"] * (len(missed) > _LISTED), *[""] * bool(missed)]
