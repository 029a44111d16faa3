"""Finds where a reply calls something its answer: in a tag, a box, JSON, after a label, or in a block of code."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

_TRIED = 6
"""How many of each rank are tried, from the last one back. It bounds the time that a looping reply takes."""

_VALUE = r""""(?:[^"\\]|\\.)*+"|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]|[^,{}\[\n]++"""

_BRACED = r"(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+"

_WRAPPED = re.compile(
    r"<(?:final_)?answer>((?:[^<]|<(?!/?(?:final_)?answer>))*+)(</(?:final_)?answer>)?|"
    r"<\|begin_of_box\|>((?:[^<]|<(?!\|))*+)(<\|end_of_box\|>)?|"
    rf"\\boxed ?\{{({_BRACED})(\}})|"
    rf"""["'](?:final[_ ]?)?answer["'] ?: ?({_VALUE})(?=\s*+([,}}]))""",
    re.IGNORECASE,
)

_OTHER_KEY = re.compile(
    rf"""["'](?:\w+_)?(?:choice|option|count|prediction|result)["'] ?: ?({_VALUE})""", re.IGNORECASE
)

_JOINS = re.compile(r"(?:[\s$,/]|\\[()\[\]]|\b(?:or|and)\b){0,12}")

_IS = r"(?:is|would be|should be|must be|will be)"

_LABEL = re.compile(
    rf"(?=[acopsgbt])\b(?:answer(?: to (?:the|your|this) question)?"
    rf"(?: {_IS}\b ?:?| ?[:=]| ?(?=\n)| -|(?= \(?(?-i:[A-Z])\b))|"
    rf"(?:option|choice) {_IS}\b ?:?|(?:option|choice):|(?:choose|pick|select|go with)\b ?:?)",
    re.IGNORECASE,
)

_BEST = r"(?:correct|right|best|final|most (?:appropriate|likely|suitable|accurate|plausible|logical|fitting))"

_LEADS_TO = {
    "answer": re.compile(r"(?<!this )(?<!that )(?<!your )\Z", re.IGNORECASE),
    "option": re.compile(rf"(?:\b(?:{_BEST}|my|the) |^ ?)\Z", re.IGNORECASE),
    "verb": re.compile(r"\b(?:I|we)(?:'d|'ll| would| will)? \Z", re.IGNORECASE),
}

_HEADING = re.compile(rf"[\s\d.)-]*(?:(?:the|my|so|therefore|thus|{_BEST}),? )*", re.IGNORECASE)

_IN_DOUBT = re.compile(
    r"^\W*(?:unless|otherwise|alternatively)\b|\bif\b|^\([^)]*\Z|(?:perspective|point of view), the \Z|"
    r"\b(?:maybe|perhaps|whether|another|other|possible|"
    r"incorrect|wrong|second.best|not (?:the|an|\w+ (?:that|the))|(?:first|initial|previous|earlier))[^,]{0,20}\Z",
    re.IGNORECASE,
)

_SENTENCE_START = re.compile(r"(?s).*(?:[.!?] |\n)")

_FENCED = re.compile(r"```[a-z]*+\s*+((?:[^`]|`(?!``))*+)(```)?")


class Declaration(NamedTuple):
    """A part of a reply that is presented as its answer."""

    kind: Literal["wrapped", "heading", "phrase", "code"]
    """What is wrapped, or under a heading, is the answer whatever it holds. The others must begin with one."""
    start: int
    text: str
    """What it declares. After a heading or a phrase, all the rest of the reply."""
    is_closed: bool


def declarations(text: str) -> Iterator[Declaration]:
    """The text's declarations: the firmest first, and of equally firm ones the last."""
    labels = list(filter(None, (_labelled(text, match) for match in [*_LABEL.finditer(text)][-4 * _TRIED :])))
    final = [found for found, is_final in labels if is_final]
    blocks = [Declaration("code", one.start(), one[1], bool(one[2])) for one in [*_FENCED.finditer(text)][-_TRIED:]]
    keys = [Declaration("phrase", found.start(), found[1], True) for found in islice(_OTHER_KEY.finditer(text), 2)]
    others = [found for found, is_final in labels if not is_final]
    for rank in ([*_wrapped(text), *final], keys if len(keys) == 1 else [], others, blocks):
        yield from sorted(rank, key=lambda found: -found.start)[:_TRIED]


def _wrapped(text: str) -> list[Declaration]:
    """The declarations in a tag, a box or JSON. Neighbours are one, as in "\\boxed{A} or \\boxed{B}"."""
    found: list[Declaration] = []
    end = 0
    for match in [*_WRAPPED.finditer(text)][-100:]:
        groups = match.groups()
        inside, closer = next(pair for pair in zip(groups[::2], groups[1::2], strict=True) if pair[0] is not None)
        start = match.start()
        if found and _JOINS.fullmatch(text, end, start):
            _, start, earlier, _ = found.pop()
            inside = f"{earlier}, {inside}"
        # "Put it in <answer></answer>" and "<answer>...</answer>" only echo the instruction.
        if inside.strip(" .\n"):
            found.append(Declaration("wrapped", start, inside, bool(closer)))
        end = match.end()
    return found


def _labelled(text: str, label: re.Match[str]) -> tuple[Declaration, bool] | None:
    """What a label declares, and whether it is called final. None if it is hedged, or speaks of another option."""
    before = _SENTENCE_START.sub("", text[max(0, label.start() - 200) : label.start()], count=1)
    said = label[0].lower()
    if said.startswith("answer"):
        kind = "answer"
    elif said.startswith(("option", "choice")):
        kind = "option"
    else:
        kind = "verb"
    if not _LEADS_TO[kind].search(before) or _IN_DOUBT.search(before) or not text[label.end() :].strip():
        return None
    is_heading = kind == "answer" and said.rstrip(" :") == "answer" and bool(_HEADING.fullmatch(before))
    declaration = Declaration("heading" if is_heading else "phrase", label.start(), text[label.end() :], False)
    return declaration, kind == "answer" and before.lower().endswith("final ")
