"""Finds the JSON and the Python literals in a reply. Nothing is evaluated, and the time is linear in its length."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

MAX_NESTING = 20

MAX_LITERALS = 200
"""A text with more is taken to hold none: it is a loop."""

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""

_COMMENT = r"(?://|# )[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"

_OPENER = re.compile(r"\{|\[(?=\s*+(?:\{|//|/\*))")

_TOKEN = re.compile(rf"\\.|{_STRING}|{_COMMENT}|[{{}}\[\]]")

_PYTHON_WORDS = {"true": "True", "false": "False", "null": "None"}

_NOT_PYTHON = re.compile(rf"(\\.|{_STRING})|{_COMMENT}|\b([A-Za-z_]\w*+)")


class FoundLiteral(NamedTuple):
    """A parsed value, and where it stands in the text."""

    value: Any
    start: int
    end: int


def literals_in(text: str) -> Iterator[FoundLiteral]:
    """Each outermost object, or list of objects. It may have comments, trailing commas and words without quotes."""
    spans = list(islice(_outermost_brackets(text), MAX_LITERALS + 1))
    for start, end, nesting in spans if len(spans) <= MAX_LITERALS else ():
        value = _parsed(text[start:end]) if nesting <= MAX_NESTING else None
        if value is not None:
            yield FoundLiteral(value, start, end)


def plain_keys(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in record.items()}


def _outermost_brackets(text: str) -> Iterator[tuple[int, int, int]]:
    """The start, end and depth of each outer bracket. What follows one that never closes was cut short."""
    position = 0
    while opener := _OPENER.search(text, position):
        depth = deepest = 0
        for token in _TOKEN.finditer(text, opener.start()):
            depth += (token[0] in "{[") - (token[0] in "}]")
            deepest = max(deepest, depth)
            if not depth:
                position = token.end()
                yield opener.start(), position, deepest
                break
        else:
            return


def _parsed(span: str) -> Any:
    with suppress(ValueError):
        return json.loads(span, strict=False)
    python = _NOT_PYTHON.sub(_as_python, span)
    with (
        suppress(ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # Such as those on a stray backslash.
        return ast.literal_eval(python)
    return None


def _as_python(token: re.Match[str]) -> str:
    string, word = token.groups()
    return _PYTHON_WORDS.get(word.lower(), repr(word)) if word else string or ""
