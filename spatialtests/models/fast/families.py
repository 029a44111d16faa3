"""The architectures on which the tests show the fast path to give the logits of `generate`. Imports no torch."""

from typing import NamedTuple


class Family(NamedTuple):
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
