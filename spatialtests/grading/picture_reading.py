"""Has a judge read the pictures of a fallback protocol, and scores what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from spatialtests.pictures.fallback import as_read, question_on
from spatialtests.pictures.form import Drawn
from spatialtests.records import NoReply, Question, Reply, Score
from spatialtests.scoring.samples import score_sample

Ask = Callable[[int, Question], Reply | NoReply]
"""Gives the verdict on the picture for one order of the options."""


def questions_on(score: Score) -> Iterator[tuple[int, Drawn, Question]]:
    for order, (asked, reading) in enumerate(zip(score.sample.questions, score.readings, strict=True)):
        if isinstance(asked.form, Drawn) and (question := question_on(reading, asked.form)):
            yield order, asked.form, question


def read_by(ask: Ask, score: Score) -> Score:
    readings, verdicts = list(score.readings), []
    for order, form, question in questions_on(score):
        said = ask(order, question)
        readings[order] = reading = as_read(readings[order], form, said)
        verdicts.append(NoReply(reading.parsing.note) if reading.parsing and reading.outcome == "error" else said)
    verdicts.sort(key=lambda said: isinstance(said, Reply))
    return replace(score_sample(score.sample, readings), judge_reply=next(iter(verdicts), None))
