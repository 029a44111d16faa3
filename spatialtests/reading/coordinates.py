"""Finds the points and boxes in a reply, in any model family's syntax. What the numbers measure is the frame's job."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from spatialtests.reading.words import before_next_turn

_LARGEST = 1e9
_PALIGEMMA_BINS = 1024

_NUMBER = r"[-+]?(?:\d++(?:\.\d*+)?+|\.\d++)(?:e[-+]?\d++)?+"
_VALUE = rf"""\s*+["']?{_NUMBER}["']?\s*+"""
_PAIR = rf"\({_VALUE},{_VALUE}\)"
_TIGHT_PAIR = r"\(\d++,\d++\)"
_EXTENT = r"(?:size|dimensions?|resolution|range|image.shape)(?: is| of| are)?"
_ABOUT_THE_FRAME = rf"""(?<![a-z])(?:{_EXTENT}|origin(?: is)?(?: at)?)["':=\s]{{0,4}}"""
_SYNTAXES = {
    # Neither "the image size is (640, 480)" nor "normalised to [0, 1]" is a place.
    "aside": rf"{_ABOUT_THE_FRAME}[(\[]{_VALUE},{_VALUE}[)\]]|\b(?:in|within|to) [(\[]0, ?1(?:00|000)?[)\]]",
    "bins": r"(?:<loc\d{4}>){4}",
    "numbered": r"""<points\s[^<>]{0,200}?coords=["'][^"'<>]*+["']""",
    "named": rf"""\bx(?P<nth>\d*+)["']?\s*+[=:]{_VALUE},?\s*+["']?y(?P=nth)["']?\s*+[=:]{_VALUE}(?!["']?,\s*+["']?w)""",
    "corners": rf"(?:<\|box_start\|>|<box>)\s*+{_PAIR}\s*+,\s*+{_PAIR}",
    # Qwen2-VL's box once its markers are stripped: two pairs with no space, in no list.
    "tight": rf"(?<![\[,]){_TIGHT_PAIR},{_TIGHT_PAIR}(?!\s*+\]|,\s*+\()",
    "bracketed": rf"[(\[]{_VALUE}(?:,{_VALUE}){{1,3}},?\s*+[)\]]",
    "alone": rf"\A{_VALUE},{_VALUE}(?:,{_VALUE},{_VALUE})?\.?\Z",
}
_PLACE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _SYNTAXES.items()), re.I)
_NUMBERS = re.compile(rf"(?<![a-z\d]){_NUMBER}", re.I)
_MARKUP_TOKEN = re.compile(r"<\|box_(?:start|end)\|>|<loc\d{4}>")
_CALLED_THE_ANSWER = re.compile(r"<answer>|\\boxed|<\|begin_of_box\|>|\banswer(?: is\b:?|\**:\**)", re.I)
_OPENS_WITH_DATA = re.compile(r"\s*+(?:```\w*+\s*+)?[\[({<]")


class Written(NamedTuple):
    """A point (two numbers) or a box (two corners), as the reply wrote it."""

    numbers: tuple[float, ...]
    x_first: bool = False
    """The reply names its axes, so no frame swaps them."""
    out_of: int | None = None
    """The syntax has a scale of its own."""

    @property
    def is_box(self) -> bool:
        return len(self.numbers) == 4

    @property
    def is_inverted(self) -> bool:
        return self.is_box and (self.numbers[0] > self.numbers[2] or self.numbers[1] > self.numbers[3])


@lru_cache(maxsize=1)  # A diagnosis reads one reply in every frame.
def find_coordinates(text: str, *, cut_short: bool = False, boxes: bool = True) -> tuple[Written, ...]:
    """The places of the final answer, in order. Where `boxes` do not count, two bare pairs are two points."""
    text = before_next_turn(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")).strip()
    final = _CALLED_THE_ANSWER.split(text)[-1].partition("</answer>")[0].strip()
    for part in (final, text):
        if found := tuple(place for match in _PLACE.finditer(part) for place in _places(match, boxes=boxes)):
            # Leaving out a bad place would raise the share of the others.
            sound = all(place.numbers and max(map(abs, place.numbers)) < _LARGEST for place in found)
            return found if sound and (not cut_short or _is_whole(part)) else ()
    return ()


def is_markup(token: str) -> bool:
    """Whether a tokenizer's special token is a part of some syntax, and so must stay in a reply."""
    return bool(_MARKUP_TOKEN.fullmatch(token))


def _places(match: re.Match[str], *, boxes: bool) -> Iterator[Written]:
    numbers = tuple(map(float, _NUMBERS.findall(match[0])))
    match match.lastgroup:
        case "aside":
            return
        case "bins":
            top, left, bottom, right = map(float, re.findall(r"\d+", match[0]))
            yield Written((left, top, right, bottom), x_first=True, out_of=_PALIGEMMA_BINS)
        case "numbered":
            yield from _numbered(match[0].lower().partition("coords=")[2])
        case "named":
            yield Written(numbers, x_first=True)
        case "tight" if not boxes or Written(numbers).is_inverted:
            yield from (Written(numbers[:2]), Written(numbers[2:]))
        case _:
            yield Written(numbers[:2] if len(numbers) == 3 else numbers)  # A third number is depth.


def _numbered(coords: str) -> Iterator[Written]:
    """Molmo2: for each image its number, then each point's number, x and y."""
    for image in re.split(r"[;\t]", coords):
        numbers = tuple(map(float, _NUMBERS.findall(image)))[1:]
        if len(numbers) % 3:
            yield Written(())
        yield from (Written(numbers[start + 1 : start + 3]) for start in range(0, len(numbers) - 2, 3))


def _is_whole(text: str) -> bool:
    """Whether a reply that hit the token cap opens with its places, and had finished listing them."""
    closed = all(text.count(opening) == text.count(closing) for opening, closing in ("[]", "()", "{}", "<>"))
    return closed and bool(_OPENS_WITH_DATA.match(text))
