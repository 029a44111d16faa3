"""Finds the places that a reply gives as its answer."""

import re
import unicodedata
from functools import lru_cache
from itertools import accumulate

from spatialtests.reading.syntaxes import Written, places_in
from spatialtests.reading.words import before_next_turn

_CALLED_THE_ANSWER = re.compile(
    r"<answer>|\\boxed|<\|begin_of_box\|>|\banswer\**:\**|(?<!this )(?<!that )\banswer is\b(?!\.)", re.IGNORECASE
)
_FENCE = re.compile(r"\A```\w*+\s*+")


@lru_cache(maxsize=1)  # A diagnosis reads one reply in every frame.
def find_coordinates(text: str, *, cut_short: bool = False, boxes: bool = True) -> tuple[Written, ...]:
    """Once a reply calls something its answer, what came before is reasoning, even if the answer has no place."""
    text = before_next_turn(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-"))
    *reasoning, last = _CALLED_THE_ANSWER.split(text)
    answer, closing_tag, _ = last.partition("</answer>")
    found = places_in(answer.strip().removeprefix(":"), boxes=boxes)
    if not cut_short or closing_tag:
        return found
    # What was cut off might have added to a list, or withdrawn it.
    return found if not reasoning and places_in(_opening_list(answer), boxes=boxes) == found else ()


def _opening_list(text: str) -> str:
    """The list with which a text begins, or "" if there is none or it is never closed."""
    text = _FENCE.sub("", text.strip())
    depths = accumulate((char == "[") - (char == "]") for char in text)
    end = next((index for index, depth in enumerate(depths, start=1) if depth == 0), 0)
    return text[:end] if text.startswith("[") else ""
