"""Which checkpoints may take the fast path: those on which the tests show it to give the logits of `generate`."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

_TAKE_ANY_MASK = ("sdpa", "eager")

_FOLLOW_THE_LONGEST_ROW = ("dynamic", "longrope")


class Family(NamedTuple):
    """How an architecture takes its images."""

    image_inputs: tuple[str, ...] = ("pixel_values",)
    """What the processor makes of an image, and `get_image_features` takes."""
    has_axes: bool = False
    """Whether an image token's position is its time, row and column."""
    marks_images: bool = False
    """Whether the tokens of an image see each other both ways, which takes `token_type_ids`."""


_QWEN = Family(("pixel_values", "image_grid_thw"), has_axes=True)

_IDEFICS = Family(("pixel_values", "pixel_attention_mask"))

FAMILIES = {
    "gemma3": Family(marks_images=True),
    "idefics3": _IDEFICS,
    "llava": Family(),
    "llava_next": Family(("pixel_values", "image_sizes")),
    "qwen2_5_vl": _QWEN,
    "qwen2_vl": _QWEN,
    "qwen3_vl": _QWEN,
    "qwen3_vl_moe": _QWEN,
    "smolvlm": _IDEFICS,
}

DECODERS = {
    "gemma3_text",
    "llama",
    "mistral",
    "qwen2",
    *(f"{name}_text" for name in FAMILIES if FAMILIES[name] is _QWEN),
}
"""LLaVA and Idefics3 can be built around any language model, and LLaVA around any vision tower."""

WITH_WINDOWS = {"gemma3_text", "mistral", "qwen2"}

LLAVA_TOWERS = {"clip_vision_model", "siglip_vision_model"}


def obstacles(model: Any, tokenizer: Any, *, takes_images_apart: bool) -> Iterator[str]:
    """Why a loaded model, which PEFT may wrap, cannot take the fast path. Take only the first reason."""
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
    if getattr(tokenizer, "sanitize_control_tokens", False):
        yield _not_shown_for("a tokenizer that escapes control tokens")
    if text._attn_implementation not in _TAKE_ANY_MASK:
        yield f"the fast path needs attn_implementation=sdpa or eager, not {text._attn_implementation}"
    takes = inspect.signature(type(body).forward).parameters
    if not ({"mm_encoder_outputs", "cache"} <= takes.keys() and takes_images_apart):
        yield "the fast path needs transformers 5.24 or later. Run: pip install --upgrade transformers"


def _not_shown_for(kind: str) -> str:
    return f"the fast path has not been shown right for {kind}"
