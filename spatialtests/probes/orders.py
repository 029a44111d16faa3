"""The same question, with its options in each other rotation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from spatialtests.errors import DataError
from spatialtests.prompts.choices import option_spans
from spatialtests.reading import Choice
from spatialtests.records import Answer, Question, Sample, Score
from spatialtests.scoring.samples import order_agreement

_ABOUT_THE_OTHERS = re.compile(r"(?i:\b(?:none|all|both|neither) of (?:the|these)\b)|\b[A-Z] (?:and|or|nor) [A-Z]\b")


@dataclass(frozen=True)
class Reordered:
    """Reads a reply to reordered options as the answer that it is in the benchmark's own order."""

    shown: Choice
    original: tuple[str, ...]
    """For each option as it is shown."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        answer = self.shown.read(text, cut_short=cut_short)
        return None if answer is None else self.original[self.shown.answers.index(str(answer))]


def reordered(sample: Sample) -> Sample:
    question = sample.questions[0]
    if not (isinstance(form := question.form, Choice) and option_spans(question.prompt, form)):
        raise DataError(f"the prompt of sample {sample.id} does not list its options, so they cannot be reordered.")
    last = sum(1 for _ in takewhile(_ABOUT_THE_OTHERS.search, reversed(form.options)))
    count = len(form.options)
    moving = count - last if count - last > 1 else count
    orders = ([*range(step, moving), *range(step), *range(moving, count)] for step in range(1, moving))
    return replace(sample, questions=tuple(_in_order(question, form, order) for order in orders))


def agreement(first: Score, others: Score) -> float:
    return order_agreement(replace(first, readings=(*first.readings, *others.readings))) or 0.0


def _in_order(question: Question, form: Choice, order: Sequence[int]) -> Question:
    options = tuple(form.options[place] for place in order)
    shown = replace(form, options=options, question=_rewritten(form.question, form, options))
    original = tuple(form.answers[place] for place in order)
    return replace(question, prompt=_rewritten(question.prompt, form, options), form=Reordered(shown, original))


def _rewritten(text: str, form: Choice, options: Sequence[str]) -> str:
    places = zip(option_spans(text, form) or (), form.options, options, strict=False)
    for (start, end), old, new in sorted(places, reverse=True):
        starts_sentence = text[start].isupper() and old.strip()[0].islower()
        text = text[:start] + (new[0].upper() + new[1:] if starts_sentence else new.strip()) + text[end:]
    return text
