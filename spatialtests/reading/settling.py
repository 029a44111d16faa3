"""Decides which one answer a reply commits to, for every kind of answer."""

import re
from collections.abc import Iterable, Sequence

from spatialtests.reading.claims import Claim, Mention, Strength, find_claims
from spatialtests.reading.words import content_stems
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


def settle(text: str, mentions: Iterable[Mention], *, question: str, cut_short: bool) -> Answer | None:
    """The answer that `text` gives, or None where it gives none or several."""
    asked = content_stems(question)
    claims = _not_withdrawn(text, find_claims(text, mentions))
    claims = [claim for claim in claims if not (claim.denied or claim.wondered_about)]

    if declared := [claim for claim in claims if claim.declared]:
        # A later declaration withdraws an earlier one, unless it only offers another possibility.
        later = [claim for claim in claims if claim.start >= declared[-1].start]
        final = declared if declared[-1].hedged else declared[-1:]
        # "The answer is:" before a list of all the options declares none of them.
        next_line = [claim for claim in later[1:2] if claim.stands_alone and claim.start <= later[0].sentence[1] + 1]
        return _agreed(final + next_line, unless_hedged_by=later)

    claims = [claim for claim in claims if claim.stands_alone or not claim.turns_around(asked)]
    outright = [claim for claim in claims if claim.stands_alone]
    if cut_short:
        # The rest may be thinking aloud, whose conclusion was lost.
        return _agreed(outright, unless_hedged_by=claims) if outright and outright[0].opens_reply else None

    concluded = [claim for claim in claims if claim.concluded]
    conclusion = [claim for claim in claims if claim.sentence >= concluded[-1].sentence] if concluded else []
    if outright and (outright[0].opens_reply or not conclusion):
        second_thoughts = [claim for claim in _most_relevant(conclusion, asked) if len(claim.answers) == 1]
        return _agreed(outright + second_thoughts, unless_hedged_by=claims)
    best = _most_relevant(conclusion or claims, asked)
    return None if _gives_up(text, best) else _agreed(best, unless_hedged_by=conclusion or claims)


def _not_withdrawn(text: str, claims: list[Claim]) -> list[Claim]:
    """After "wait", nothing before it stands. "Actually" withdraws it only if another answer follows."""
    until = 0
    for retraction in _RETRACTS.finditer(text):
        if retraction["for_good"] or (claims and claims[-1].start >= retraction.end()):
            until = retraction.end()
    return [claim for claim in claims if claim.start >= until]


def _agreed(claims: Sequence[Claim], *, unless_hedged_by: Sequence[Claim] = ()) -> Answer | None:
    """The answer of these claims, if they all give the same one and no rival is kept open."""
    answers = {answer for claim in claims for answer in claim.answers}
    if len(answers) != 1:
        return None
    strength = min(claim.strength for claim in claims)
    rivals = (claim for claim in unless_hedged_by if claim.answers != answers)
    if any((rival.hedged or rival.listed) and (rival.strength >= strength or rival.stands_alone) for rival in rivals):
        return None
    return answers.pop()


def _most_relevant(claims: Sequence[Claim], asked: set[str]) -> list[Claim]:
    """The plainest claims, and of those the ones that speak most to the question."""
    ranks = [(claim.strength, claim.relevance(asked)) for claim in claims]
    top = max(ranks, default=None)
    best = [claim for claim, rank in zip(claims, ranks, strict=True) if rank == top]
    if best and best[0].opens_reply and best[0].relevance(asked):
        # "There are three people. Two people stand ...": what follows a direct answer explains it.
        return [claim for claim in best if claim.sentence == best[0].sentence]
    return best


def _gives_up(text: str, claims: Sequence[Claim]) -> bool:
    """Whether the reply ends in doubt. An earlier doubt can be overcome, but not by a passing letter."""
    if not claims:
        return True
    return bool(_GIVES_UP.search(text, 0 if claims[0].strength is Strength.BARE_LETTER else claims[-1].end))
