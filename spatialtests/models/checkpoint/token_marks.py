"""Which of a checkpoint's special tokens end its turn, and which mark its reasoning or its places."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from spatialtests.answers.places.syntaxes import is_markup
from spatialtests.answers.reading.marks import MARK, TagMark
from spatialtests.answers.reading.reasoning import END_THINK, THINK, left_open

Render = Callable[[dict[str, Any], str], str]
"""Writes a chat in the checkpoint's template, from the further fields and the text of its one reply."""

_REPLY, _REASONING = "ZzReplyzZ", "ZzReasoningzZ"

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")

_HARMONY = ("<|channel|>", "<|message|>")


@dataclass(frozen=True)
class TokenMarks:
    """The special tokens that a reply needs. Without them, reasoning would pass for an answer, and a box for points."""

    tokenizer: Any
    end_of_turn: int | None
    """The token with which the template ends a turn, which need not be the tokenizer's `eos_token`."""
    dropped: frozenset[int]
    renamed: Mapping[str, str]
    """The template's reasoning marks whose shape does not show what they are."""

    @classmethod
    def of(cls, tokenizer: Any, render: Render) -> "TokenMarks":
        special = {token.content: index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        plain, reasoned = (_rendered(render, fields) for fields in ({}, dict.fromkeys(_REASONING_FIELDS, _REASONING)))
        end = _beside(plain, _REPLY, special)[1]
        opener, closer = _beside(reasoned, _REASONING, special)
        marks = {TagMark.of(token): token for token in special if MARK.fullmatch(token)}
        kept = {token for mark, token in marks.items() if _is_kept(mark, marks)} | set(filter(is_markup, special))
        renamed = {}
        if opener and closer and not {opener, closer} & {*kept, *_HARMONY, end}:
            renamed = {opener: THINK, closer: END_THINK}
        if special.keys() >= set(_HARMONY):
            kept.update(_HARMONY)
        dropped = frozenset(index for token, index in special.items() if token not in {*kept, *renamed})
        return cls(tokenizer, special.get(end), dropped, renamed)

    def text(self, prompt: Sequence[int], reply: Sequence[int]) -> str:
        """The reply's text, with the mark that opens its reasoning if the template put that into the prompt."""
        said = self._decoded([token for token in reply if token not in self.dropped])
        opened = left_open(self._decoded([token for token in prompt[-8:] if token not in self.dropped]))
        return opened + said.strip()

    def _decoded(self, tokens: Sequence[int]) -> str:
        text: str = self.tokenizer.decode(tokens)
        for token, mark in self.renamed.items():
            text = text.replace(token, mark)
        return text


def _is_kept(mark: TagMark, marks: Mapping[TagMark, str]) -> bool:
    is_paired = mark._replace(closes=not mark.closes) in marks
    return mark.names_reasoning or (is_paired and (mark.may_hold_reasoning or "answer" in mark.name))


def _rendered(render: Render, fields: dict[str, Any]) -> str:
    with suppress(Exception):  # A template may raise anything, and a checkpoint may have none.
        return render(fields, _REPLY)
    return ""


def _beside(chat: str, word: str, special: Mapping[str, int]) -> tuple[str, str]:
    """The special tokens right before and after a word, or ""."""
    before, found, after = chat.partition(word)
    tokens = sorted(special, key=len, reverse=True) if found else []
    return (
        next((token for token in tokens if token.strip() and before.rstrip().endswith(token)), ""),
        next((token for token in tokens if token.strip() and after.lstrip().startswith(token)), ""),
    )
