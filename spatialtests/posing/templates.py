"""Prompt templates. Only a field's name in braces is replaced, so JSON in a prompt needs no escaping."""

import difflib
import re
from dataclasses import replace

from spatialtests.errors import UsageError, unknown
from spatialtests.records import Question

FIELDS = ("prompt", "question", "object")
_FIELD = re.compile(rf"\{{\s*({'|'.join(FIELDS)})\s*\}}", re.IGNORECASE)


def fields_in(template: str) -> set[str]:
    return {name.lower() for name in _FIELD.findall(template)}


def check_template(template: str, place: str) -> str:
    for word in re.findall(r"\{(\w+)\}", _FIELD.sub("", template)):
        if difflib.get_close_matches(word, FIELDS, cutoff=0.75):
            raise UsageError(f"{place}: {unknown('field', word, FIELDS)}")
    if not fields_in(template):
        raise UsageError(f"{place}: every sample would get the same text. Add {{prompt}}, {{question}} or {{object}}.")
    return template


def reworded(question: Question, template: str) -> Question:
    """Filled in one pass, so that braces in the question stay text."""
    values = {**question.parts, "prompt": question.prompt}
    return replace(question, prompt=_FIELD.sub(lambda field: values[field[1].lower()], template))
