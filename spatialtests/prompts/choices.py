"""How options stand in a prompt."""

import re
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_uppercase

from spatialtests.reading import Choice

Span = tuple[int, int]


def lettered_prompt(question: str, options: Sequence[str]) -> str:
    lines = (f"({letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    return "\n".join([question, *lines, "Answer with the option's letter."])


def option_spans(prompt: str, form: Choice) -> list[Span] | None:
    """Where the prompt last names each option, after its letter if it has one. None if it lacks any."""
    spans = []
    for answer, option in zip(form.answers, form.options, strict=True):
        label = rf"(?-i:{answer})[.):]\s*" if form.lettered else ""
        found = list(re.finditer(rf"(?<!\w){label}({re.escape(option.strip())})(?!\w)", prompt, re.IGNORECASE))
        if not found:
            return None
        spans.append(found[-1].span(1))
    return spans if all(one[1] <= other[0] for one, other in pairwise(sorted(spans))) else None
