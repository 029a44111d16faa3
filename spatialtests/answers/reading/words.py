"""Takes the markup off a reply and cuts it into comparable words."""

import re
from collections.abc import Collection
from typing import NamedTuple

from spatialtests.answers.reading.chinese import CHARACTER

_LATEX = re.compile(r"\\(?:text|textbf|mathbf|mathrm|boxed|left|right|scalar|distance_unit)\b|\\[()\[\]]")

_TAGS = re.compile(r"</[a-z_]{1,30}>|<(?:s|b|i|p|[a-z_]{2,30})>|<\|[^|<>]{1,40}\|>|```[a-z]*")

_DECORATION = re.compile(r"[_`#$\"“”{}]|(?<!\w)'|'(?!\w)")

_SPACES = re.compile(r"\\[,;: ]|(?<=[a-zA-Z])_(?=[a-zA-Z])|(?<=\w)\{?~(?=[a-z])")

_BOUNDS = {
    "less than ": re.compile(r"(?:<|\b(?:under|fewer than)) ?(?=[0-9])", re.IGNORECASE),
    "more than ": re.compile(r"(?:(?<![-=])>|\b(?:over|greater than)) ?(?=[0-9])", re.IGNORECASE),
    "at most ": re.compile(r"(?:<=|\u2264) ?"),
    "at least ": re.compile(r"(?:>=|\u2265) ?"),
}

_WORD = re.compile(rf"(?:(?<![\w)])-)?\d+(?:[./,]\d+)*|{CHARACTER}|[^\W\d_]+(?:'[^\W\d_]+)?")

_SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)

_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL_NUMBERS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), start=2)
}

_FILLERS = (
    "a an the one ones it it's its his her their your my him you me this that there there's i who which what "
    "is are was be being appear appears seem seems look looks located positioned slightly much clearly "
    "in on at to of with from wearing side image picture photo how many do does they them have has 的 有 个"
)

FILLERS = frozenset(_FILLERS.split())
"""Words that change between two ways of saying the same thing."""

_SYNONYMS = {
    "gray": "grey",
    "sphere": "ball",
    "half": "1/2",
    "nearer": "closer",
    "nearest": "closest",
    "further": "farther",
    "furthest": "farthest",
    "bigger": "larger",
    "biggest": "largest",
    "sized": "size",
    **dict.fromkeys(("equal", "equally", "identical"), "same"),
    **{word: str(value) for word, value in NUMBER_WORDS.items()},
}


class Word(NamedTuple):
    """A word, and where it stands in the text."""

    text: str
    """In lower case."""
    start: int
    end: int

    @property
    def stem(self) -> str:
        """A spelling shared by singular and plural, by digits and number words, and by a few synonyms."""
        return _stem(self.text)


def without_markup(text: str) -> str:
    """Prose without LaTeX, JSON quoting or tags, and with signs such as < in words. Paragraphs stay apart."""
    text = _TAGS.sub("\n", _LATEX.sub("", text)).replace("\\times", "\u00d7")
    text = _DECORATION.sub("", _SPACES.sub(" ", text))
    for spelt, sign in _BOUNDS.items():
        text = sign.sub(spelt, text)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(" ".join(line.split()) for line in text.splitlines())).strip()


def words(text: str) -> list[Word]:
    return [Word(match.group().casefold(), *match.span()) for match in _WORD.finditer(text)]


def content_stems(text: str) -> set[str]:
    """The stems of the words that are no fillers."""
    return {_stem(word) for word in set(_WORD.findall(text.casefold())) - FILLERS}


def has_only(text: str, allowed: Collection[str]) -> bool:
    return all(word[0].casefold() in allowed for word in _WORD.finditer(text))


def _stem(word: str) -> str:
    word = word.removesuffix("'s")
    singular = word.removesuffix("s") if len(word) > 3 else word
    return _SYNONYMS.get(singular, singular)
