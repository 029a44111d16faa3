"""Makes of vLLM's raw text the reply that the same tokens would be in transformers.

vLLM's reasoning parsers are not used: they drop every special token from the answer, those around a box too.
"""

import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from spatialtests.answers.reading.reasoning import left_open
from spatialtests.core.errors import ModelError
from spatialtests.models.arguments import ChatArguments
from spatialtests.models.checkpoint.chat_template import opening_turns, render_chat
from spatialtests.models.checkpoint.token_marks import TokenMarks
from spatialtests.models.vllm.files import ModelFiles

_PROMPT_END = 100
"""The characters at the end of a prompt in which it may open the reasoning."""


@dataclass(frozen=True)
class ChatFormat:
    """What a checkpoint's template and special tokens mean for its prompts and replies."""

    replacements: dict[str, str]
    """What stands in a reply for each special token that does not stay as it is."""
    end_of_turn: int | None
    image_placeholder: str
    prompt_end: str | None
    """How each prompt ends. None if that is not known."""

    @classmethod
    def of(cls, files: ModelFiles, arguments: ChatArguments) -> "ChatFormat":
        asked = opening_turns(arguments.system_prompt, "Where?")

        def rendered(turns: list[dict[str, Any]], **settings: Any) -> str:
            return render_chat(files.template or "", turns, settings | arguments.chat_template_kwargs) or ""

        prompt = rendered(asked, add_generation_prompt=True)
        if prompt and arguments.system_prompt and arguments.system_prompt.strip() not in prompt:
            raise ModelError("--model-arg system_prompt: the chat template has no place for one. Use --prompt.")
        tokens = {
            number: SimpleNamespace(content=token["content"], special=token.get("special"))
            for number, token in files.added_tokens.items()
        }
        marks = TokenMarks.of(
            SimpleNamespace(added_tokens_decoder=tokens),
            lambda fields, text: rendered([*asked, {"role": "assistant", "content": text, **fields}]),
        )
        replacements = {tokens[number].content: "" for number in marks.dropped} | dict(marks.renamed)
        placeholder = tokens[files.image_token].content if files.image_token in tokens else ""
        return cls(replacements, marks.end_of_turn, placeholder, prompt[-_PROMPT_END:] or None)

    def reply_text(self, written: str) -> str:
        """The reply, with the mark that opens its reasoning if the template put that into the prompt."""
        return left_open(self._replaced(self.prompt_end or "")) + self._replaced(written).strip()

    def without_placeholder(self, text: str) -> str:
        """The text without the placeholder that some data sets leave in it: the template places each image."""
        if not (self.image_placeholder and self.image_placeholder in text):
            return text
        return re.sub(rf"{re.escape(self.image_placeholder)}\s?", "", text).strip()

    def _replaced(self, text: str) -> str:
        for token in sorted((token for token in self.replacements if token in text), key=len, reverse=True):
            text = text.replace(token, self.replacements[token])
        return text
