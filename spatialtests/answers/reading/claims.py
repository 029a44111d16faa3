"""What a reply does with each answer that it mentions: asserts it, denies it, wonders about it."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from spatialtests.answers.form import Answer
from spatialtests.answers.reading.words import FILLERS, content_stems, has_only, words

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
    r"\bno $|\b(?:is|are|see) no\b"
)

_DENIED_AFTER = _pattern(r" ?(?:(?:is|are|does|can|would) ?(?:not|n't|'t)\b|is (?:incorrect|wrong)|or more|if\b)")

_WONDERING = _pattern(r"\b(?:whether|if|unsure|unclear|options|choices)\b")

_IN_GENERAL = _pattern(
    r"\b(?:usually|typically|generally|normally|on average|standard|"
    r"for (?:scale|reference)|assuming|given that|using)\b"
)

_HEDGE = _pattern(r"\b(?:maybe|might|may|could|possibly|possible|another|perhaps|alternatively|otherwise|either|or)\b")

VERB = _pattern(r" (?:is|was|appears|seems|looks|has|would|should|fits|matches|shows)\b")

_CONCLUDES = _pattern(
    r"(?:^\s?|[,;:] ?|\band |= )(?:therefore|thus|hence|so|(?:in )?conclusion|in summary|overall)\b|"
    r"(?:\b(?:count|total|estimate)(?: is| of|:| =| \|)?|\b(?:is|be):|\bI (?:think|believe) it(?:'s| is)|"
    r", (?:making|leaving|giving))\s*(?:the |thus |about |roughly )?$"
)

_CONCLUDED_AFTER = _pattern(
    r"(?: image| one)?,? (?:(?:is|(?:appears|seems) to be|would be) (?:correct\b|the (?:answer|correct|right|best|"
    r"most (?:appropriate|likely|suitable|accurate|plausible|logical|fitting))\b)|"
    r"(?:\w+ )?(?:in total|in all|altogether))"
)

_CONTRASTS = _pattern(r"\b(?:but|however|yet)\b")

_ADVERBS = "most likely probably indeed definitely therefore thus about approximately around roughly exactly then"

_LEAD_IN = FILLERS.union(f"see count contains shows can should answer option choice point assistant {_ADVERBS}".split())

_BEFORE_AN_ANSWER = FILLERS | {"option", "point"}

_MAX_MENTIONS = 30
"""How many mentions are read from each end of a text. It bounds the time that a looping reply takes."""


class Strength(IntEnum):
    """How surely some words are meant as an answer."""

    BARE_LETTER = 1
    WORDS = 2
    MARKED = 3
    """Such as "(B)", "option B", or a yes or no: words that have no other use."""


@dataclass(frozen=True)
class Mention:
    """A place in the text that names an answer."""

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
    def in_general(self) -> bool:
        """Whether it says how such things are as a rule, and not how this one is."""
        return bool(_IN_GENERAL.search(self.clause[0]))

    @cached_property
    def concluded(self) -> bool:
        """The words that say so may stand on the line before."""
        lead_up = self.text[max(0, self.sentence[0] - 40) : self.sentence[0]].rstrip().rpartition("\n")[2]
        before = f"{lead_up} {self.before}" if lead_up.endswith((":", "Conclusion")) else self.before
        return bool(_CONCLUDES.search(before) or _CONCLUDED_AFTER.match(self.after))

    @property
    def opens_reply(self) -> bool:
        return self.start < _REACH and has_only(self.text[: self.start], _LEAD_IN)

    @property
    def is_item(self) -> bool:
        """Whether it heads a remark on itself, as in "(A) chair: at the back"."""
        return self.stands_alone and self.after.startswith((":", " -", " \u2013", " \u2014")) and not self.is_bare

    @property
    def is_bare(self) -> bool:
        """Whether its sentence says nothing else."""
        return self.stands_alone and not content_stems(self.after)

    @cached_property
    def stands_alone(self) -> bool:
        """Whether it begins a sentence without being its subject: "No, ...", "(B) ...", "Left."."""
        if not has_only(self.before, _BEFORE_AN_ANSWER):
            return False
        if self.strength is Strength.MARKED or self.after.startswith(": "):
            return not VERB.match(self.after)
        # After the first word, a comma often follows a subject: "The dog, on the other hand, ...".
        return not content_stems(self.after if self.start else self.clause[1])

    @property
    def listed(self) -> bool:
        """Whether it is a bare item after a comma, or a marked one after "and"."""
        if self.before.endswith(" and ") and self.strength is Strength.MARKED:
            return not VERB.match(self.after)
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
    kept = _without_overlaps(mentions)
    del kept[_MAX_MENTIONS:-_MAX_MENTIONS]
    for mention in kept:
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
    if "," in gap:
        between -= {"option", "point"}
    if between & _JOINERS:
        return between <= _JOINERS | FILLERS
    if "," in gap and first.answer != second.answer:
        # A bare list, unless the comma ends a phrase: "not on the left, on the right"; "unlike A, B is closer".
        return not between and not VERB.search(text, second.start, second.end + len(" appears"))
    return between <= FILLERS and not VERB.match(gap)
