"""Sums and products that a reply works out. Their result is an answer, and their terms are none."""

import re

_OPERATOR = r"(?:[+\u00d7\u00f7]|(?<=[ \d])x(?=[ \d])|(?<= )[-/](?= ))"

_TERM = r"\(?[0-9][0-9.,]{0,15}+°?(?: ?(?!x\b|x\d)[a-z]{1,15}+){0,2}(?: \([^()]{0,30}\))?\)?"

_WORKING = re.compile(
    rf"(?<![\w.,]){_TERM}(?: ?{_OPERATOR} ?{_TERM}){{1,20}}+ ?(?:[=\u2248]|equals|makes) ?", re.IGNORECASE
)

_BEFORE = re.compile(r"[\w)] ?[+\u00d7\u00f7] ?\(?\Z|[0-9] ?x ?\Z")

_AFTER = re.compile(r"(?: [a-z]+)? ?[+\u00d7\u00f7] ?\(?[0-9]| ?x ?[0-9]")


def without_working(text: str) -> str:
    """The text with each calculation cut down to its result: "9 + 5 = 14" becomes "= thus 14"."""
    text = text.replace("\\times", "\u00d7")
    return _WORKING.sub("= thus ", text) if re.search("[=\u2248]|equals|makes", text) else text


def is_a_term(text: str, start: int, end: int) -> bool:
    """Whether the number at that place is a term of a sum or a product."""
    return bool(_BEFORE.search(text, max(0, start - 6), start) or _AFTER.match(text, end))
