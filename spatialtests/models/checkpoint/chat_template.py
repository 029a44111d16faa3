"""Writes a chat in a checkpoint's template. Imports neither torch nor transformers."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation\b")


def opening_turns(system_prompt: str | None, question: str) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": system_prompt}] if system_prompt else []
    return [*system, {"role": "user", "content": question}]


def render_chat(template: str, turns: Sequence[Mapping[str, Any]], settings: Mapping[str, Any]) -> str | None:
    """The chat, whose turns hold plain text. None if the template cannot be rendered outside transformers."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    variables = {"bos_token": "", "eos_token": "", "strftime_now": date(2000, 1, 1).strftime, **settings}
    question = next(turn["content"] for turn in turns if turn["role"] == "user").split()[0]
    as_parts = [{**turn, "content": [{"type": "text", "text": turn["content"]}]} for turn in turns]
    # transformers' `generation` tag marks a reply for training, and writes nothing.
    source = _GENERATION_TAG.sub(lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}", template)
    for messages in (as_parts, turns):  # A text model's template takes no lists of parts, or prints them as they are.
        with suppress(Exception):  # A template may raise anything.
            chat = environment.from_string(source).render({**variables, "messages": messages})
            if question in chat and "'type': 'text'" not in chat:
                return chat
    return None
