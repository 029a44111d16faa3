"""Decides which one answer a span of prose commits to, given where it mentions answers."""

import re
from collections.abc import Callable, Iterable, Sequence

from spatialtests.reading.claims import Claim, Mention, Strength, find_claims
from spatialtests.reading.conclusion import Finding, Span, concluded_answer
from spatialtests.reading.topic import Topic
from spatialtests.reading.words import content_stems, without_markup
from spatialtests.records import Answer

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
    if len(text) <= _OPENING + _ENDING:
        return text
    # Cut at spaces, so that no half of a number is left.
    return f"{text[:_OPENING].rpartition(' ')[0]}\n\n{re.sub(r'^[^.]*[.] ', '', text[-_ENDING:].partition(' ')[2])}"


def settle(span: Span, mentions: Iterable[Mention], *, question: str, adds_up: bool = False) -> Finding[Answer] | None:
    """None if it asserts no answer. Where answers add up, saying one twice is no agreement: "one red and one blue"."""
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
    answer = _agreed(decisive, rivals=[one for one in claims if not decisive or _contends(one, decisive, claims)])
    return Finding(answer, any(one.is_bare or one.concluded or topic.is_all_said_by(one) for one in decisive))


def _opening(text: str, claims: Sequence[Claim]) -> Finding[Answer] | None:
    """The answer with which a declaration begins, unless it goes on to offer another."""
    if not (claims and claims[0].opens_reply):
        return None
    first, *later = (one for one in claims if "\n\n" not in text[claims[0].end : one.start])
    # "The answer is:" before a list of all the options declares none of them.
    listed = [one for one in later[:1] if one.is_bare and one.start <= first.sentence[1] + 1]
    rivals = [one for one in later if one.sentence == first.sentence or _OFFERS_ANOTHER.match(one.before)]
    return Finding(_agreed([first, *listed], rivals=rivals), is_outright=True)


def _decisive(span: Span, claims: Sequence[Claim], topic: Topic, *, adds_up: bool) -> list[Claim]:
    """The claims that give the answer: an opening, a conclusion, a sentence of its own, or the most relevant."""
    alone = [one for one in claims if one.stands_alone and not _GIVES_UP.search(one.after)]
    opens = bool(alone) and alone[0].opens_reply
    if span.cut_short:
        # Anything else may be thinking aloud, or a walk through the options, whose end was lost.
        return alone if opens and not alone[0].after.startswith((":", " -")) else []
    if opens and alone[0].is_bare:  # What follows may go through the other options, or answer invented questions.
        alone = [one for one in alone if one.is_bare and not span.text[: one.start].endswith("? ")] or alone
    conclusion = _conclusion(claims)
    best = _most_relevant(conclusion or claims, topic)
    if opens and not (conclusion and len({one.sentence for one in alone}) > 2):
        return alone + [one for one in best if conclusion and len(one.answers) == 1]
    if alone and (not conclusion or (alone[-1].is_bare and alone[-1].start > conclusion[0].start)):
        return [one for one in alone if not conclusion or one.start > conclusion[0].start]
    if adds_up and _may_be_a_part(best, claims, topic):
        return []
    return [] if _is_left_in_doubt(span.text, best, claims, topic) else best


def _without_asides(claims: Sequence[Claim], topic: Topic) -> list[Claim]:
    """Nor a walk through the options. After a direct answer, a conclusion on other things is an aside too."""
    kept = [one for one in claims if one.stands_alone or not (one.in_general or topic.is_beside_the_point(one))]
    items = [one for one in kept if one.is_item]
    if len(items) > 1 and (others := [one for one in kept if not any(one.sentence == it.sentence for it in items)]):
        kept = others
    first = kept[0] if kept else None
    is_answered = first and topic.relevance(first) and (first.opens_reply or topic.is_all_said_by(first))
    return [one for one in kept if not (is_answered and one.concluded and topic.is_about_something_else(one))]


def _conclusion(claims: Sequence[Claim]) -> list[Claim]:
    """The claims from the last concluding sentence on."""
    concluded = [one for one in claims if one.concluded]
    return [one for one in claims if one.sentence >= concluded[-1].sentence] if concluded else []


def _contends(rival: Claim, decisive: Sequence[Claim], claims: Sequence[Claim]) -> bool:
    """What was weighed before a conclusion is settled by it."""
    return rival.sentence >= decisive[0].sentence or not any(one.concluded for one in claims)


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
    """A doubt that comes before the answer is overcome by a conclusion, and never by a passing letter."""
    first, before = best[0], text[: best[0].start]
    if first.concluded:  # "So" may also bring in a consequence of the answer that went before.
        rivals = (one for one in claims if one.start < first.start and one.answers != first.answers)
        is_a_quantity = not isinstance(first.mentions[0].answer, str)
        has_strayed = is_a_quantity and not (topic.is_all_said_by(first) or "= thus" in first.before)
        if has_strayed and any(topic.relevance(one) > topic.relevance(first) for one in rivals):
            return True
    elif _DEPENDS.search(before) or topic.is_missed_in(before):
        return True
    in_passing = first.strength is Strength.BARE_LETTER and not first.concluded
    return bool(_GIVES_UP.search(text, 0 if in_passing else best[-1].end))


def _may_be_a_part(best: Sequence[Claim], claims: Sequence[Claim], topic: Topic) -> bool:
    """Whether the best count is one of several, is added to or narrowed, or follows one that renames the things."""
    first, chosen = claims[0], best[0]
    unsaid = topic.stems - content_stems(" ".join(chosen.clause))
    parts = (one for one in claims if one.start > chosen.start and _OF_THOSE.match(one.after))
    if any(one.answers != chosen.answers and unsaid & content_stems(one.clause[1]) for one in parts):
        return True
    renamed = first.opens_reply and first.sentence != chosen.sentence and not topic.relevance(first)
    is_one_of_several = len(best) > 1 or (renamed and first.answers != chosen.answers) or _ADDS.match(chosen.after)
    return bool(is_one_of_several) and not any(one.concluded for one in claims)
