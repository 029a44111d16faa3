"""Reads yes or no."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from spatialtests.reading.claims import Mention, Strength
from spatialtests.reading.settling import settle
from spatialtests.reading.words import own_words
from spatialtests.records import Answer

_ENDS = r"(?= ?(?:[^\w\s]|\n|$)| (?:or|and|because|since|but)\b)"
_YES = re.compile(rf"\b(?:yes|yeah|yep)\b|^(?:true|correct){_ENDS}(?! ?:)", re.IGNORECASE)
# "No" is an answer in "No it is not", but not in "no one" or "there is no car".
_NO = re.compile(
    rf"\bnope\b|^(?:false|incorrect){_ENDS}|"
    rf"\bno(?!-\w)(?:{_ENDS}|(?= (?:it|the|there|they|he|she|I|you|this|that|not|is the)\b))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class YesNo:
    """The answer is "yes" or "no"."""

    question: str = ""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        text = own_words(text, self.question)
        return settle(text, yes_no_mentions(text, "yes", "no"), question=self.question, cut_short=cut_short)


def yes_no_mentions(text: str, yes: Answer, no: Answer) -> Iterator[Mention]:
    for pattern, answer in ((_YES, yes), (_NO, no)):
        yield from (Mention(*match.span(), answer, Strength.MARKED) for match in pattern.finditer(text))
