"""Answers that are a count."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from spatialtests.answers.form import Answer, AnswerForm, Truth, swap_sides
from spatialtests.answers.reading.arithmetic import is_a_term, without_working
from spatialtests.answers.reading.claims import Mention
from spatialtests.answers.reading.conclusion import Span
from spatialtests.answers.reading.prose import answer_in
from spatialtests.answers.reading.words import NUMBER_WORDS
from spatialtests.core.images import LazyImage

_DIGITS = re.compile(r"(?<![\w.])-?[0-9]+(?:[.,/][0-9]+)*(?![\w%])")

_WHOLE = re.compile(r"([0-9]{1,9}|[0-9]{1,3}(?:,[0-9]{3}){1,2})(?:\.0+)?")

_UNITS = "|".join(word for word, value in NUMBER_WORDS.items() if 0 < value < 10)

_SPELLED = re.compile(
    rf"\b(?:(?P<tens>[a-z]{{3,5}}ty)[ -](?={_UNITS}))?(?P<word>{'|'.join(NUMBER_WORDS)}|hundred|thousand|dozen)\b",
    re.IGNORECASE | re.ASCII,
)

_NOT_A_COUNT_AFTER = re.compile(r"(?:\b(?:the|this|that|which|each|no|any|other|left|right) |no-)$", re.IGNORECASE)

_LABEL_BEFORE = re.compile(r"\b(?:number|no\.?|image|step|row|(?:confidence|probability|score|id):?) $", re.IGNORECASE)

_WHOLE_SET = re.compile(r"(?:\bout of(?: the)?|(?<![a-z] )\bof (?:the|these|those|all)) $", re.IGNORECASE)

_LIST_ITEM = re.compile(r"(?<=\n)[0-9]+[.)] \w|^[0-9]+[.)] (?:[a-z]|An? |.{1,200}\n2[.)] )")

_SINGLE = re.compile(r"\ba single\b", re.IGNORECASE)

_NONE = re.compile(
    r"\bnone\b(?! of (?:these|the above|the options|the choices))|\bnobody\b|\bno[ -]one\b|^no(?=\.?$)|"
    r"(?:^|(?<=\bare )|(?<=\bis )|(?<=\bsee )|(?<='s )|(?<=\bhas )|(?<=\bshows )|(?<=\bcontains )|(?<=\bbut ))"
    r"no(?= [^\W\d])(?! (?:idea|way|clue|answer|response|comment|information|clear|more|less|fewer|it|there)\b)|"
    r"\bthere (?:are|is)(?: not|n't) any\b|\bdo(?:es)?(?: not|n't) (?:see|contain|show|have) any\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Count(AnswerForm):
    """The answer is a whole number, in digits or in words up to ninety-nine. "No dogs" is 0."""

    question: str = ""
    instruction: ClassVar[str] = "Answer with a number."
    name: ClassVar[str] = "count"

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return answer_in(
            text, count_mentions, question=self.question, cut_short=cut_short, respell=without_working, adds_up=True
        )

    def expected_truth(self, truth: Truth) -> str | None:
        return None if type(truth) is int and truth >= 0 else "an int"

    def mirrored(self, truth: int, image: LazyImage) -> tuple[AnswerForm, int]:
        return replace(self, question=swap_sides(self.question)), truth


def count_mentions(span: Span) -> Iterator[Mention]:
    """Each place where the text gives a count, in digits or in words."""
    text = span.text

    def lead_up(match: re.Match[str]) -> str:
        return text[max(0, match.start() - 14) : match.start()]

    for match in _DIGITS.finditer(text):
        if not (
            _LABEL_BEFORE.search(lead_up(match))
            or _WHOLE_SET.search(lead_up(match))
            or _LIST_ITEM.match(text, match.start())
        ):
            whole = None if is_a_term(text, *match.span()) else _WHOLE.fullmatch(match.group())
            yield Mention(*match.span(), int(whole[1].replace(",", "")) if whole else None)
    for match in _SPELLED.finditer(text):
        is_a_pronoun = _NOT_A_COUNT_AFTER.search(lead_up(match)) or text.startswith(" can see", match.end())
        if not ((match.group().lower() == "one" and is_a_pronoun) or _WHOLE_SET.search(lead_up(match))):
            value = NUMBER_WORDS.get(match["word"].lower())
            tens = NUMBER_WORDS.get((match["tens"] or "").lower(), 0)
            yield Mention(*match.span(), None if value is None else tens + value)
    for pattern, count in ((_NONE, 0), (_SINGLE, 1)):
        yield from (Mention(*match.span(), count) for match in pattern.finditer(text))
