"""What a question is about, so that a reader can tell an answer from a remark on something else."""

import re
from dataclasses import dataclass
from functools import lru_cache

from spatialtests.answers.reading.claims import Claim
from spatialtests.answers.reading.conclusion import plain_text
from spatialtests.answers.reading.words import content_stems

_OPPOSITES = (
    ("closer closest close near foreground", "farther farthest far background"),
    ("larger largest", "smaller smallest"),
    ("taller tallest longer longest higher highest", "shorter shortest lower lowest"),
    ("wider widest thicker thickest", "narrower narrowest thinner thinnest"),
    ("darker darkest", "lighter lightest brighter brightest"),
    ("left", "right"),
)

_POLES = [(set(one.split()), set(other.split())) for pair in _OPPOSITES for one, other in (pair, pair[::-1])]

_DIRECTIONS = frozenset(["left", "right", "front", "behind", "above", "below", "top", "under"])

_NEUTRAL = content_stems(
    "see count really no about approximately around roughly away apart total all altogether so therefore thus hence "
    "estimate making leaving giving must"
)

_ABSENT = re.compile(r"(?:not|n't) (?:see|find) (?:an?|the|any) ((?:(?!in |here|anywhere)\w+ ?){1,3})", re.IGNORECASE)

_COUNTED = re.compile(r"how many ((?:[\w-]+ ){1,3}?)(?:are|is|can|do|does|in|on|at)\b", re.IGNORECASE)

_BEFORE_LANDMARK = re.compile(r"relative to|in relation to|with respect to|compared \w+|(?:left|right|front) of")


@dataclass(frozen=True)
class Topic:
    """The word stems of a question, and the parts that they play in it."""

    stems: set[str]
    subject: set[str]
    landmark: set[str]
    """In "Where is the dog relative to the cat?", the dog is the subject and the cat the landmark."""
    counted: set[str]
    """The words after "how many"."""

    @classmethod
    @lru_cache(maxsize=8)
    def of(cls, question: str) -> "Topic":
        question = plain_text(question)
        last_clause = re.split(r"[,\n]", question.lower())[-1]
        subject, *rest = map(content_stems, _BEFORE_LANDMARK.split(last_clause, maxsplit=1))
        landmark = rest[0] if rest else set()
        counted = content_stems(" ".join(_COUNTED.findall(question)))
        return cls(content_stems(question), subject - landmark - _DIRECTIONS, landmark - subject, counted)

    def relevance(self, claim: Claim) -> int:
        """How many of the question's stems the claim's clause repeats. Those of what is counted count twice."""
        said = content_stems(" ".join(claim.clause))
        return len(self.stems & said) + len(self.counted & said)

    def is_all_said_by(self, claim: Claim) -> bool:
        """Whether the claim's clause has only the question's words, as "the goat is nearer" has."""
        related = self.stems.union(*(pole for pole, _ in _POLES if self.stems & pole))
        return content_stems(" ".join(claim.clause)) <= related | _NEUTRAL

    def is_missed_in(self, text: str) -> bool:
        """Whether the text says that what the question is about is not to be seen."""
        return any(set() < content_stems(thing) <= self.stems for thing in _ABSENT.findall(text))

    def is_about_something_else(self, claim: Claim) -> bool:
        """Whether other things than the question's follow it, as in "23 masts in total"."""
        things = content_stems(claim.clause[1]) - _NEUTRAL
        return bool(things) and not self.relevance(claim)

    def is_beside_the_point(self, claim: Claim) -> bool:
        """Whether it says "farther" where the question says "closer", or places the landmark, not the subject."""
        before, own = content_stems(claim.clause[0]), content_stems(claim.text[claim.start : claim.end])
        if own & _DIRECTIONS and before & self.landmark and not before & self.subject:
            return True
        around = before | content_stems(claim.clause[1])
        return any(
            self.stems & pole and not self.stems & opposite and around & opposite and not (around | own) & pole
            for pole, opposite in _POLES
        )
