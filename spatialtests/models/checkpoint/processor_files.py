"""Loads a checkpoint's processor or tokenizer from the folders that hold it. Importing this module imports torch."""

from typing import Any

import transformers

from spatialtests.models.arguments import CheckpointArguments
from spatialtests.models.checkpoint.processor_parts import ProcessorParts


def load_tokenizer(parts: ProcessorParts, arguments: CheckpointArguments) -> Any:
    auto: Any = transformers.AutoTokenizer
    return auto.from_pretrained(parts.tokenizer, trust_remote_code=arguments.trust_remote_code)


def load_processor(parts: ProcessorParts, arguments: CheckpointArguments) -> Any:
    auto: Any = transformers
    settings = {"trust_remote_code": arguments.trust_remote_code, **arguments.for_processor}
    processor = auto.AutoProcessor.from_pretrained(parts.whole, **settings)
    if parts.tokenizer != parts.whole:
        processor.tokenizer = load_tokenizer(parts, arguments)
    if parts.image_processor != parts.whole:
        processor.image_processor = auto.AutoImageProcessor.from_pretrained(parts.image_processor, **settings)
    if parts.template != parts.whole and "chat_template" not in settings:
        processor.chat_template = parts.chat_template
    return processor
