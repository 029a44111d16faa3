"""Reads yes or no."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from spatialtests.reading.claims import Mention, Strength
from spatialtests.reading.conclusion import Span
from spatialtests.reading.prose import answer_in
from spatialtests.records import Answer

_ENDS = r"(?= ?(?:[^\w\s]|\n|$)| (?:or|and|because|since|but)\b)"
_STATED = r"(?:(?<=\bis )|(?<=: ))"
_YES = re.compile(
    rf"\b(?:yes|yeah|yep)\b(?!, I can help)|(?:^(?:true|correct)|{_STATED}true){_ENDS}(?! ?:)", re.IGNORECASE
)
# "No" is an answer in "No it is not", but not in "no one" or "there is no car".
_NO = re.compile(
    rf"\bnope\b|(?:^(?:false|incorrect|probably not|not quite)|{_STATED}false){_ENDS}|"
    rf"\bno(?!-\w)(?:{_ENDS}|(?= (?:it|the|there|they|he|she|I|you|this|that|not|is the)\b))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class YesNo:
    """The answer is "yes" or "no"."""

    question: str = ""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return answer_in(text, yes_no_mentions, question=self.question, cut_short=cut_short)


def yes_no_mentions(span: Span, yes: Answer = "yes", no: Answer = "no") -> Iterator[Mention]:
    for pattern, answer in ((_YES, yes), (_NO, no)):
        yield from (Mention(*match.span(), answer, Strength.MARKED) for match in pattern.finditer(span.text))
