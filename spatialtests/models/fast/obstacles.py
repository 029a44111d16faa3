"""Finds out whether a loaded checkpoint may take the fast path."""

import inspect
from collections.abc import Iterator
from typing import Any

from spatialtests.models.fast.families import DECODERS, FAMILIES, LLAVA_TOWERS, WITH_WINDOWS
from spatialtests.models.processing import Processing

_TAKE_ANY_MASK = ("sdpa", "eager")
_FOLLOW_THE_LONGEST_ROW = ("dynamic", "longrope")


def obstacle(model: Any, processing: Processing) -> str | None:
    """Why not. `model` may be wrapped by PEFT."""
    return next(_obstacles(model, processing), None)


def _obstacles(model: Any, processing: Processing) -> Iterator[str]:
    config, text = model.config, model.config.get_text_config()
    if config.model_type not in FAMILIES:
        yield _not_shown_for(config.model_type)
    body = (model.get_base_model() if hasattr(model, "peft_config") else model).model
    if not type(body).__module__.startswith("transformers.models."):
        yield _not_shown_for("a checkpoint's own code")
    if text.model_type not in DECODERS:
        yield _not_shown_for(f"{config.model_type} around {text.model_type}")
    if config.model_type.startswith("llava") and config.vision_config.model_type not in LLAVA_TOWERS:
        yield _not_shown_for(f"{config.model_type} with {config.vision_config.model_type}")
    if any(kind in str(getattr(text, "rope_parameters", "")) for kind in _FOLLOW_THE_LONGEST_ROW):
        yield _not_shown_for("rotary positions that change with the length of the text")
    if getattr(text, "use_bidirectional_attention", False):
        yield _not_shown_for("text that is read both ways")
    if getattr(text, "sliding_window", None) and text.model_type not in WITH_WINDOWS:
        yield _not_shown_for(f"{text.model_type} with a sliding window")
    for adapter in getattr(model, "peft_config", {}).values():
        if adapter.peft_type != "LORA" or getattr(adapter, "alora_invocation_tokens", None):
            yield _not_shown_for("any adapter but plain LoRA")
    if getattr(processing.tokenizer, "sanitize_control_tokens", False):
        yield _not_shown_for("a tokenizer that escapes control tokens")
    if text._attn_implementation not in _TAKE_ANY_MASK:
        yield f"the fast path needs attn_implementation=sdpa or eager, not {text._attn_implementation}"
    takes = inspect.signature(type(body).forward).parameters
    if not ({"mm_encoder_outputs", "cache"} <= takes.keys() and processing.takes_images_apart):
        yield "the fast path needs transformers 5.24 or later. Run: pip install --upgrade transformers"


def _not_shown_for(kind: str) -> str:
    return f"the fast path has not been shown right for {kind}"
