"""Tells from a checkpoint's chat template whether it reasons before it answers. Imports no torch."""

import json
from functools import lru_cache

from spatialtests.answers.reading.marks import MARK, TagMark
from spatialtests.answers.reading.reasoning import left_open
from spatialtests.models.arguments import ChatArguments
from spatialtests.models.checkpoint.chat_template import opening_turns, render_chat

_SWITCHES = ("enable_thinking", "thinking")

_THINK_UNPROMPTED = ("glm4v", "glm4v_moe", "glm46v", "gpt_oss")
"""The architectures that open their reasoning themselves, although their templates may never name it."""


def thinks(template: str | None, arguments: ChatArguments, *, architecture: str | None, prompt: str = "") -> bool:
    """Whether the model is going to reason. `prompt` is the user's own wording, which may ask it to."""
    settings = arguments.chat_template_kwargs
    is_switched_off = any(not settings[name] for name in _SWITCHES if name in settings)

    def chat(**changes: bool) -> str | None:
        return _rendered(template or "", arguments.system_prompt, prompt, json.dumps({**settings, **changes}))

    rendered = chat()
    if rendered is None:  # Room that is not needed costs nothing, and a lack of it costs every answer.
        wording = f"{template} {arguments.system_prompt} {prompt}"
        return not is_switched_off and (bool(_reasoning_marks(wording)) or architecture in _THINK_UNPROMPTED)
    if left_open(rendered):
        return True
    if marks := _reasoning_marks(rendered):
        # An empty block at the very end is how a template turns reasoning off. Anywhere else, a mark asks for it.
        last = marks[-1]
        return not (TagMark.of(last).closes and rendered.rstrip().endswith(last))
    can_be_switched_off = any(chat(**{name: False}) != rendered for name in _SWITCHES)
    return not is_switched_off and (can_be_switched_off or architecture in _THINK_UNPROMPTED)


def _reasoning_marks(text: str) -> list[str]:
    return [mark for mark in MARK.findall(text) if TagMark.of(mark).names_reasoning]


@lru_cache(maxsize=64)  # Every task asks, and a template takes longer to compile than a cached gate to run.
def _rendered(template: str, system: str | None, prompt: str, settings: str) -> str | None:
    """The prompt for one question, or None if the template cannot be rendered outside transformers."""
    turns = opening_turns(system, f"Where? {prompt}")
    return render_chat(template, turns, {"add_generation_prompt": True, **json.loads(settings)})
