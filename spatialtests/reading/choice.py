"""Reads which option was chosen, by its letter or by its words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase

from spatialtests.reading.arithmetic import without_working
from spatialtests.reading.claims import VERB, Mention, Strength
from spatialtests.reading.conclusion import Span, plain_text
from spatialtests.reading.count import count_mentions
from spatialtests.reading.prose import answer_in
from spatialtests.reading.words import FILLERS, Word, content_stems, without_markup, words
from spatialtests.reading.yes_no import yes_no_mentions
from spatialtests.records import Answer

_MARKED_LETTER = re.compile(
    r"[(\[] ?([A-Za-z]) ?[)\]]|(?<![\w(])([A-Z])\)|^([A-Za-z])(?:\)|[.:](?= ))|"
    r"\b(?i:option|choice) ([A-Z]|[b-f])\b",
    re.MULTILINE,
)
_BARE_LETTER = re.compile(r"(?<![\w'])(?<!\w[.-])(?<!N/)([A-Z])(?![\w']|-\w\w|\.\w|(?<=N)/A)")
_DECLARED_LETTER = re.compile(r"(?:^|\banswer(?: is)?:? )([a-z])(?=\.?$)", re.IGNORECASE | re.MULTILINE | re.ASCII)
_OPEN_BRACKET = re.compile(r"\([^()\n]*\Z")
_STARTS_SENTENCE = re.compile(r"(?:^|[.!?:)] |\n|- )$")
_NOUN_PHRASE = re.compile(rf"(?!{VERB.pattern}| (?:and|or|because|since)\b) \w")
_NO_OPTION = re.compile(r"none of (?:these|those|the (?:\w+ )?(?:above|options|choices))", re.IGNORECASE)
_RIGHT_AS_IN_CORRECT = re.compile(
    r"right (?:answer|choice|option|now)\b|(?<=that's )right|(?<=you're )right|^right, (?:the|it|so|I|let)\b|"
    r"(?:^|(?<=is )|(?<='s )|(?<=are )|(?<=ing )|(?<=ed ))right (?:next|behind|in front|above|below|beside)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Choice:
    """The answer is one of `options`: its letter if they were shown `lettered`, else its text."""

    options: tuple[str, ...]
    lettered: bool = False
    question: str = ""

    @property
    def answers(self) -> tuple[str, ...]:
        return tuple(ascii_uppercase[: len(self.options)]) if self.lettered else self.options

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        counts = all(option.isdecimal() for option in self.options)
        respell = without_working if counts else str
        return answer_in(
            text, self._mentions, question=self.question, cut_short=cut_short, respell=respell, adds_up=counts
        )

    def _mentions(self, span: Span) -> list[Mention]:
        text = span.text
        whole = None if span.cut_short else text.strip("().") if self.lettered else None
        if whole in self.answers:
            return [Mention(0, len(text), whole, Strength.MARKED)]
        letters = list(self._letter_mentions(text)) if self.lettered else []
        if not span.cut_short and not letters and (echoed := self._echoed(text)):
            return [Mention(0, len(text), echoed)]
        mentions = [*letters, *self._option_mentions(span, letters)]
        if not mentions and not span.cut_short and (shortened := self._shortened(text)):
            return [Mention(0, len(text), shortened)]
        return mentions

    @cached_property
    def _options(self) -> dict[str, str]:
        """Each answer's text, as it would stand in a cleaned reply."""
        return dict(zip(self.answers, (without_markup(plain_text(one)) for one in self.options), strict=True))

    def _echoed(self, text: str) -> str | None:
        """The option that is the whole reply, whatever odd words it holds."""
        said = text.casefold().rstrip(".!")
        same = [answer for answer, option in self._options.items() if option.casefold().rstrip(".!") == said]
        return same[0] if said and len(same) == 1 else None

    def _shortened(self, text: str) -> str | None:
        """The only option that holds every word of the reply, as in "White." for "player in white"."""
        said = content_stems(text)
        fits = [answer for answer, option in self._options.items() if said <= content_stems(option)]
        if not said or len(fits) != 1 or said & {"no", "not", "and", "than"} or "?" in text:
            return None
        return None if re.search(r"\b(?:than|least|most) [0-9]", self._options[fits[0]]) else fits[0]

    def _letter_mentions(self, text: str) -> Iterator[Mention]:
        for match in _MARKED_LETTER.finditer(text):
            if match[2] and _OPEN_BRACKET.search(text, max(0, match.start() - 80), match.start()):
                continue  # Not the label "B)", but the end of "(near point B)".
            letter = match[match.lastindex or 0].upper()
            if letter in self.answers:
                yield Mention(match.start(), self._end_of_option(text, match.end(), letter), letter, Strength.MARKED)
            elif match.group()[1:2].isupper() or match.group()[0].isupper():
                yield Mention(*match.span(), None, Strength.MARKED)
        for match in _BARE_LETTER.finditer(text):
            if match[1] in self.answers and not self._is_ordinary_word(text, match):
                yield Mention(*match.span(), match[1], Strength.BARE_LETTER)
        for match in _DECLARED_LETTER.finditer(text):
            letter = match[1].upper()
            yield Mention(*match.span(1), letter if letter in self.answers else None, Strength.BARE_LETTER)

    def _end_of_option(self, text: str, end: int, letter: str) -> int:
        """After its letter, an option's own text is only that, even if it is "B" or "A plane"."""
        own = re.compile(rf":? {re.escape(self._options[letter].rstrip('.'))}(?!\w)", re.IGNORECASE).match(text, end)
        return own.end() if own else end

    @staticmethod
    def _is_ordinary_word(text: str, letter: re.Match[str]) -> bool:
        """Whether this is the pronoun "I", or the article in "A chair stands there"."""
        starts_sentence = _STARTS_SENTENCE.search(text, max(0, letter.start() - 2), letter.start())
        could_be_word = letter.group() == "I" or (letter.group() == "A" and starts_sentence)
        return bool(could_be_word and _NOUN_PHRASE.match(text, letter.end()))

    def _option_mentions(self, span: Span, letters: list[Mention]) -> Iterator[Mention]:
        options = self._options
        by_text = {option.casefold(): answer for answer, option in options.items()}
        if all(re.fullmatch(r"[0-9]+", option) for option in by_text):
            yield from (replace(found, answer=by_text.get(str(found.answer))) for found in count_mentions(span))
            return
        by_first_word = {option.partition(",")[0]: answer for option, answer in by_text.items()}
        if {"yes", "no"} <= by_first_word.keys():
            yield from yes_no_mentions(span, by_first_word["yes"], by_first_word["no"])
            options = {answer: option for answer, option in options.items() if option.lower() not in ("yes", "no")}
        yield from _phrase_mentions(span.text, options, {letter.start for letter in letters})


def _phrase_mentions(text: str, options: dict[str, str], letter_starts: set[int]) -> Iterator[Mention]:
    """Where the text spells an option out, with any fillers between its words."""
    said = words(text)
    # "Behind" is enough for "behind (farther from you)".
    without_asides = {answer: option.partition(" (")[0] for answer, option in options.items()}
    if without_asides != options and len(set(without_asides.values())) == len(options):
        yield from _phrase_mentions(text, without_asides, letter_starts)
    for fillers in (FILLERS, frozenset({"the"}), frozenset()):
        phrases = {answer: _phrase(option, fillers) for answer, option in options.items()}
        # Where fillers are all that tells options apart ("on the box", "in the box"), they count.
        if all(phrases.values()) and len(set(phrases.values())) == len(phrases):
            break
    kept = [word for word in said if word.text not in fillers or word.start in letter_starts]
    stems = tuple(word.stem for word in kept)
    for answer, phrase in phrases.items():
        for first in range(len(kept)) if phrase else ():
            if stems[first] == phrase[0] and stems[first : first + len(phrase)] == phrase:
                start, end = kept[first].start, kept[first + len(phrase) - 1].end
                if not re.search(r"[.!?;] |\n", text[start:end]) and not _is_other_sense(text, end):
                    yield Mention(start, end, answer)


def _is_other_sense(text: str, end: int) -> bool:
    """Whether the word that ends here is the "right" of "right answer", or the "none" of "none of these"."""
    return bool(_RIGHT_AS_IN_CORRECT.match(text, end - 5) or _NO_OPTION.match(text, end - 4))


def _phrase(option: str, fillers: frozenset[str]) -> tuple[str, ...]:
    def is_label(word: Word) -> bool:
        """The "A" of "Point A" or "A is closer"."""
        return option[word.start : word.end] == "A" and (word.start > 0 or not _NOUN_PHRASE.match(option, 1))

    return tuple(word.stem for word in words(option) if word.text not in fillers or is_label(word))
