"""What a reply does with each answer that it mentions: asserts it, denies it, wonders about it."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from spatialtests.reading.words import FILLERS, content_stems, words
from spatialtests.records import Answer

_REACH = 160
"""How many characters on each side of a mention can change its meaning. It keeps reading linear."""


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|\n")
_CLAUSE_END = _pattern(
    r"[,;:\u2013\u2014]| - |\b(?:but|and|while|whereas|because|since|so|as it|although|though|however)\b"
)
_JOINERS = frozenset(["or", "and", "nor", "maybe", "possibly", "perhaps", "option", "point"])
_DENIED_BY = _pattern(
    r"\b(?:not|never|neither|nor|cannot|no longer|than|instead of|compared (?:to|with)|unlike|except|"
    r"at least|at most|up to|rule out|eliminate|incorrect|wrong|doubt|unlikely|second.best)\b|n't\b|"
    r"\b(?:no|over|under) $|\b(?:is|are|see) no\b"
)
_DENIED_AFTER = _pattern(r" ?(?:(?:is|are|does|can|would) ?(?:not|n't|'t)\b|is (?:incorrect|wrong)|or more)")
_WONDERING = _pattern(r"\b(?:whether|if|unsure|unclear|options|choices)\b")
_HEDGE = _pattern(r"\b(?:maybe|might|may|could|possibly|possible|another|perhaps|alternatively|otherwise|either|or)\b")
_ANSWER_NOUN = r"(?:(?:final)?answer|count|total|(?<!each )(?<!every )(?:choice|option))(?: to \w+ question)?"
_DECLARES = _pattern(
    rf"(?:\b{_ANSWER_NOUN}(?: (?:is|would be|should be|must be|of)\b| ?[:=])|\banswer\b[ -]*|\b(?:is|be):|"
    r"\bI(?:'d|'ll| would| will)? (?:choose|pick|select|go with)|\bI (?:think|believe) it(?:'s| is))"
    r"(?:[\s(\[]|\b(?:the|(?-i:a)|an|that|option|choice|point|on|in|to|most|likely|probably|clearly|therefore)\b)*$"
)
_DECLARED_AFTER = _pattern(
    r" (?:is (?:correct\b|the (?:(?:correct|right|best) )?(?:answer|choice|option))|"
    r"(?:\w+ )?(?:in total|in all|altogether))"
)
VERB = _pattern(r" (?:is|was|appears|seems|looks|has|would|should|fits|matches|shows)\b")
_CONCLUDES = _pattern(r"(?:^\s?|[,;] ?|\band )(?:therefore|thus|hence|so|in conclusion)\b")
_CONTRASTS = _pattern(r"\b(?:but|however|yet)\b")
_LEAD_IN = FILLERS | {"see", "count", "can", "answer", "option", "choice", "point", "assistant"}


class Strength(IntEnum):
    """How surely some words are meant as an answer."""

    BARE_LETTER = 1
    WORDS = 2
    MARKED = 3
    """Such as "(B)", "option B", or a yes or no: words that have no other use."""


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    answer: Answer | None
    """None for something that is shaped like an answer but is no valid one."""
    strength: Strength = Strength.WORDS


@dataclass(frozen=True)
class Claim:
    """Mentions that stand together, such as "(A) yes" or "left or right", with the words around them."""

    mentions: tuple[Mention, ...]
    text: str
    sentence: tuple[int, int]

    @property
    def start(self) -> int:
        return self.mentions[0].start

    @property
    def end(self) -> int:
        return self.mentions[-1].end

    @cached_property
    def answers(self) -> set[Answer | None]:
        return {mention.answer for mention in self.mentions}

    @property
    def strength(self) -> Strength:
        return max(mention.strength for mention in self.mentions)

    @cached_property
    def before(self) -> str:
        """Its sentence up to here."""
        return self.text[max(self.sentence[0], self.start - _REACH) : self.start]

    @cached_property
    def after(self) -> str:
        """Its sentence from here."""
        return self.text[self.end : min(self.sentence[1], self.end + _REACH)]

    @cached_property
    def clause(self) -> tuple[str, str]:
        """Its clause before and after it."""
        # The comma in "(D), the fourth image, is ..." ends no clause.
        after = self.after[1:] if self.after[:1] == "," and VERB.match(self.after, 1) else self.after
        return _CLAUSE_END.split(self.before)[-1], _CLAUSE_END.split(after)[0]

    @property
    def denied(self) -> bool:
        return bool(_DENIED_BY.search(self.clause[0]) or _DENIED_AFTER.match(self.after))

    @property
    def wondered_about(self) -> bool:
        return self.text[self.sentence[1] - 1] == "?" or bool(_WONDERING.search(self.clause[0]))

    @property
    def hedged(self) -> bool:
        return bool(_HEDGE.search(" ".join(self.clause)) or self.before.lstrip().lower().startswith("if "))

    @property
    def declared(self) -> bool:
        """Whether it is called the answer, perhaps on the line before."""
        lead_up = self.text[max(0, self.start - _REACH // 2) : self.start]
        return bool(_DECLARES.search(lead_up) or _DECLARED_AFTER.match(self.after))

    @property
    def concluded(self) -> bool:
        return bool(_CONCLUDES.search(self.before))

    @property
    def opens_reply(self) -> bool:
        return self.start < _REACH and all(word.text in _LEAD_IN for word in words(self.text[: self.start]))

    @property
    def stands_alone(self) -> bool:
        """Whether it begins a sentence without being its subject: "No, ...", "(B) ...", "Left."."""
        if not all(word.text in FILLERS | {"option", "point"} for word in words(self.before)):
            return False
        if self.strength is Strength.MARKED:
            return not VERB.match(self.after)
        # After the first word, a comma often follows a subject: "The dog, on the other hand, ...".
        return not content_stems(self.after if self.start else self.clause[1])

    @property
    def listed(self) -> bool:
        """Whether it is a bare item after a comma."""
        return "," in self.before and not content_stems(" ".join(self.clause))

    @property
    def contrasted(self) -> bool:
        return bool(_CONTRASTS.search(self.before))

    @property
    def plainness(self) -> Strength:
        """Its strength, except that a marked letter as a subject is only being talked about."""
        return min(self.strength, Strength.WORDS) if VERB.match(self.after) else self.strength


def find_claims(text: str, mentions: Iterable[Mention]) -> list[Claim]:
    """Group mentions into claims, in the order of the text."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    bounds = [0, *ends, len(text)]
    groups: list[list[Mention]] = []
    for mention in _without_overlaps(mentions):
        if groups and _joined(text, groups[-1][-1], mention):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    sentences = [
        (bounds[bisect_right(ends, group[0].start)], bounds[bisect_right(ends, group[-1].end - 1) + 1])
        for group in groups
    ]
    return [Claim(tuple(group), text, sentence) for group, sentence in zip(groups, sentences, strict=True)]


def _without_overlaps(mentions: Iterable[Mention]) -> list[Mention]:
    """Drop each mention that lies inside a longer one, as "1/2" does in "less than 1/2"."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        same_words = kept and (mention.start, mention.end) == (kept[-1].start, kept[-1].end)
        if not kept or mention.end > kept[-1].end or same_words:
            kept.append(mention)
    return kept


def _joined(text: str, first: Mention, second: Mention) -> bool:
    gap = text[first.end : second.start]
    if len(gap) > 30 or re.search(r"[.!?\n;]", gap):
        return False
    between = {word.text for word in words(gap)}
    if between & _JOINERS:
        return between <= _JOINERS | FILLERS
    if "," in gap and first.answer != second.answer:
        # A bare list, unless the comma ends a phrase: "not on the left, on the right"; "unlike A, B is closer".
        return not between and not VERB.search(text, second.start, second.end + len(" appears"))
    return between <= FILLERS and not VERB.match(gap)
