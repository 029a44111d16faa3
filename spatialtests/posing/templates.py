"""Prompt templates. Only a bare word in braces is a field, so JSON in a prompt needs no escaping."""

import re
from collections.abc import Mapping

from spatialtests.errors import UsageError, unknown

FIELDS = ("prompt", "question", "object")
_FIELD = re.compile(r"\{\s*(\w+)\s*\}")


def fields_in(template: str) -> set[str]:
    return {name.lower() for name in _FIELD.findall(template)}


def check_template(template: str, place: str) -> str:
    if strays := sorted(fields_in(template) - set(FIELDS)):
        raise UsageError(f"{place}: {unknown('field', strays[0], FIELDS)}")
    if not fields_in(template):
        raise UsageError(f"{place}: every sample would get the same text. Add {{prompt}}, {{question}} or {{object}}.")
    return template


def fill(template: str, values: Mapping[str, str]) -> str:
    """In one pass, so that braces in the values stay text."""
    return _FIELD.sub(lambda field: values[field[1].lower()], template)
