"""Reasoning blocks, which no reader may take an answer from."""

import re

_TAG = r"(?:think|thinking|thought|reasoning)"
_OPENS = re.compile(rf"<{_TAG}>|\[think\]|◁think▷", re.IGNORECASE)
_CLOSES = re.compile(rf"</{_TAG}>|\[/think\]|◁/think▷", re.IGNORECASE)


def after_reasoning(text: str) -> str | None:
    """What follows the last reasoning block, or None if the reasoning never ended.

    The opening tag may be absent, since some chat templates put it into the prompt.
    """
    rest = _CLOSES.split(text)[-1]
    return None if _OPENS.search(rest) else rest


def left_open(prompt: str) -> str:
    """The tag with which a rendered chat prompt has already begun the reasoning, or ""."""
    tags = [tag for tag in _OPENS.finditer(prompt) if not prompt[tag.end() :].strip()]
    return tags[0].group() if tags else ""


def is_tag(token: str) -> bool:
    return bool(_OPENS.fullmatch(token) or _CLOSES.fullmatch(token))
