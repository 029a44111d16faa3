"""Finds a reply's conclusion, for every kind of answer. A form only has to read the span that it is given."""

import re
import unicodedata
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from spatialtests.answers.reading.chinese import in_english
from spatialtests.answers.reading.declarations import Declaration, declarations
from spatialtests.answers.reading.words import content_stems

T = TypeVar("T")

_PUNCTUATION = str.maketrans("\u2019\u2044\u2212\r", "'/-\n")

_EMPHASIS = re.compile(r"\*+|^ ?#+ ", re.MULTILINE)

_NEXT_TURN = re.compile(
    r"\n(?:(?:user|human):|(?:question|q(?=:[^\n]{0,300}\?)):(?P<asked>\s*+[^\n?]*+\??))", re.IGNORECASE
)

_WITHDRAWS = (
    r"(?:(?:wait|actually|no),? ){0,2}that(?:'s| is) (?:wrong|incorrect|not right)(?=[,.!;:])|wait,? no(?=[,.!])|"
    r"no,? wait|scratch that|correction:|I (?:was wrong|miscounted|made a mistake)"
)

_DOUBTS = r"wait(?=[,.!]| let)|on second thoughts?|on reflection"

_CORRECTION = re.compile(
    rf"[.!?,;\n>}}-] ?(?:but |oh,? |hmm,? )?(?:(?P<withdraws>{_WITHDRAWS})|(?P<doubts>{_DOUBTS})|"
    r"actually(?=,| it| the| no| yes)|I mean\b|sorry,|or rather)",
    re.IGNORECASE,
)

_MAX_CORRECTIONS = 3

_NOTHING = re.compile(
    r"\W*(?:none of|unknown|unclear|undetermined|impossible|"
    r"that there (?:is|are) no|not (?:among|listed|one of|in the))\b",
    re.IGNORECASE,
)

_GOES_ON = re.compile(r"[.!?\n]\W*\w")


class Span(NamedTuple):
    """A part of a reply."""

    text: str
    is_declared: bool
    """Whether the reply calls it its answer."""
    cut_short: bool


class Finding(NamedTuple, Generic[T]):
    """What a form read in a span that speaks of an answer."""

    answer: T | None
    """None if it gives several, or one that is not valid."""
    is_outright: bool = False
    """Whether the span begins with the answer, or says nothing else."""


Reader = Callable[[Span], Finding[T] | None]


def concluded_answer(reply: str, read: Reader[T], *, question: str, cut_short: bool) -> T | None:
    """The reply's final answer. A declared one goes before prose, and only a correction to another overrides it."""
    text = plain_text(reply)
    turn = _before_next_turn(text, question, read)
    cut_short, turn = cut_short and turn == text, _without_echo(turn, question)
    corrections = [*_CORRECTION.finditer(turn)][-_MAX_CORRECTIONS:]
    starts = [0, *(match.end() for match in corrections)]
    ends = [*(match.start() + 1 for match in corrections), len(turn)]
    standing: Finding[T] | None = None
    for correction, start, end in zip([None, *corrections], starts, ends, strict=True):
        found = _conclusion(turn[start:end], read, cut_short=cut_short)
        # A reply that ends on "Wait, let me look again" has left its answer in doubt.
        is_left_open = correction and correction["doubts"] and (cut_short or not _GOES_ON.search(turn, start + 1))
        if correction and (correction["withdraws"] or (is_left_open and not found)):
            standing = None
        if found and standing and standing.is_outright and not found.is_outright:
            standing = standing if found.answer in (standing.answer, None) else Finding(None, True)
        else:
            standing = found or standing
    return standing.answer if standing else None


def plain_text(text: str) -> str:
    """The text with one spelling of each character, and without Markdown's emphasis."""
    text = re.sub("(?<=[0-9])(?=[\u00bc-\u00be\u2150-\u215e])", " ", text) if not text.isascii() else text
    text = unicodedata.normalize("NFKC", text).replace("\r\n", "\n").translate(_PUNCTUATION)
    if "*" in text or "#" in text:
        text = _EMPHASIS.sub("", re.sub(r"\*(?<=[0-9]\*)(?=[0-9])|\*(?<=[\w)] \*)(?= [0-9(])", "\u00d7", text))
    return in_english(text)


def _before_next_turn(text: str, question: str, read: Reader[T]) -> str:
    """The text before any question that the model invents. Its own, restated before any answer, is no new one."""
    if not (turn := _NEXT_TURN.search(text)):
        return text
    before, rest = text[: turn.start()], text[turn.end() :]
    asked = content_stems((turn["asked"] or "")[:500])
    if asked and asked <= content_stems(plain_text(question)) and not read(Span(before, False, False)):
        return _NEXT_TURN.split(rest, maxsplit=1)[0]
    return before


def _without_echo(text: str, question: str) -> str:
    """The text without echoes of the question. A short one, such as "Left or right?", may be an answer, and stays."""
    lines = [line.strip() for line in plain_text(question).splitlines()]
    for echo in (*lines, *(sentence.rstrip(".") for line in lines for sentence in re.split(r"(?<=[.?]) ", line))):
        if echo.count(" ") > 2 and (echo in lines or echo.count(" ") > 3):
            text = text.replace(echo, "")
    return text


def _conclusion(text: str, read: Reader[T], *, cut_short: bool, depth: int = 2) -> Finding[T] | None:
    for declaration in declarations(text) if depth else ():
        if found := _declared(declaration, read, cut_short=cut_short and not declaration.is_closed, depth=depth):
            return found._replace(is_outright=True)
    return read(Span(text, False, cut_short))


def _declared(declaration: Declaration, read: Reader[T], *, cut_short: bool, depth: int) -> Finding[T] | None:
    kind, _, text, _ = declaration
    found = read(Span(text, True, cut_short))
    if found and found.is_outright:
        return found
    if kind in ("wrapped", "heading"):  # It may hold working, and a declaration of its own.
        return _conclusion(text, read, cut_short=cut_short, depth=depth - 1) or Finding(None)
    return Finding(None) if kind == "phrase" and _NOTHING.match(text) else None
