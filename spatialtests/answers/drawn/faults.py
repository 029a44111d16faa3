"""Why a picture gave no answer, and who is at fault."""

from typing import Literal, get_args

from spatialtests.answers.form import Reading
from spatialtests.answers.sample import Score
from spatialtests.core.records import NoReply

PARSER_VERSION = 1
"""Raise it when some picture would be parsed otherwise."""

Code = Literal[
    "no_answer_drawn",
    "ambiguous_marks",
    "wrong_shape",
    "not_an_option",
    "too_close_to_call",
    "invalid_evidence",
]
"""How a picture broke its protocol."""

NO_PICTURE, PARSER_FAILED, UNREAD = "no_picture", "parser_failed", "not_yet_read"

Failure = Literal["generation", "protocol", "parser", "wrong_answer"]

FAILURES: tuple[Failure, ...] = get_args(Failure)


class DrawingError(Exception):
    """The picture does not follow its protocol. It scores 0; any other exception breaks the run."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(f"{code.replace('_', ' ')}: {detail}")
        self.code = code


def failure_of(score: Score) -> Failure | None:
    """The first kind of failure that applies to any of its pictures. Less than full credit is a wrong answer."""
    found = list(filter(None, map(_failure_in, score.readings)))
    if found:
        return min(found, key=FAILURES.index)
    return "wrong_answer" if score.value is not None and round(score.value, 2) < 1 else None


def _failure_in(reading: Reading) -> Failure | None:
    code = reading.parsing.code if reading.parsing else None
    if code in (PARSER_FAILED, UNREAD):
        return "parser"
    if code == NO_PICTURE or isinstance(reading.reply, NoReply):
        return "generation"
    return "protocol" if code else None
