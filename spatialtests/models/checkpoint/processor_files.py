"""Loads a checkpoint's processor or tokenizer from the folders that hold it. Importing this module imports torch."""

import json
from pathlib import Path
from typing import Any

import transformers

from spatialtests.core.errors import ModelError
from spatialtests.core.files import read_text
from spatialtests.models.arguments import CheckpointArguments


def load_tokenizer(folder: Path, arguments: CheckpointArguments, adapter: Path | None) -> Any:
    auto: Any = transformers.AutoTokenizer
    source = adapter if adapter and (adapter / "tokenizer_config.json").is_file() else folder
    return auto.from_pretrained(source, trust_remote_code=arguments.trust_remote_code)


def load_processor(folder: Path, arguments: CheckpointArguments, adapter: Path | None) -> Any:
    """Load the processor. Any part of it that was saved with an adapter is the one that it was trained with."""
    auto: Any = transformers
    trust = {"trust_remote_code": arguments.trust_remote_code}

    def in_adapter(*names: str) -> bool:
        return adapter is not None and any((adapter / name).is_file() for name in names)

    whole = in_adapter("preprocessor_config.json", "processor_config.json") and in_adapter("tokenizer_config.json")
    processor = auto.AutoProcessor.from_pretrained(adapter if whole else folder, **trust, **arguments.for_processor)
    if adapter is None or whole:
        return processor
    if in_adapter("tokenizer_config.json"):
        processor.tokenizer = auto.AutoTokenizer.from_pretrained(adapter, **trust)
    if in_adapter("preprocessor_config.json"):
        processor.image_processor = auto.AutoImageProcessor.from_pretrained(adapter, **trust, **arguments.for_processor)
    if "chat_template" not in arguments.for_processor:
        processor.chat_template = _template_in(adapter) or processor.chat_template
    return processor


def _template_in(folder: Path) -> str | None:
    """A folder's chat template. Like processors, pass over that in tokenizer_config.json: it often knows no images."""
    path = folder / "chat_template.jinja"
    if path.is_file():
        return read_text(path, ModelError)
    path = folder / "chat_template.json"
    return json.loads(read_text(path, ModelError))["chat_template"] if path.is_file() else None
