"""Takes the markup off a reply and cuts it into comparable words."""

import re
import unicodedata
from typing import NamedTuple

_ANSWER_WRAPPERS = re.compile(r"<answer>|\\boxed\s?\{|<\|begin_of_box\|>", re.IGNORECASE)
_LATEX = re.compile(r"\\(?:text|textbf|mathbf|mathrm)\b|\\[()\[\]]")
_TAGS = re.compile(r"</[a-z_]{1,30}>|<(?:s|b|i|p|[a-z_]{2,30})>|<\|[^|<>]{1,40}\|>")
_DECORATION = re.compile(r"[*_`#$\"“”{}]|(?<!\w)'|'(?!\w)")
_WORD = re.compile(r"\d+(?:[./,]\d+)*|[^\W\d_]+(?:'[^\W\d_]+)?")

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
    "in on at to of with from wearing side image picture photo how many do does they them have has"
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
_NEXT_TURN = re.compile(r"\n(?:question|user|human|q):", re.IGNORECASE)


class Word(NamedTuple):
    text: str
    """In lower case."""
    start: int
    end: int

    @property
    def stem(self) -> str:
        """The same for singular and plural, for digits and number words, and for a few synonyms."""
        text = self.text.removesuffix("'s")
        singular = text.removesuffix("s") if len(text) > 3 else text
        return _SYNONYMS.get(singular, singular)


def own_words(reply: str, question: str) -> str:
    """The reply without markup, without its echo of the question, and without turns that it goes on to invent."""
    text = before_next_turn(without_markup(reply))
    for line in without_markup(question).splitlines():
        if line.count(" ") > 2:
            text = text.replace(line, "")
    return text.strip()


def before_next_turn(text: str) -> str:
    return _NEXT_TURN.split(text, maxsplit=1)[0]


def without_markup(text: str) -> str:
    """Prose without Markdown, LaTeX, JSON quoting or special tokens. Answer wrappers become "Answer:"."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = text.replace("\N{FRACTION SLASH}", "/").replace("\N{IDEOGRAPHIC FULL STOP}", ".")
    text = _ANSWER_WRAPPERS.sub(" Answer: ", text)
    text = _TAGS.sub("\n", _LATEX.sub("", text))
    text = _DECORATION.sub("", text)
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "\n".join(line for line in lines if line)


def words(text: str) -> list[Word]:
    return [Word(match.group().casefold(), *match.span()) for match in _WORD.finditer(text)]


def content_stems(text: str) -> set[str]:
    return {word.stem for word in words(text) if word.text not in FILLERS}
