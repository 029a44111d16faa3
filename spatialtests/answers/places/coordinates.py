"""Finds the list of places that a reply gives as its answer."""

import re
from functools import lru_cache
from itertools import accumulate

from spatialtests.answers.places.syntaxes import WrittenPlace, places_in
from spatialtests.answers.reading.claims import Mention
from spatialtests.answers.reading.conclusion import Finding, Span, concluded_answer
from spatialtests.answers.reading.prose import settle
from spatialtests.answers.reading.topic import Topic
from spatialtests.answers.reading.words import content_stems

_Places = tuple[WrittenPlace, ...]

_LABELS = re.compile(
    r"""```\w*|\A[^<>]*+>[^<>]*+</points?>|"[^"\n]*+"|'[^'\n]*+'|"""
    r"""<(?:ref|\|object_ref_start\|)>[^<]*+|>[^<>]*+</points?>|<[^<>]*+>|[^<>]*+>|<[^<>]*+"""
)

_ITEM = re.compile(r"\n\s*+(?:[0-9]++[.)]|[-\u2022]|(?:point|step) [0-9]++|(?= \w))[^\n]*+\Z", re.IGNORECASE)

_PARTS_LISTS = re.compile(
    r"[.!?]\s|\b(?:not|no|so|but|than|therefore|thus|near|beside|next|of|is|rather|pixels?|normali[sz]ed)\b",
    re.IGNORECASE,
)

_LINE_LABEL = re.compile(r"[-\u2022\w .)]+: ?")

_PARTS_OF_A_PLACE = content_stems(
    "point box corner top bottom left right upper lower center start end step waypoint first second third last"
)

_LANDMARK = re.compile(r"\b(?:between|beside|near|next to|(?:left|right|front) of) (?:\w+ ){1,3}(?:at )?\Z")

_MAX_LISTS = 20

_PLACEHOLDER = "PLACE"


@lru_cache(maxsize=1)  # A diagnosis reads one reply in every frame.
def concluded_places(reply: str, question: str, wanted: str, *, cut_short: bool, boxes: bool) -> _Places:
    topic = Topic.of(question)

    def read(span: Span) -> Finding[_Places] | None:
        text = re.sub(r"\\[ ,;]", " ", span.text).strip().removeprefix(":")
        found = [place for place in places_in(text, boxes=boxes) if boxes or not place.is_box]
        lists = _lists(text, [place for place in found if place.is_box == (wanted == "box")] or found)
        if not lists:
            return None
        if len(lists) <= _MAX_LISTS:
            lists = [part for places in lists for part in _by_label(text, places, topic)]
        opens = not content_stems(_LABELS.sub("", text[: found[0].span[0]][:300])) - {"point", "box", "json"}
        if span.cut_short:  # What was cut off might have added to a list, or withdrawn it.
            is_whole = len(lists) == 1 and lists[0][-1].span[1] <= _end_of_opening_list(text)
            return Finding(lists[0] if is_whole else None, opens)
        if span.is_declared:
            return Finding(lists[0], is_outright=True) if opens else None
        if len(lists) > 1:
            return _among(text, lists, question)
        before = text[: found[0].span[0]][-400:]
        is_outright = opens or content_stems(before.rpartition(". ")[2]) <= topic.stems
        return Finding(None) if topic.is_missed_in(before) and not is_outright else Finding(lists[0], is_outright)

    return concluded_answer(reply, read, question=question, cut_short=cut_short) or ()


def _lists(text: str, places: list[WrittenPlace]) -> list[_Places]:
    lists: list[list[WrittenPlace]] = []
    for place in places:
        if lists and _continues(text[lists[-1][-1].span[1] : place.span[0]]):
            lists[-1].append(place)
        else:
            lists.append([place])
    return list(map(tuple, lists))


def _by_label(text: str, places: _Places, topic: Topic) -> list[_Places]:
    """The list, or its places one by one if their lines name different things, such as "Mug:" and "Laptop:"."""
    leads = [text[max(0, place.span[0] - 100) : place.span[0]].rpartition("\n")[2] for place in places[:_MAX_LISTS]]
    if not all(_LINE_LABEL.fullmatch(lead) for lead in leads):
        return [places]
    labels = [{stem for stem in content_stems(lead) if stem.isalpha()} - _PARTS_OF_A_PLACE for lead in leads]
    is_one_kind = set.intersection(*labels) and len({len(label & topic.stems) for label in labels}) == 1
    return [places] if is_one_kind or not all(labels) else [(place,) for place in places]


def _continues(gap: str) -> bool:
    """Whether only commas, labels or a bullet lie between two places."""
    if len(gap) > 400:
        return False
    bare = _LABELS.sub("", gap)
    if "\n" in bare and bare.count("[") != bare.count("]") and "{" not in bare:
        return False
    item = _ITEM.search(bare)
    if item and "\n" not in bare[: item.start()].strip():
        return True
    return len(re.findall(r"[^\W\d]+", bare)) <= 4 and not _PARTS_LISTS.search(bare)


def _among(text: str, lists: list[_Places], question: str) -> Finding[_Places]:
    """The list that the prose settles on, weighed as any other answers are. Equal lists agree."""
    if len(lists) > _MAX_LISTS:
        return Finding(None)
    numbers = [[place.numbers for place in places] for places in lists]
    prose, position = "", 0
    mentions: list[Mention] = []
    for one, written in zip(lists, numbers, strict=True):
        prose += _LABELS.sub("", text[position : one[0].span[0]][-400:])
        if not (_LANDMARK.search(prose[-60:]) and mentions):
            mentions.append(Mention(len(prose), len(prose) + len(_PLACEHOLDER), numbers.index(written)))
        prose, position = prose + _PLACEHOLDER, one[-1].span[1]
    prose += _LABELS.sub("", text[position : position + 400])
    found = settle(Span(prose, False, False), mentions, question=question)
    return Finding(lists[found.answer], found.is_outright) if found and isinstance(found.answer, int) else Finding(None)


def _end_of_opening_list(text: str) -> int:
    """Where the list that opens the text ends, or 0 if there is none or it never closes."""
    depths = accumulate((bracket[0] == "[") - (bracket[0] == "]") for bracket in re.finditer(r"[\[\]]", text))
    ends = (bracket.end() for bracket, depth in zip(re.finditer(r"[\[\]]", text), depths, strict=True) if not depth)
    return next(ends, 0) if text.startswith("[") else 0
