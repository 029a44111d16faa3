"""Sets aside what a reply holds beside its answer: its reasoning, and what it writes after its turn has ended."""

import re
from functools import lru_cache
from itertools import islice

from spatialtests.answers.reading.marks import MARK, TagMark

THINK, END_THINK = "<think>", "</think>"

# OpenAI's harmony format names channels, and has no closing mark. A server may have dropped its special tokens.
_HARMONY_OPENS = re.compile(
    r"\s*+(?:(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)<\|message\|>|analysis(?=[A-Z]))"
)

_HARMONY_FINAL = re.compile(r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>|assistantfinal")

_SPEAKER = re.compile(r"\A\s*+<[^<>\s]{1,30}>(?:assistant|model)\n")

_DECLARED = re.compile(r"<answer>|\\boxed", re.IGNORECASE)

_HAS_WORDS = re.compile(r"[^\W\d_]{2}")

_MAX_MARKS = 2000

_mark = lru_cache(maxsize=1024)(TagMark.of)


def after_reasoning(text: str, *, cut_short: bool = False) -> str | None:
    """The last part of the reply's own turn that is no reasoning, or None if the reasoning never ended."""
    text = own_turn(text)
    blocks, unclosed = _reasoning_blocks(text, cut_short=cut_short)
    if unclosed is not None:
        return None if cut_short else _declared_at_the_end(text[unclosed:])
    if not blocks:
        return text
    edges = [0, *(edge for block in blocks for edge in block[:2]), len(text)]
    for start, end in reversed(list(zip(edges[::2], edges[1::2], strict=True))):
        if MARK.sub("", text[start:end]).strip():
            return text[start:end]
    start, end, is_named = blocks[-1]
    return (_declared_at_the_end(text[start:end]) or "") if is_named else text[start:end]


def own_turn(text: str) -> str:
    """The text up to the first mark that ends a turn, with harmony's channels written as <think>."""
    opener, final = _HARMONY_OPENS.match(text), _HARMONY_FINAL.search(text)
    if final and (opener or not _ends_before(text, final.start())):
        text = f"{THINK}{END_THINK}{text[final.end() :]}"
    elif opener:
        return THINK
    if speaker := _SPEAKER.match(text):
        text = text[speaker.end() :]
    return text[: _ends_before(text, len(text))]


def has_ended(text: str) -> bool:
    """Whether the turn ended, so that a token cap cut off only what the model invented after it."""
    final = _HARMONY_FINAL.search(text)
    return _ends_before(text[final.end() if final else 0 :], len(text)) is not None


def closes_reasoning(text: str) -> bool:
    return bool(_HARMONY_FINAL.search(text) or _reasoning_blocks(text, cut_short=False)[0])


def left_open(prompt: str) -> str:
    """The mark with which a rendered chat prompt has already begun the reasoning, or ""."""
    for found in MARK.finditer(prompt):
        mark = _mark(found[0])
        may_open = mark.names_reasoning or (mark.is_token and mark.may_hold_reasoning)
        if may_open and not mark.closes and prompt[found.end() :].strip() in ("", "thought"):
            return found[0]
    return ""


def _ends_before(text: str, limit: int) -> int | None:
    """Where the turn ends. A mark before the first word is the start of the model's own."""
    position, has_spoken = 0, False
    for found in islice(MARK.finditer(text, 0, limit), _MAX_MARKS):
        has_spoken = has_spoken or bool(text[position : found.start()].strip())
        if _mark(found[0]).ends_turn and (has_spoken or _mark(found[0]).closes):
            return found.start()
        position = found.end()
    return None


def _reasoning_blocks(text: str, *, cut_short: bool) -> tuple[list[tuple[int, int, bool]], int | None]:
    """Each closed block's start, end and whether it is named as reasoning; and the start of an unclosed one."""
    blocks: list[tuple[int, int, bool]] = []
    opened: dict[str, re.Match[str]] = {}
    for found in islice(MARK.finditer(text), _MAX_MARKS):
        mark = _mark(found[0])
        if not mark.may_hold_reasoning:
            continue
        if not mark.closes:
            opened.setdefault(mark.name, found)
            continue
        # Some chat templates put the opening mark into the prompt.
        opener = opened.pop(mark.name, None)
        start, inside = opener.span() if opener else (0, 0)
        if mark.names_reasoning or mark.is_token or _is_prose(text, inside, found.start()):
            while blocks and blocks[-1][1] > start:
                blocks.pop()
            blocks.append((start, found.end(), mark.names_reasoning))
            opened = {name: match for name, match in opened.items() if match.start() < start}
    for found in opened.values():
        opens_the_reply = cut_short and not text[: found.start()].strip()
        if _mark(found[0]).names_reasoning or opens_the_reply:
            return blocks, found.start()
    return blocks, None


def _is_prose(text: str, start: int, end: int) -> bool:
    """Whether a tag holds prose, and not a value such as <side>left</side>."""
    opening = text[start : min(end, start + 200)].strip()
    return bool(_HAS_WORDS.search(opening)) and (" " in opening or not opening.isascii())


def _declared_at_the_end(reasoning: str) -> str | None:
    """The tagged or boxed answer that ends the reasoning. Some models forget to leave the reasoning first."""
    last_paragraph = re.sub(r"\s*</\w+>\s*\Z", "", reasoning[-1000:]).rstrip().rpartition("\n\n")[2]
    found = _DECLARED.search(last_paragraph)
    return last_paragraph[found.start() :] if found else None
