"""What an option's words mean, so that a parsed value is matched to a sample's options and never to its truth."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from spatialtests.answers.drawn.colours import COLOUR_NAMES
from spatialtests.answers.measurement.quantities import UNITS
from spatialtests.answers.reading.words import NUMBER_WORDS, words


@dataclass(frozen=True)
class Direction:
    parts: frozenset[str]

    @classmethod
    def of(cls, *parts: str) -> "Direction":
        return cls(frozenset(filter(None, parts)))

    def __str__(self) -> str:
        return " ".join(sorted(self.parts))


@dataclass(frozen=True)
class Colour:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Length:
    centimetres: float

    def __str__(self) -> str:
        return f"{self.centimetres:g} cm"


@dataclass(frozen=True)
class Option:
    """One of the sample's own answers."""

    answer: str

    def __str__(self) -> str:
        return self.answer


_DIRECTION_WORDS = {
    **{word: word for word in ("left", "right")},
    **dict.fromkeys(("front", "forward", "ahead"), "front"),
    **dict.fromkeys(("back", "behind", "backward", "rear"), "back"),
    **dict.fromkeys(("above", "over", "top"), "above"),
    **dict.fromkeys(("below", "under", "beneath"), "below"),
    **dict.fromkeys(("near", "close"), "near"),
    "far": "far",
    "overlapping": "overlapping",
}

_GLUE = frozenset({"and", "to", "the", "in", "on", "of", "at", "side", "it", "them", "facing", "from"})

_UNITS = {name: 100 * unit.factor for name, unit in UNITS.items() if unit.base == "m"}
"""In centimetres."""

_LENGTH = re.compile(rf"(?<![\w.,])(\d{{1,6}}(?:[.,]\d{{1,2}}|\.\d+)?) ?({'|'.join(_UNITS)})\b", re.IGNORECASE)


def lengths_in(text: str) -> set[Length]:
    found = ((float(number.replace(",", ".")), _UNITS[unit.lower()]) for number, unit in _LENGTH.findall(text))
    return {Length(round(number * scale, 6)) for number, scale in found if number}


def _direction(text: str) -> Direction | None:
    """None for "the left cup", which names a thing."""
    said = [word.stem for word in words(text) if word.text not in _GLUE]
    known = bool(said) and all(word in _DIRECTION_WORDS for word in said)
    return Direction.of(*(_DIRECTION_WORDS[word] for word in said)) if known else None


def _count(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else NUMBER_WORDS.get(text)


def _length(text: str) -> Length | None:
    return next(iter(lengths_in(text)), None) if _LENGTH.fullmatch(text) else None


def _colour(text: str) -> Colour | None:
    name = text.replace("gray", "grey")
    return Colour(name) if name in COLOUR_NAMES else None


_MEANINGS: dict[type, Callable[[str], object]] = {
    bool: {"yes": True, "true": True, "no": False, "false": False}.get,
    int: _count,
    Direction: _direction,
    Colour: _colour,
    Length: _length,
}

KINDS = tuple(_MEANINGS)


def meanings(options: Mapping[str, str], kind: type) -> dict[str, object]:
    """By answer. An option that is no value of that kind, or the same as another, is left out."""
    found = {answer: _MEANINGS[kind](text.lower().strip(" .")) for answer, text in options.items()}
    values = list(found.values())
    return {answer: value for answer, value in found.items() if value is not None and values.count(value) == 1}
