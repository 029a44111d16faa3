"""Prompt templates. Only a field's name in braces is replaced, so JSON in a prompt needs no escaping."""

import difflib
import re
from collections.abc import Mapping, Sequence

from spatialtests.core.errors import UsageError, unknown

FIELDS = ("prompt", "question", "object")

JUDGE_FIELDS = ("question", "truth", "reply")


def fields_in(template: str, fields: Sequence[str] = FIELDS) -> set[str]:
    return {name.lower() for name in _any_of(fields).findall(template)}


def check_template(template: str, place: str, fields: Sequence[str] = FIELDS) -> str:
    for word in re.findall(r"\{(\w+)\}", _any_of(fields).sub("", template)):
        if difflib.get_close_matches(word, fields, cutoff=0.75):
            raise UsageError(f"{place}: {unknown('field', word, fields)}")
    return template


def check_judge_template(template: str, place: str) -> str:
    if lacking := sorted({"truth", "reply"} - fields_in(check_template(template, place, JUDGE_FIELDS), JUDGE_FIELDS)):
        raise UsageError(f"{place}: the judge would not see the {lacking[0]}. Add {{{lacking[0]}}}.")
    return template


def filled(template: str, values: Mapping[str, str]) -> str:
    """The template with its fields replaced in one pass, so that braces in a value stay text."""
    return _any_of(list(values)).sub(lambda field: values[field[1].lower()], template)


def _any_of(fields: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"\{{\s*({'|'.join(fields)})\s*\}}", re.IGNORECASE)
