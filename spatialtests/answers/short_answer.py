"""Answers that are a word or two, where no options are given."""

import re
from dataclasses import dataclass

from spatialtests.answers.form import Answer, AnswerForm, Truth
from spatialtests.answers.reading.conclusion import Finding, Span, concluded_answer, plain_text
from spatialtests.answers.reading.words import NUMBER_WORDS, without_markup

_MOST_WORDS = 3

_LEAD_IN = re.compile(r"^(?:(?:it is|it's|they are|they're) )?(?:(?:the|an?) )?(?=\S)")

_NO_ANSWER = re.compile(r"[?\n]|\b(?:or|not|cannot|unknown|unclear|unsure|sorry)\b|n't\b")


@dataclass(frozen=True)
class ShortAnswer(AnswerForm):
    """The answer is the reply's conclusion, in lower case. A sentence is not read, as any word of it may be meant."""

    question: str = ""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        return concluded_answer(text, _only_words, question=self.question, cut_short=cut_short)

    @classmethod
    def parse_truth(cls, text: str) -> str:
        words = _LEAD_IN.sub("", without_markup(plain_text(text)).casefold().strip(" .!\"'`"))
        return str(NUMBER_WORDS.get(words, words))

    def expected_truth(self, truth: Truth) -> str | None:
        return None if isinstance(truth, str) and truth else "a word"


def _only_words(span: Span) -> Finding[str] | None:
    words = ShortAnswer.parse_truth(span.text)
    if span.cut_short or not re.search(r"\w", words) or len(words.split()) > _MOST_WORDS or _NO_ANSWER.search(words):
        return None
    return Finding(words, is_outright=True)
