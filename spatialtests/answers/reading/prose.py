"""Decides which one answer a span of prose commits to, given where it mentions answers."""

import re
from collections.abc import Callable, Iterable, Sequence

from spatialtests.answers.form import Answer
from spatialtests.answers.reading.claims import Claim, Mention, Strength, find_claims
from spatialtests.answers.reading.conclusion import Finding, Span, concluded_answer
from spatialtests.answers.reading.topic import Topic
from spatialtests.answers.reading.words import content_stems, without_markup

_OPENING, _ENDING = 600, 1800
"""The characters that are read at each end of a long span. A conclusion does not stand in the middle."""

_GIVES_UP = re.compile(
    r"(?:\b(?:cannot|unable to|impossible to|not possible to|difficult to|hard to|not (?:let|allow) me)|"
    r"\bcan't|\bcan not) "
    r"(?:\w+ ){0,2}(?:tell|say|determine|determined|answer|decide|count|know|judge|measure|estimate)\b|"
    r"\b(?:not sure|don't know|do not know|times (?:that|as)|twice (?:that|as)|"
    r"(?:need more|not enough|insufficient) information|"
    r"none of (?:these|them correctly|the (?:\w+ )?(?:above|options|choices)))\b",
    re.IGNORECASE,
)

_SAW_NO_IMAGE = re.compile(
    r"(?:\bno|(?:not|n't|unable to) (?:see|view|access)) (?:(?:the|an|any|your|attached|provided) )*"
    r"(?:image|photo|picture)s?(?=[.,!]|$| (?:attached|provided|w(?:as|ere)|ha(?:s|ve)|here|you|to|in (?:our|your)))",
    re.IGNORECASE | re.MULTILINE,
)

_DEPENDS = re.compile(r"\bit depends\b", re.IGNORECASE)

_ADDS = re.compile(
    r"[^:]*?(?:\bplus\b|\band (?:\w+ (?:more|other|additional)|another|a (?:second|third|fourth|fifth))\b)"
)

_OF_THOSE = re.compile(r" of (?:them|those|these|which)\b")

_OFFERS_ANOTHER = re.compile(r"\W*(?:or|alternatively|another|otherwise)\b", re.IGNORECASE)


def answer_in(
    reply: str,
    mentions: Callable[[Span], Iterable[Mention]],
    *,
    question: str,
    cut_short: bool,
    respell: Callable[[str], str] = str,
    adds_up: bool = False,
) -> Answer | None:
    """The reply's conclusion, for a form that can find its answers in clean prose. `respell` comes before cleaning."""

    def read(span: Span) -> Finding[Answer] | None:
        span = span._replace(text=without_markup(respell(abridged(span.text))))
        return settle(span, mentions(span), question=question, adds_up=adds_up)

    return concluded_answer(reply, read, question=question, cut_short=cut_short)


def abridged(text: str) -> str:
    """The opening and the ending of a long text."""
    if len(text) <= _OPENING + _ENDING:
        return text
    # Cut at spaces, so that no half of a number is left.
    return f"{text[:_OPENING].rpartition(' ')[0]}\n\n{re.sub(r'^[^.]*[.] ', '', text[-_ENDING:].partition(' ')[2])}"


def settle(span: Span, mentions: Iterable[Mention], *, question: str, adds_up: bool = False) -> Finding[Answer] | None:
    """The answer that a span asserts, if any. Where answers add up, a repeat is no agreement: "one red, one blue"."""
    claims = [claim for claim in find_claims(span.text, mentions) if not (claim.denied or claim.wondered_about)]
    if span.is_declared:
        return _opening(span.text, claims)
    topic = Topic.of(question)
    claims = _without_asides(claims, topic)
    if not claims:
        return None
    if _SAW_NO_IMAGE.search(span.text):
        return Finding(None)
    decisive = _decisive(span, claims, topic, adds_up=adds_up)
    answer = _agreed(decisive, rivals=[claim for claim in claims if not decisive or _contends(claim, decisive, claims)])
    return Finding(answer, any(claim.is_bare or claim.concluded or topic.is_all_said_by(claim) for claim in decisive))


def _opening(text: str, claims: Sequence[Claim]) -> Finding[Answer] | None:
    """The answer with which a declaration begins, unless it goes on to offer another."""
    if not (claims and claims[0].opens_reply):
        return None
    first, *later = (claim for claim in claims if "\n\n" not in text[claims[0].end : claim.start])
    # "The answer is:" before a list of all the options declares none of them.
    listed = [claim for claim in later[:1] if claim.is_bare and claim.start <= first.sentence[1] + 1]
    rivals = [claim for claim in later if claim.sentence == first.sentence or _OFFERS_ANOTHER.match(claim.before)]
    return Finding(_agreed([first, *listed], rivals=rivals), is_outright=True)


def _decisive(span: Span, claims: Sequence[Claim], topic: Topic, *, adds_up: bool) -> list[Claim]:
    """The claims that give the answer: an opening, a conclusion, a sentence of its own, or the most relevant."""
    alone = [claim for claim in claims if claim.stands_alone and not _GIVES_UP.search(claim.after)]
    opens = bool(alone) and alone[0].opens_reply
    if span.cut_short:
        # Anything else may be thinking aloud, or a walk through the options, whose end was lost.
        return alone if opens and not alone[0].after.startswith((":", " -")) else []
    if opens and alone[0].is_bare:  # What follows may go through the other options, or answer invented questions.
        alone = [claim for claim in alone if claim.is_bare and not span.text[: claim.start].endswith("? ")] or alone
    conclusion = _conclusion(claims)
    best = _most_relevant(conclusion or claims, topic)
    if opens and not (conclusion and len({claim.sentence for claim in alone}) > 2):
        return alone + [claim for claim in best if conclusion and len(claim.answers) == 1]
    if alone and (not conclusion or (alone[-1].is_bare and alone[-1].start > conclusion[0].start)):
        return [claim for claim in alone if not conclusion or claim.start > conclusion[0].start]
    if adds_up and _may_be_a_part(best, claims, topic):
        return []
    return [] if _is_left_in_doubt(span.text, best, claims, topic) else best


def _without_asides(claims: Sequence[Claim], topic: Topic) -> list[Claim]:
    """The claims without asides: a walk through the options, or a conclusion on other things after an answer."""
    kept = [one for one in claims if one.stands_alone or not (one.in_general or topic.is_beside_the_point(one))]
    items = [claim for claim in kept if claim.is_item]
    if len(items) > 1:
        kept = [claim for claim in kept if not any(claim.sentence == item.sentence for item in items)] or kept
    first = kept[0] if kept else None
    is_answered = first and topic.relevance(first) and (first.opens_reply or topic.is_all_said_by(first))
    return [claim for claim in kept if not (is_answered and claim.concluded and topic.is_about_something_else(claim))]


def _conclusion(claims: Sequence[Claim]) -> list[Claim]:
    """The claims from the last concluding sentence on."""
    concluded = [claim for claim in claims if claim.concluded]
    return [claim for claim in claims if claim.sentence >= concluded[-1].sentence] if concluded else []


def _contends(rival: Claim, decisive: Sequence[Claim], claims: Sequence[Claim]) -> bool:
    """Whether a rival claim still counts. What was weighed before a conclusion is settled by it."""
    return rival.sentence >= decisive[0].sentence or not any(claim.concluded for claim in claims)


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
    ranks = [(claim.concluded, claim.plainness, topic.relevance(claim)) for claim in claims]
    top = max(ranks)
    best = [claim for claim, rank in zip(claims, ranks, strict=True) if rank == top]
    if best[0].opens_reply and topic.relevance(best[0]):
        # "There are three people. Two people stand ...": what follows a direct answer explains it.
        end = best[0].end + len(best[0].after.partition(":")[0])
        return [claim for claim in best if claim.start < end]
    return best


def _is_left_in_doubt(text: str, best: Sequence[Claim], claims: Sequence[Claim], topic: Topic) -> bool:
    """Whether the reply doubts its answer. A conclusion overcomes an earlier doubt, and a passing letter does not."""
    first, before = best[0], text[: best[0].start]
    if first.concluded:  # "So" may also bring in a consequence of the answer that went before.
        rivals = (claim for claim in claims if claim.start < first.start and claim.answers != first.answers)
        is_a_quantity = not isinstance(first.mentions[0].answer, str)
        has_strayed = is_a_quantity and not (topic.is_all_said_by(first) or "= thus" in first.before)
        if has_strayed and any(topic.relevance(claim) > topic.relevance(first) for claim in rivals):
            return True
    elif _DEPENDS.search(before) or topic.is_missed_in(before):
        return True
    in_passing = first.strength is Strength.BARE_LETTER and not first.concluded
    return bool(_GIVES_UP.search(text, 0 if in_passing else best[-1].end))


def _may_be_a_part(best: Sequence[Claim], claims: Sequence[Claim], topic: Topic) -> bool:
    """Whether the best count is one of several, is added to or narrowed, or follows one that renames the things."""
    first, chosen = claims[0], best[0]
    unsaid = topic.stems - content_stems(" ".join(chosen.clause))
    parts = (claim for claim in claims if claim.start > chosen.start and _OF_THOSE.match(claim.after))
    if any(claim.answers != chosen.answers and unsaid & content_stems(claim.clause[1]) for claim in parts):
        return True
    renamed = first.opens_reply and first.sentence != chosen.sentence and not topic.relevance(first)
    is_one_of_several = len(best) > 1 or (renamed and first.answers != chosen.answers) or _ADDS.match(chosen.after)
    return bool(is_one_of_several) and not any(claim.concluded for claim in claims)
