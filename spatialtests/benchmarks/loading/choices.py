"""Rows of multiple-choice benchmarks: where their options stand, and which one is right."""

import re
from functools import lru_cache
from string import ascii_uppercase
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from spatialtests.answers.choice import Choice
from spatialtests.benchmarks.loading.columns import Text
from spatialtests.benchmarks.loading.tables import Row, decoded

_FIRST_LABEL = re.compile(r"(?<!\w)(?<!\b[A-Z][.:)] )A([.:)])")
"""It is not the text of an option, as the second is in "A. A. B. B."."""

_AFTER_THE_OPTIONS = re.compile(r"\s*Please answer directly with [^.]*\.\s*\Z")

_LEAD_IN = re.compile(r"\s*(?:Choices|Options):\s*\Z")

Options = Annotated[tuple[Text, ...], BeforeValidator(decoded), Field(min_length=2, max_length=len(ascii_uppercase))]


@lru_cache(maxsize=8192)  # Each subset checks all the rows of its table.
def choice_in(text: str) -> Choice:
    """The form of a question that ends in its lettered options. Where they cannot be told apart, it reads A to D."""
    text = _AFTER_THE_OPTIONS.sub("", text)
    lists = [(_options_from(label, text), label.start()) for label in _FIRST_LABEL.finditer(text)]
    options, start = max(reversed(lists), key=lambda found: len(found[0]), default=((), 0))
    if len(options) < 2:
        return Choice(tuple("ABCD"), lettered=True, question=text)
    return Choice(options, lettered=True, question=_LEAD_IN.sub("", text[:start]).strip())


def _options_from(first: re.Match[str], text: str) -> tuple[str, ...]:
    options, rest = [], text[first.end() :].strip()
    for letter in ascii_uppercase[1:]:
        label = re.compile(rf"(?<!\w){letter}{re.escape(first[1])}").search(rest, 1)
        if label is None:
            break
        options.append(rest[: label.start()])
        rest = rest[label.end() :].strip()
    found = [option.rstrip(" \t\n(").removesuffix(",").removesuffix(".").strip() for option in (*options, rest)]
    # In "A. No. B. Yes. C. D.", the last two are labels with no option.
    is_unused = found[2:] == ["D"] and len(found[0]) > 1
    return tuple(found[:2] if is_unused else found)


class ChoiceRow(Row):
    """A question whose text ends in its lettered options, and whose `answer` is such a letter."""

    question: Text
    answer: str

    @property
    def form(self) -> Choice:
        return choice_in(self.question)

    @property
    def truth(self) -> str:
        return self.answer.strip().upper()

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if self.truth not in (letters := self.form.answers):
            raise ValueError(f"the answer {self.answer!r} is none of the options {', '.join(letters)}")
        return self


class ListedChoiceRow(ChoiceRow):
    """A question with a list of `options`, whose `answer` counts them from 0 or is a letter."""

    options: Options

    @property
    def form(self) -> Choice:
        return Choice(self.options, lettered=True, question=self.question)

    @property
    def truth(self) -> str:
        letters = {str(number): letter for number, letter in enumerate(ascii_uppercase)}
        return letters.get(self.answer, super().truth)
