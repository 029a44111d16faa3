"""A sample's row in the page: all of it but the pictures."""

import json
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from pydantic_core import to_json

from spatialtests.answers.sample import Question, Score
from spatialtests.core.errors import DataError
from spatialtests.core.printable import printable, shortened
from spatialtests.core.records import NoReply, Reply
from spatialtests.gating.changes import became_unparsed, change_of, text_of
from spatialtests.running.probes import PROBES

MAX_CHARACTERS = 20_000
"""Of a prompt or a reply."""

MAX_CHARACTERS_OF_OTHERS = 2000
"""The same, for a sample that is not among the most telling."""

BECAME_UNPARSED = "became unparsed"

_MOST_TELLING_FIRST = (
    *("error", "broke", BECAME_UNPARSED, "fixed", "changed"),
    *("unparsed", "truncated", "refused", "wrong", "inexact", "reworded", "right", "same"),
)

_RANKS = {kind: rank for rank, kind in enumerate(_MOST_TELLING_FIRST)}

BROKE_RANK = _RANKS["broke"]


class ShownReply(NamedTuple):
    """A reply, what was read from it, and what a judge said of it."""

    text: str
    read: str
    judge: str | None


class Turn(NamedTuple):
    """One way in which a sample was asked, with both models' replies."""

    label: str
    prompt: list[str | int]
    """Its text. If pictures stand within that, they are here too, by their number from 0."""
    now: ShownReply
    before: ShownReply | None


class SampleRow(NamedTuple):
    """One sample. It is written as an array, which scripts/data.js reads in this order."""

    id: str
    rank: int
    """The lower, the more it deserves a look."""
    changes: list[str]
    results: list[str]
    score: float | None
    before: float | None
    truth: str
    slices: list[str]
    measures: dict[str, float]
    turns: list[Turn]


def rank_of(before: Score | None, score: Score) -> int:
    return min(_RANKS[kind] for kind in (*_changes(before, score), *_results(score)))


def row_of(before: Score | None, score: Score, *, rank: int, length: int) -> str:
    """The sample's row as JSON, with each text cut to that length."""
    sample = score.sample
    row = SampleRow(
        id=printable(sample.id),
        rank=rank,
        changes=_changes(before, score),
        results=_results(score),
        score=None if score.value is None else round(score.value, 4),
        before=None if before is None or before.value is None else round(before.value, 4),
        truth=_cut(_truth(score), length),
        slices=[printable(f"{key}={value}") for key, value in sample.slices.items()],
        measures={printable(name): round(value, 4) for name, value in score.measures.items()},
        turns=list(_turns(before, score, length)),
    )
    return to_json(row, inf_nan_mode="null").decode()


def with_shorter_texts(row: str, length: int) -> str:
    """A row from `row_of`, with its truth, prompts and replies cut to that length."""

    def cut(value: object) -> object:
        if isinstance(value, str) and len(value) > length:
            return f"{value[: length // 2]} [...] {value[-length // 2 :]}"
        return list(map(cut, value)) if isinstance(value, list) else value

    fields = zip(SampleRow._fields, json.loads(row), strict=True)
    return to_json([cut(value) if name in ("truth", "turns") else value for name, value in fields]).decode()


def _truth(score: Score) -> str:
    try:
        return str(score.sample.truth)
    except DataError as error:  # A region needs its image or its mask, which may be why the sample has no score.
        return str(error)


def _changes(before: Score | None, score: Score) -> list[str]:
    if before is None or score.value is None:
        return []
    change = change_of(before, score)
    if not became_unparsed(before, score):
        return [change]
    return [BECAME_UNPARSED] if change == "changed" else [change, BECAME_UNPARSED]


def _results(score: Score) -> list[str]:
    """How it scored, unless no reply gave an answer, and each share that one of its replies counts towards."""
    if score.value is None:
        return ["error"]
    readings = score.readings
    shares = [share for share in ("unparsed", "truncated", "refused") if any(one.counts_as(share) for one in readings)]
    if round(score.value, 3) == 1:
        return ["right", *shares]
    if all(reading.answer is None for reading in readings) and shares:
        return shares
    return ["inexact" if score.value and score.sample.form.is_approximate(readings[0].answer) else "wrong", *shares]


def _turns(before: Score | None, score: Score, length: int, probe: str = "") -> Iterator[Turn]:
    """Its own turns, and then those of each probe."""
    questions = score.sample.questions
    for order, question in enumerate(questions):
        label = ", ".join(filter(None, [probe, f"order {order + 1} of {len(questions)}" if questions[1:] else ""]))
        then = _said(before, order, length) if before else None
        yield Turn(label, _prompt(question, length), _said(score, order, length), then)
    for name, again in score.probed.items():
        yield from _turns(before.probed.get(name) if before else None, again, length, PROBES[name].description)


def _said(score: Score, order: int, length: int) -> ShownReply:
    reading, verdict = score.readings[order], score.judge_reply
    if isinstance(reading.reply, NoReply):
        return ShownReply(_cut(reading.reply.reason, length), "error: no reply", None)
    form, parsing = score.sample.form, reading.parsing
    answer = None if reading.answer is None else str(form.describe(reading.answer))
    if parsing:
        parsed = "" if answer is None else f"parsed as {shortened(answer, 80)}"
        read = "; ".join(filter(None, [parsed, "" if parsing.judge_reply and parsed else printable(parsing.note)]))
        verdict = parsing.judge_reply
    elif answer is None:
        read = reading.outcome
    else:
        read = "" if verdict and not form.is_long else f"read as {shortened(answer)}"
    if isinstance(verdict, NoReply):
        read = f"error: the judge failed: {shortened(verdict.reason, 400)}"
    judged = _cut(verdict.text, length) if isinstance(verdict, Reply) else None
    return ShownReply(_cut(text_of(reading), length), read, judged)


def _prompt(question: Question, length: int) -> list[str | int]:
    if not question.is_interleaved:
        return [_cut(question.prompt, length)]
    numbers, each = count(), max(length // (len(question.content) - len(question.media)), 2)
    return [_cut(part, each) if isinstance(part, str) else next(numbers) for part in question.content]


def _cut(text: str, length: int) -> str:
    if len(text) > length:
        text = f"{text[: length // 2]}\n[{len(text) - length:,} characters left out]\n{text[-length // 2 :]}"
    return printable(text)
