"""The ways in which model families write points and boxes. What the numbers measure is the frame's job."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

MAX_PLACES = 500

_LARGEST = 1e9

_PALIGEMMA_BINS = 1024

_NUMBER = r"[-+]?(?:\d++(?:\.\d*+)?+|\.\d++)(?:e[-+]?\d++)?+"

_VALUE = rf"""\s*+["']?{_NUMBER}["']?\s*+"""

_PAIR = rf"[(\[]{_VALUE},{_VALUE}[)\]]"

_TIGHT_PAIR = r"\(\d++,\d++\)"

_IS = rf"""["']?\s*+[=:]{_VALUE}"""

_THEN = r"""(?:,|(?<=\n)|(?<=\n  )-?)\s*+(?:- )?["']?"""

_SIDES = (("x1", "left", "xmin"), ("y1", "top", "ymin"), ("x2", "right", "xmax"), ("y2", "bottom", "ymax"))

_SIDE = r"(?:[xy]_?(?:[12]|min|max)|left|top|right|bottom)"

_EXTENT = r"(?:size|dimensions?|resolution|range|image.shape)(?: is| of| are)?"

_ASIDES = (
    rf"""(?<![a-z])(?:{_EXTENT}|origin(?: is)?(?: at)?)["':=\s]{{0,4}}{_PAIR}""",
    r"\b(?:in|within|to) [(\[]0, ?1(?:00|000)?[)\]]",
    rf"\b(?:between|from) [(\[]0, ?0[)\]] (?:and|to) {_PAIR}",
)
"""Neither "the image size is (640, 480)" nor "normalised to [0, 1]" is a place."""

_SYNTAXES = {
    "aside": "|".join(_ASIDES),
    "bins": r"(?:<loc\d{4}>){4}",
    "numbered": r"""<points\s[^<>]{0,200}?coords=["'][^"'<>]*+["']""",
    # Molmo's points have the same names, but no commas.
    "named_box": rf"\b{_SIDE}{_IS}(?:{_THEN}{_SIDE}{_IS}){{3}}(?!{_THEN}x3)",
    "named": rf"""\bx(?P<nth>\d*+){_IS},?\s*+(?:- )?["']?y(?P=nth){_IS}(?!["']?{_THEN}w(?:idth)?\b)""",
    "named_y_first": rf"\by{_IS}{_THEN}x{_IS}",
    "corners": rf"(?:<\|box_start\|>|<b?box>|<object>(?:\s*+<frame \d++>[:;]*+)?)\s*+{_PAIR}\s*+,\s*+{_PAIR}(?!\s*+,)",
    "tagged": rf"<(?:b?box|point)>{_VALUE}(?:,?{_VALUE})(?:(?:,?{_VALUE}){{2}})?</",
    # Qwen2-VL's box once its markers are stripped: two pairs with no space, in no list.
    "tight": rf"(?<![\[,]){_TIGHT_PAIR},{_TIGHT_PAIR}(?!\s*+\]|,\s*+\()",
    "bracketed": rf"[(\[]{_VALUE}(?:,{_VALUE}){{1,3}},?\s*+[)\]]",
    "alone": rf"\A{_VALUE},{_VALUE}(?:,{_VALUE},{_VALUE})?\.?\Z",
}

# The lookahead holds the syntaxes' first characters, and spares trying each of them everywhere.
_PLACE = re.compile(
    r"(?=[(\[]|<[|blop]|(?<![a-z])[bdfilorstwxy]|\A)(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _SYNTAXES.items())
    + ")",
    re.I,
)

_NUMBERS = re.compile(rf"(?<![a-z\d_]){_NUMBER}", re.I)

_NEAR_MISS = r"[(\[]\s*+(?:[-+.\d]|nan|inf|null|none)[^()\[\]]{0,80}+[)\]]"

_NEAR_MISS_AFTER = re.compile(rf"\s*+,\s*+({_NEAR_MISS})", re.I)

_NEAR_MISS_BEFORE = re.compile(rf"({_NEAR_MISS})\s*+,\s*+\Z", re.I)

_MARKUP_TOKEN = re.compile(r"<\|box_(?:start|end)\|>|<\|(?:begin|end)_of_box\|>|<loc\d{4}>")


class WrittenPlace(NamedTuple):
    """A point (two numbers) or a box (two corners), as the reply wrote it."""

    numbers: tuple[float, ...]
    x_first: bool = False
    """The reply names its axes, so no frame swaps them."""
    out_of: int | None = None
    """The syntax has a scale of its own."""
    span: tuple[int, int] = (0, 0)
    """Where it stands in the text."""

    @property
    def is_box(self) -> bool:
        return len(self.numbers) == 4

    @property
    def is_inverted(self) -> bool:
        return self.is_box and (self.numbers[0] > self.numbers[2] or self.numbers[1] > self.numbers[3])


def places_in(text: str, *, boxes: bool = True) -> tuple[WrittenPlace, ...]:
    """Every place in the text, or none if one is malformed: leaving it out would raise the share of the others."""
    matches = list(islice(_PLACE.finditer(text), MAX_PLACES + 1))
    places = [match for match in matches if match.lastgroup != "aside"]
    # Two bare pairs are a box only where boxes count, and where the reply writes its places in no other way.
    corners = boxes and all(match.lastgroup == "tight" for match in places)
    found = (place._replace(span=match.span()) for match in places for place in _places(match, tight_is_box=corners))
    kept = tuple(islice(found, MAX_PLACES + 1))
    sound = max(len(matches), len(kept)) <= MAX_PLACES and all(
        place.numbers and max(map(abs, place.numbers)) < _LARGEST for place in kept
    )
    return kept if sound and not any(_is_listed_with_a_near_miss(text, *match.span()) for match in places) else ()


def _is_listed_with_a_near_miss(text: str, start: int, end: int) -> bool:
    neighbours = _NEAR_MISS_AFTER.match(text, end), _NEAR_MISS_BEFORE.search(text, max(0, start - 90), start)
    return any(match and not _PLACE.match(match[1]) for match in neighbours)


def is_markup(token: str) -> bool:
    """Whether a tokenizer's special token is a part of some syntax, and so must stay in a reply."""
    return bool(_MARKUP_TOKEN.fullmatch(token))


def _places(match: re.Match[str], *, tight_is_box: bool) -> Iterator[WrittenPlace]:
    numbers = tuple(map(float, _NUMBERS.findall(match[0])))
    match match.lastgroup:
        case "bins":
            top, left, bottom, right = map(float, re.findall(r"\d+", match[0]))
            yield WrittenPlace((left, top, right, bottom), x_first=True, out_of=_PALIGEMMA_BINS)
        case "numbered":
            yield from _numbered(match[0].lower().partition("coords=")[2])
        case "named_box":
            sides = dict(zip(re.findall(_SIDE, match[0].lower().replace("_", "")), numbers, strict=False))
            by_name = tuple(sides[name] for names in _SIDES for name in names if name in sides)
            yield WrittenPlace(by_name if len(by_name) == 4 else (), x_first=True)
        case "corners":
            yield WrittenPlace(numbers[-4:])
        case "named":
            yield WrittenPlace(numbers, x_first=True)
        case "named_y_first":
            yield WrittenPlace(numbers[::-1], x_first=True)
        case "tight" if not tight_is_box or WrittenPlace(numbers).is_inverted:
            yield from (WrittenPlace(numbers[:2]), WrittenPlace(numbers[2:]))
        case _:
            yield WrittenPlace(numbers[:2] if len(numbers) == 3 else numbers)  # A third number is depth.


def _numbered(coords: str) -> Iterator[WrittenPlace]:
    """The points in Molmo2's syntax: for each image its number, then each point's number, x and y."""
    for image in re.split(r"[;\t]", coords):
        numbers = tuple(map(float, _NUMBERS.findall(image)))[1:]
        if len(numbers) % 3:
            yield WrittenPlace(())
        yield from (WrittenPlace(numbers[start + 1 : start + 3]) for start in range(0, len(numbers) - 2, 3))
