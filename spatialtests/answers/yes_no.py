"""Answers that are yes or no."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from spatialtests.answers.form import Answer, AnswerForm, Truth
from spatialtests.answers.reading.claims import Mention, Strength
from spatialtests.answers.reading.conclusion import Span
from spatialtests.answers.reading.prose import answer_in
from spatialtests.core.printable import shortened
from spatialtests.core.spelling import plain_id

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


_YES_OR_NO = {  # A spreadsheet writes true and false in its own language.
    **dict.fromkeys(("yes", "y", "true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0", "falsch", "faux", "falso", "onwaar"), "no"),
}


@dataclass(frozen=True)
class YesNo(AnswerForm):
    """The answer is "yes" or "no"."""

    question: str = ""
    instruction: ClassVar[str] = "Answer yes or no."
    name: ClassVar[str] = "yes_no"
    labels: ClassVar[Mapping[str, str]] = {"yes": "yes", "no": "no"}

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return answer_in(text, yes_no_mentions, question=self.question, cut_short=cut_short)

    def chance(self, truth: str, guess: str | None) -> dict[str, float]:
        return {"accuracy": 0.5}

    @classmethod
    def parse_truth(cls, text: str) -> str:
        answer = _YES_OR_NO.get(plain_id(text).lower().removesuffix("."))
        if answer is None:
            raise ValueError(f"{shortened(text, 60)!r} is neither yes nor no. Write yes, no, true, false, 1 or 0")
        return answer

    def expected_truth(self, truth: Truth) -> str | None:
        return None if isinstance(truth, str) and truth in self.labels else '"yes" or "no"'


def yes_no_mentions(span: Span, yes: Answer = "yes", no: Answer = "no") -> Iterator[Mention]:
    """Each place where the text says yes or no."""
    for pattern, answer in ((_YES, yes), (_NO, no)):
        yield from (Mention(*match.span(), answer, Strength.MARKED) for match in pattern.finditer(span.text))
