"""Answers that choose one of several options, by its letter or by its words."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, takewhile
from string import ascii_uppercase
from typing import ClassVar

from spatialtests.answers.count import count_mentions
from spatialtests.answers.form import Answer, AnswerForm, Truth, swap_sides
from spatialtests.answers.reading.arithmetic import without_working
from spatialtests.answers.reading.claims import VERB, Mention, Strength
from spatialtests.answers.reading.conclusion import Span, plain_text
from spatialtests.answers.reading.prose import answer_in
from spatialtests.answers.reading.words import FILLERS, Word, content_stems, without_markup, words
from spatialtests.answers.yes_no import yes_no_mentions
from spatialtests.core.images import LazyImage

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

_ABOUT_THE_OTHERS = re.compile(r"(?i:\b(?:none|all|both|neither) of (?:the|these)\b)|\b[A-Z] (?:and|or|nor) [A-Z]\b")
_NO_OPTION = re.compile(r"none of (?:these|those|the (?:\w+ )?(?:above|options|choices))", re.IGNORECASE)

_RIGHT_AS_IN_CORRECT = re.compile(
    r"right (?:answer|choice|option|now)\b|(?<=that's )right|(?<=you're )right|^right, (?:the|it|so|I|let)\b|"
    r"(?:^|(?<=is )|(?<='s )|(?<=are )|(?<=ing )|(?<=ed ))right (?:next|behind|in front|above|below|beside)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Choice(AnswerForm):
    """The answer is one of `options`: its letter if they were shown `lettered`, else its text."""

    options: tuple[str, ...]
    lettered: bool = False
    question: str = ""
    name: ClassVar[str] = "choice"

    @property
    def answers(self) -> tuple[str, ...]:
        return tuple(ascii_uppercase[: len(self.options)]) if self.lettered else self.options

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        if self.lettered and not cut_short and text in self.answers:  # The commonest reply needs none of the rules.
            return text
        counts = all(option.isdecimal() for option in self.options)
        respell = without_working if counts else str
        return answer_in(
            text, self._mentions, question=self.question, cut_short=cut_short, respell=respell, adds_up=counts
        )

    def chance(self, truth: str, guess: str | None) -> dict[str, float]:
        return {"accuracy": 1 / len(self.options)}

    def expected_truth(self, truth: Truth) -> str | None:
        if isinstance(self.options, str) or len(self.options) < 2:
            return 'a Choice its options as one tuple: Choice(("left", "right"))'
        return None if isinstance(truth, str) and truth in self.answers else f"one of: {', '.join(self.answers)}"

    @property
    def labels(self) -> Mapping[str, str]:
        return dict(zip(self.answers, self.options, strict=True))

    def rotations(self, prompt: str) -> list[tuple[AnswerForm, Callable[[str], str]]]:
        """Each rotation of the options. Final ones that speak of the others, such as "none of these", stay put."""
        if not option_spans(prompt, self):
            return []
        last = sum(1 for _ in takewhile(_ABOUT_THE_OTHERS.search, reversed(self.options)))
        count = len(self.options)
        moving = count - last if count - last > 1 else count
        rotations: list[tuple[AnswerForm, Callable[[str], str]]] = []
        for step in range(1, moving):
            order = [*range(step, moving), *range(step), *range(moving, count)]
            options = tuple(self.options[place] for place in order)
            rewrite = partial(_with_options, form=self, options=options)
            shown = replace(self, options=options, question=rewrite(self.question))
            answers = tuple(self.answers[place] for place in order)
            rotations.append((Reordered(self.options, self.lettered, shown=shown, original=answers), rewrite))
        return rotations

    @property
    def asks_for_a_side(self) -> bool:
        return any(swap_sides(option) != option for option in self.options)

    def mirrored(self, truth: str, image: LazyImage) -> tuple[AnswerForm, str]:
        if self.asks_for_a_side:
            return self, self._in_the_mirror(truth)
        return replace(self, question=swap_sides(self.question)), truth

    def agree_in_mirror(self, plain: str, mirror: str, *, both_right: bool) -> bool:
        return mirror == self._in_the_mirror(plain)

    def _in_the_mirror(self, answer: str) -> str:
        return self.answers[self.options.index(swap_sides(self.labels[answer]))]

    def _mentions(self, span: Span) -> list[Mention]:
        text = span.text
        whole = text.strip("().") if self.lettered and not span.cut_short else None
        if whole in self.answers:
            return [Mention(0, len(text), whole, Strength.MARKED)]
        letters = list(self._letter_mentions(text)) if self.lettered else []
        echoed = None if span.cut_short or letters else self._echoed(text)
        if echoed:
            return [Mention(0, len(text), echoed)]
        mentions = [*letters, *self._option_mentions(span, letters)]
        shortened = None if span.cut_short or mentions else self._shortened(text)
        return [Mention(0, len(text), shortened)] if shortened else mentions

    @cached_property
    def _options(self) -> dict[str, str]:
        """Each answer's text, as it would stand in a cleaned reply."""
        return dict(zip(self.answers, (without_markup(plain_text(option)) for option in self.options), strict=True))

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
        """Where the option's own text ends, if it follows its letter. It is no mention, even if it is "B"."""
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


@dataclass(frozen=True, kw_only=True)
class Reordered(Choice):
    """Reads a reply to reordered options as the answer that it is in the benchmark's own order."""

    shown: Choice
    original: tuple[str, ...]
    """The answer that each option stands for, in the order shown."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        answer = self.shown.read(text, cut_short=cut_short)
        return None if answer is None else self.original[self.shown.answers.index(answer)]


@dataclass(frozen=True)
class ChoiceInOneOrder(Choice):
    """One of several orders of the options. A reply may give a letter, and the answer is that option's text."""

    @cached_property
    def _lettered(self) -> Choice:
        return Choice(self.options, lettered=True, question=self.question)

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        letter = self._lettered.read(text, cut_short=cut_short)
        return None if letter is None else self._lettered.labels[letter]


def in_every_rotation(options: tuple[str, ...], question: str) -> list[ChoiceInOneOrder]:
    orders = (options[first:] + options[:first] for first in range(len(options)))
    return [ChoiceInOneOrder(order, question=question) for order in orders]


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
        """Whether this is the "A" of "Point A" or "A is closer", and not an article."""
        return option[word.start : word.end] == "A" and (word.start > 0 or not _NOUN_PHRASE.match(option, 1))

    return tuple(word.stem for word in words(option) if word.text not in fillers or is_label(word))


def lettered_lines(options: Sequence[str], mark: str = ".") -> str:
    """The options as lines such as "A. left"."""
    return "\n".join(f"{letter}{mark} {option}" for letter, option in zip(ascii_uppercase, options, strict=False))


def lettered_prompt(question: str, options: Sequence[str]) -> str:
    lines = (f"({letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    return "\n".join([question, *lines, "Answer with the option's letter."])


def option_spans(prompt: str, form: Choice) -> list[tuple[int, int]] | None:
    """Where the prompt last names each option, after its letter if it has one. None if it lacks any."""
    spans = []
    for answer, option in zip(form.answers, form.options, strict=True):
        label = rf"(?-i:{answer})[.):]\s*" if form.lettered else ""
        found = list(re.finditer(rf"(?<!\w){label}({re.escape(option.strip())})(?!\w)", prompt, re.IGNORECASE))
        if not found:
            return None
        spans.append(found[-1].span(1))
    return spans if all(end <= start for (_, end), (start, _) in pairwise(sorted(spans))) else None


def _with_options(text: str, form: Choice, options: Sequence[str]) -> str:
    """The text with these options where it names those of the form."""
    places = zip(option_spans(text, form) or (), form.options, options, strict=False)
    for (start, end), old, new in sorted(places, reverse=True):
        starts_sentence = text[start].isupper() and old.strip()[0].islower()
        text = text[:start] + (new[0].upper() + new[1:] if starts_sentence else new.strip()) + text[end:]
    return text
