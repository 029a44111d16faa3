"""Which checkpoints may take the fast path: those on which the tests show it to give the logits of `generate`."""

import inspect
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

TAKE_ANY_MASK = ("sdpa", "eager")


class Family(NamedTuple):
    """How an architecture takes its images."""

    has_axes: bool = False
    """Whether an image token's position is its time, row and column."""
    image_marks: str | None = None
    """The input that marks the tokens of images, where those see each other both ways."""
    tiles_only_alone: bool = False
    """Whether an image is cut into tiles only if its request has no other."""


_PLAIN, _WITH_AXES, _GEMMA4 = Family(), Family(has_axes=True), Family(image_marks="mm_token_type_ids")

FAMILIES = {
    "cosmos3_omni": _WITH_AXES,
    "gemma3": Family(image_marks="token_type_ids"),
    "gemma4": _GEMMA4,
    "gemma4_unified": _GEMMA4,
    "glm46v": _WITH_AXES,
    "glm4v": _WITH_AXES,
    "glm4v_moe": _WITH_AXES,
    "idefics3": _PLAIN,
    "internvl": _PLAIN,
    "llava": _PLAIN,
    "llava_next": _PLAIN,
    "llava_onevision": Family(tiles_only_alone=True),
    "llava_onevision1_5": _PLAIN,
    "qwen2_5_vl": _WITH_AXES,
    "qwen2_vl": _WITH_AXES,
    "qwen3_5": _WITH_AXES,
    "qwen3_5_moe": _WITH_AXES,
    "qwen3_vl": _WITH_AXES,
    "qwen3_vl_moe": _WITH_AXES,
    "smolvlm": _PLAIN,
}

WITH_WINDOWS = {"gemma3_text", "gemma4_text", "gemma4_unified_text", "mistral", "qwen2"}

DECODERS = {
    *WITH_WINDOWS,
    *("glm4v_moe_text", "glm4v_text", "llama", "qwen3", "qwen3_moe"),
    *(f"{name}_text" for name in FAMILIES if name.startswith("qwen")),
}
"""LLaVA, InternVL and Idefics3 can be built around any language model, and LLaVA around any vision tower."""

LLAVA_TOWERS = {"clip_vision_model", "llava_onevision1_5_vision", "siglip_vision_model"}


def recurrent_layers(text_config: Any) -> list[int]:
    kinds = getattr(text_config, "layer_types", None) or ()
    return [number for number, kind in enumerate(kinds) if kind == "linear_attention"]


def media_tokens(config: Any) -> list[int]:
    """The tokens in whose place the model puts features of an image or a video."""
    tokens = (getattr(config, name, None) for name in ("image_token_id", "video_token_id"))
    return [token for token in tokens if token is not None]


def longest_text(text_config: Any) -> int:
    """The most tokens that the fast path can take. Beyond these, some rotary positions follow a batch's longest row."""
    rope = getattr(text_config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return int(text_config.max_position_embeddings) if rope.get("rope_type") == "dynamic" else sys.maxsize


def without_peft(model: Any) -> Any:
    """The model inside any PEFT wrapper. LoRA's layers stay in it."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def obstacles(model: Any, tokenizer: Any, *, takes_images_apart: bool) -> Iterator[str]:
    """Why a loaded model, which PEFT may wrap, cannot take the fast path. Take only the first reason."""
    config, text = model.config, model.config.get_text_config()
    if config.model_type not in FAMILIES:
        yield _not_shown_for(config.model_type)
    bare = without_peft(model)
    body = bare.model
    if not type(body).__module__.startswith("transformers.models."):
        yield _not_shown_for("a checkpoint's own code")
    if text.model_type not in DECODERS:
        yield _not_shown_for(f"{config.model_type} around {text.model_type}")
    if config.model_type.startswith("llava") and config.vision_config.model_type not in LLAVA_TOWERS:
        yield _not_shown_for(f"{config.model_type} with {config.vision_config.model_type}")
    if getattr(text, "use_bidirectional_attention", False) not in (None, False, "vision"):
        yield _not_shown_for("text that is read both ways")
    if getattr(text, "attn_logit_softcapping", None):
        yield _not_shown_for("attention with capped logits")
    if getattr(text, "sliding_window", None) and text.model_type not in WITH_WINDOWS:
        yield _not_shown_for(f"{text.model_type} with a sliding window")
    for adapter in getattr(model, "peft_config", {}).values():
        if adapter.peft_type != "LORA" or getattr(adapter, "alora_invocation_tokens", None):
            yield _not_shown_for("any adapter but plain LoRA")
    if getattr(tokenizer, "sanitize_control_tokens", False):
        yield _not_shown_for("a tokenizer that escapes control tokens")
    if text._attn_implementation not in TAKE_ANY_MASK:
        yield f"the fast path needs attn_implementation=sdpa or eager, not {text._attn_implementation}"
    takes = inspect.signature(type(body).forward).parameters
    if not ({"mm_encoder_outputs", "cache"} <= takes.keys() and takes_images_apart):
        yield "the fast path needs transformers 5.24 or later. Run: pip install --upgrade transformers"
    # A training library's replacement may pass over the encoded images, and the model would answer blind.
    if "mm_encoder_outputs" not in inspect.signature(bare.forward).parameters:
        yield _not_shown_for("a model whose forward has been replaced")


def _not_shown_for(kind: str) -> str:
    return f"the fast path has not been shown right for {kind}"
