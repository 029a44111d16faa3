"""What a question is about, so that a reader can tell an answer from a remark on something else."""

import re
from dataclasses import dataclass

from spatialtests.reading.claims import Claim
from spatialtests.reading.words import content_stems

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
_BEFORE_LANDMARK = re.compile(r"relative to|in relation to|with respect to|compared \w+|(?:left|right|front) of")


@dataclass(frozen=True)
class Topic:
    stems: set[str]
    subject: set[str]
    landmark: set[str]
    """In "Where is the dog relative to the cat?", the dog is the subject and the cat the landmark."""

    @classmethod
    def of(cls, question: str) -> "Topic":
        last_clause = re.split(r"[,\n]", question.lower())[-1]
        subject, *rest = map(content_stems, _BEFORE_LANDMARK.split(last_clause, maxsplit=1))
        landmark = rest[0] if rest else set()
        return cls(content_stems(question), subject - landmark - _DIRECTIONS, landmark - subject)

    def relevance(self, claim: Claim) -> int:
        """How many of the question's stems the claim's clause repeats."""
        return len(self.stems & content_stems(" ".join(claim.clause)))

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
