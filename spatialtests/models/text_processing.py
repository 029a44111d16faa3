"""Turns requests into the inputs of a checkpoint that takes text alone. Importing this module imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import transformers

from spatialtests.errors import ModelError, unknown
from spatialtests.models.checkpoint import Arguments
from spatialtests.models.processing import check_template_settings, pad_on_the_left
from spatialtests.records import Request, Size


class TextProcessing:
    def __init__(self, folder: Path, arguments: Arguments, adapter: Path | None) -> None:
        if strays := sorted(arguments.for_processor):
            raise ModelError(f"--model-arg: {unknown('setting', strays[0], Arguments.model_fields)}")
        source = adapter if adapter and (adapter / "tokenizer_config.json").is_file() else folder
        auto: Any = transformers.AutoTokenizer
        self._arguments = arguments
        self.tokenizer = auto.from_pretrained(source, trust_remote_code=arguments.trust_remote_code)
        if not self.tokenizer.chat_template:
            raise ModelError(f"{source} has no chat template. Use a model that was tuned for chat.")
        check_template_settings(self.tokenizer.get_chat_template(), arguments)
        pad_on_the_left(self.tokenizer)

    def inputs(self, batch: Sequence[Request]) -> Any:
        if any(request.images for request in batch):
            raise ModelError("this checkpoint takes text alone, and would not see the picture. Use a vision model.")
        system = [{"role": "system", "content": self._arguments.system_prompt}] if self._arguments.system_prompt else []
        encoded = self.tokenizer.apply_chat_template(
            [[*system, {"role": "user", "content": request.prompt}] for request in batch],
            add_generation_prompt=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
            **self._arguments.chat_template_kwargs,
        )
        return transformers.BatchFeature({name: encoded[name] for name in ("input_ids", "attention_mask")})

    def with_reply(self, fields: dict[str, Any], text: str) -> str:
        turns = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": text, **fields}]
        return str(self.tokenizer.apply_chat_template(turns, tokenize=False, **self._arguments.chat_template_kwargs))

    def input_sizes(self, inputs: Any, batch: Sequence[Request]) -> list[Size | None]:
        return [None] * len(batch)
