"""Decides which one answer a reply commits to, for every kind of answer."""

import re
from collections.abc import Iterable, Sequence

from spatialtests.reading.claims import Claim, Mention, Strength, find_claims
from spatialtests.reading.topic import Topic
from spatialtests.records import Answer

_RETRACTS = re.compile(
    r"[.!?,;\n-] ?(?:but |no,? |oh,? )?(?:"
    r"(?P<for_good>wait(?=[,.!]| no| let)|on second thought|correction:|scratch that|"
    r"that(?:'s| is) (?:wrong|incorrect))|actually(?=,| it| the| no| yes)|I mean\b|sorry,)",
    re.IGNORECASE,
)
_GIVES_UP = re.compile(
    r"(?:\b(?:cannot|unable to|impossible to|not possible to|difficult to|hard to)|\bcan't|\bcan not) "
    r"(?:\w+ ){0,2}(?:tell|say|determine|determined|answer|decide|count|know)\b|"
    r"\b(?:not sure|don't know|do not know|none of the (?:above|options|choices))\b",
    re.IGNORECASE,
)
_SAW_NO_IMAGE = re.compile(
    r"(?:\bno|(?:not|n't|unable to) (?:see|view|access)) (?:(?:the|an|any|your|attached|provided) )*"
    r"(?:image|photo|picture)s?(?=[.,!]|$| (?:attached|provided|w(?:as|ere)|ha(?:s|ve)|here|you|to|in (?:our|your)))",
    re.IGNORECASE | re.MULTILINE,
)


def settle(
    text: str, mentions: Iterable[Mention], *, question: str, cut_short: bool, adds_up: bool = False
) -> Answer | None:
    """The answer that `text` gives, or None where it gives none or several.

    Where answers `adds_up`, saying one twice is no agreement: "one red ball and one blue ball".
    """
    claims = _not_withdrawn(text, find_claims(text, mentions))
    claims = [claim for claim in claims if not (claim.denied or claim.wondered_about)]
    if any(claim.declared for claim in claims):
        return _declared(claims)
    if _SAW_NO_IMAGE.search(text):
        return None

    topic = Topic.of(question)
    claims = [claim for claim in claims if claim.stands_alone or not topic.is_beside_the_point(claim)]
    outright = [claim for claim in claims if claim.stands_alone and not _GIVES_UP.search(claim.after)]
    opens = bool(outright) and outright[0].opens_reply
    if cut_short:
        # Anything else may be thinking aloud, or a walk through the options, whose end was lost.
        stated = opens and not outright[0].after.startswith((":", " -"))
        return _agreed(outright, rivals=claims) if stated else None

    concluded = [claim for claim in claims if claim.concluded]
    conclusion = [claim for claim in claims if claim.sentence >= concluded[-1].sentence] if concluded else []
    best = _most_relevant(conclusion or claims, topic)
    if opens or (outright and not conclusion):
        second_thoughts = [claim for claim in best if conclusion and len(claim.answers) == 1]
        return _agreed(outright + second_thoughts, rivals=claims)
    if not best or _gives_up(text, best) or (adds_up and not conclusion and _may_be_a_part(best, claims, topic)):
        return None
    return _agreed(best, rivals=conclusion or claims)


def _not_withdrawn(text: str, claims: list[Claim]) -> list[Claim]:
    """After "wait", nothing before it stands. "Actually" withdraws it only if another answer follows."""
    until = 0
    for retraction in _RETRACTS.finditer(text):
        if retraction["for_good"] or (claims and claims[-1].start >= retraction.end()):
            until = retraction.end()
    return [claim for claim in claims if claim.start >= until]


def _declared(claims: Sequence[Claim]) -> Answer | None:
    """The last declaration withdraws all before it, unless it only offers another possibility."""
    last = next(claim for claim in reversed(claims) if claim.declared)
    later = [claim for claim in claims if claim.start > last.start]
    final = [claim for claim in claims if claim.declared or claim.stands_alone] if last.hedged else [last]
    # "The answer is:" before a list of all the options declares none of them.
    next_line = [claim for claim in later[:1] if claim.stands_alone and claim.start <= last.sentence[1] + 1]
    return _agreed(final + next_line, rivals=later)


def _agreed(claims: Sequence[Claim], *, rivals: Sequence[Claim]) -> Answer | None:
    """The answer of these claims, if they all give the same one and no rival keeps another open."""
    answers = {answer for claim in claims for answer in claim.answers}
    if len(answers) != 1:
        return None
    strength = min(claim.strength for claim in claims)
    for rival in (rival for rival in rivals if rival.answers != answers):
        contrasts = rival.contrasted and rival.sentence == claims[-1].sentence and rival.start > claims[-1].start
        if (rival.hedged or rival.listed or contrasts) and (rival.strength >= strength or rival.stands_alone):
            return None
    return answers.pop()


def _most_relevant(claims: Sequence[Claim], topic: Topic) -> list[Claim]:
    """The plainest claims, and of those the ones that speak most to the question."""
    ranks = [(claim.plainness, topic.relevance(claim)) for claim in claims]
    top = max(ranks, default=None)
    best = [claim for claim, rank in zip(claims, ranks, strict=True) if rank == top]
    if best and best[0].opens_reply and topic.relevance(best[0]):
        # "There are three people. Two people stand ...": what follows a direct answer explains it.
        end = best[0].end + len(best[0].after.partition(":")[0])
        return [claim for claim in best if claim.start < end]
    return best


def _gives_up(text: str, claims: Sequence[Claim]) -> bool:
    """Whether the reply ends in doubt. An earlier doubt can be overcome, but not by a passing letter."""
    return bool(_GIVES_UP.search(text, 0 if claims[0].strength is Strength.BARE_LETTER else claims[-1].end))


def _may_be_a_part(best: Sequence[Claim], claims: Sequence[Claim], topic: Topic) -> bool:
    """Whether the best count is one of several, or follows a first count that uses another word for the things."""
    first = claims[0]
    renamed = first.opens_reply and first.sentence != best[0].sentence and not topic.relevance(first)
    return len(best) > 1 or (renamed and first.answers != best[0].answers)
