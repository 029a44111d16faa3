"""Reads a checkpoint's processor files, and gathers them in the one folder that vLLM loads everything from."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from spatialtests.core.errors import UsageError
from spatialtests.core.files import read_text
from spatialtests.models.checkpoint.processor_parts import ProcessorParts

_PROCESSOR, _IMAGE_PROCESSOR = "processor_config.json", "preprocessor_config.json"

_OF_THE_TOKENIZER = (
    *("*tokenizer*", "special_tokens_map.json", "added_tokens.json"),
    *("vocab*", "merges.txt", "tekken.json", "*.model", "*.tiktoken"),
)

_OF_THE_PROCESSOR = ("*process*", "*chat_template*", "tokenization*.py")


@dataclass(frozen=True)
class ModelFiles:
    """The folder of each part of a checkpoint, and the template that its prompts are written in."""

    weights: Path
    adapter: Path | None
    parts: ProcessorParts
    template: str | None

    @cached_property
    def image_settings(self) -> dict[str, Any]:
        """The saved settings of the processor and of its image processor."""
        whole, folder = _table_in(self.parts.whole / _PROCESSOR), self.parts.image_processor
        nested = whole.get("image_processor") if folder == self.parts.whole else None
        return whole | (nested if isinstance(nested, dict) else _table_in(folder / _IMAGE_PROCESSOR))

    @cached_property
    def config(self) -> dict[str, Any]:
        return _table_in(self.weights / "config.json")

    @cached_property
    def added_tokens(self) -> dict[int, dict[str, Any]]:
        """The `content` of each of the tokenizer's added tokens, and whether it is `special`, by its id."""
        listed = _table_in(self.parts.tokenizer / "tokenizer.json").get("added_tokens") or ()
        stated = _table_in(self.parts.tokenizer / "tokenizer_config.json").get("added_tokens_decoder") or {}
        return {token["id"]: token for token in listed} | {int(number): token for number, token in stated.items()}

    @property
    def image_token(self) -> int | None:
        return self.config.get("image_token_id", self.config.get("image_token_index"))

    @property
    def has_a_place_for_video(self) -> bool:
        return "video" in (self.template or "")

    def in_one_folder(self, scratch: Path) -> Path:
        """The weights' own folder if it has all parts, and else a folder of links, which is made in `scratch`."""
        files = {path.name: path for path in self.weights.iterdir()}
        for folder, patterns in (
            (self.parts.whole, _OF_THE_PROCESSOR),
            (self.parts.tokenizer, _OF_THE_TOKENIZER),
            (self.parts.image_processor, (_IMAGE_PROCESSOR,)),
        ):
            files = {name: path for name, path in files.items() if not _is_among(name, patterns)}
            files |= {path.name: path for path in folder.iterdir() if _is_among(path.name, patterns)}
        if self.adapter and (own := self.adapter / "generation_config.json").is_file():
            files[own.name] = own
        if all(path.parent == self.weights for path in files.values()):
            return self.weights.absolute()

        linked = scratch / "model"
        linked.mkdir()
        if self.parts.image_processor != self.parts.whole and _PROCESSOR in files:
            # Its copy of the image processor's settings would win.
            whole = _table_in(files.pop(_PROCESSOR))
            (linked / _PROCESSOR).write_text(json.dumps({key: whole[key] for key in whole if key != "image_processor"}))
        for name, path in files.items():
            (linked / name).symlink_to(path.absolute())
        return linked


def _is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _table_in(path: Path) -> dict[str, Any]:
    try:
        table = json.loads(read_text(path, UsageError, max_megabytes=256)) if path.is_file() else {}
    except (ValueError, RecursionError):
        table = None
    if not isinstance(table, dict):
        raise UsageError(f"{path} must hold a JSON object. Save the model and its processor again.")
    return table
