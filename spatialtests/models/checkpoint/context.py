"""Refuses a prompt that is longer than a model can read. transformers would only warn, and the reply be garbage."""

from typing import Any

from spatialtests.core.errors import ModelError

_STRETCHING = ("dynamic", "yarn")
"""Kinds of rotary positions that reach beyond the configured length."""


def check_fits_the_context(config: Any, tokens: int) -> None:
    text = config.get_text_config()
    most = getattr(text, "max_position_embeddings", None)
    if most and tokens > most and not any(kind in str(getattr(text, "rope_parameters", "")) for kind in _STRETCHING):
        raise ModelError(
            f"a prompt has {tokens:,} tokens, and the model's context holds {most:,}. Lower --frames for a video, or "
            "have images made smaller through --model-arg, as with max_pixels=N or do_image_splitting=false."
        )
