"""Finds lettered options within one text."""

import re
from string import ascii_uppercase

_LABEL = re.compile(r"(?:(?<=[\s,;|])|^)(?:\(([A-Z])\)|([A-Z])[.):])\s+")


def options_listed_in(text: str) -> tuple[str, ...]:
    """As in "A. the goat, B. the pony" or one on each line. Each ends with its line."""
    labels: list[re.Match[str]] = []
    for label in _LABEL.finditer(text):
        letter = label[1] or label[2]
        if letter == "A" and len(labels) < 2:
            labels = [label]
        elif labels and letter == ascii_uppercase[len(labels) : len(labels) + 1]:
            labels.append(label)
    ends = [*(label.start() for label in labels[1:]), len(text)]
    options = (text[label.end() : end].partition("\n")[0] for label, end in zip(labels, ends, strict=False))
    return tuple(option.strip().rstrip(",;|").strip() for option in options) if len(labels) > 1 else ()
