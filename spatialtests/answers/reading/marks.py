"""The marks with which a model opens and closes a part of its reply, told by their shape."""

import re
from typing import NamedTuple

_NAME = r"[A-Za-z][\w:\u2581-]{0,40}+"

MARK = re.compile(rf"<[|\uff5c]?/?{_NAME}[|\uff5c]?>|\[/?(?:[A-Z_]{{4,40}}+|think)\]|◁/?{_NAME}▷")

_OPENS = frozenset(["begin", "start"])

_REASONING = re.compile("think|thought|reason|analy|scratch|reflect|channel")

_TURN = re.compile(
    r"\b(?:turn|im|eot|eos|eom|endoftext|endofturn|utterance|user|human|inst|return)\b|^(?:s|sentence|text|message|)$"
)

_MARKUP = re.compile(
    r"\b(?:answer|final|response|result|output|solution|conclusion|choice|option|count|json|tool|call|action|"
    r"b?box|points?|ref|det|quad|object|affordance|area|trajectory|loc\d*|image|img|vision|video|"
    r"[abipu]|br|em|strong|code|pre|span|div|li|[ou]l|su[bp]|h\d)\b"
)


class TagMark(NamedTuple):
    """An opening or closing mark, such as <think>, </seed:think>, <|/ponder|>, [THINK] or <|end_of_thought|>."""

    name: str
    """In lower-case words, the same for the opening and the closing mark."""
    closes: bool
    is_token: bool
    """Whether it is written as a tokenizer's special tokens are."""

    @classmethod
    def of(cls, written: str) -> "TagMark":
        words = re.findall(r"[a-z\d]+", written.lower())
        bars = written[1] in "|\uff5c", written[-2] in "|\uff5c"
        name = " ".join(word for word in words if word not in {*_OPENS, "end", "of"})
        return cls(name, "/" in written or "end" in words or bars == (False, True), any(bars))

    @property
    def names_reasoning(self) -> bool:
        return bool(_REASONING.search(self.name))

    @property
    def ends_turn(self) -> bool:
        """Whether it ends the model's turn, as the start of the next one does too. A plain <text> is markup."""
        is_plain_tag = not self.is_token and self.name in ("text", "message", "sentence", "return")
        return bool(_TURN.search(self.name)) and not is_plain_tag and not self.names_reasoning

    @property
    def may_hold_reasoning(self) -> bool:
        """Whether reasoning may follow it. Any name allows that, but for those of answers, places and layout."""
        return self.names_reasoning or not (_MARKUP.search(self.name) or _TURN.search(self.name))
