"""Loads a chat checkpoint's weights, and refuses a model that is not the one saved. Importing this imports torch."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
import transformers

from spatialtests.core.errors import ModelError
from spatialtests.models.arguments import CheckpointArguments
from spatialtests.models.checkpoint.quantisation import DEQUANTISED, FP8, why_unknown
from spatialtests.models.weights import load_reporting, pick_device

_CHANGE_NO_REPLY = re.compile(
    "|".join(
        [
            r"(^|\.)(mtp|nextn)[._]",  # Heads that draft further tokens, for speculative decoding.
            r"(^|\.)(v_head|value_head)\.",  # The critic of reinforcement learning.
            r"^(talker|token2wav|code2wav)\.",  # Speech output.
            r"vision_(model|tower)\.head\.",  # SigLIP's pooling, which no language model reads.
            r"(^|\.)(inv_freq|cos_cached|sin_cached|position_ids|masked_bias)$",  # Buffers that are computed now.
            r"\.[kv]_scale$",  # For a quantised cache, which only servers have.
        ]
    )
)


def load_chat_model(folder: Path, arguments: CheckpointArguments, quantisation: str | None, *, text_only: bool) -> Any:
    device, trust = pick_device(arguments.device), arguments.trust_remote_code
    # A worker sees only its own GPUs, so "auto" spreads the model over just those.
    spreads = device.startswith("cuda") and arguments.device in ("auto", "cuda") and torch.cuda.device_count() > 1
    widened = (
        {"quantization_config": transformers.FineGrainedFP8Config(dequantize=True)} if arguments.dequantize else {}
    )
    model, ignored = load_reporting(
        transformers.AutoModelForCausalLM if text_only else transformers.AutoModelForImageTextToText,
        folder,
        dtype=getattr(torch, arguments.dtype),
        device_map="auto" if spreads else device,
        attn_implementation=arguments.attn_implementation,
        trust_remote_code=trust,
        **(widened if quantisation in FP8 else {}),
    )
    if quantisation in FP8 and not (getattr(model, "is_quantized", False) or arguments.dequantize):
        raise ModelError(f"{folder} {DEQUANTISED}")
    # A quantiser sets this attribute even where it dequantises. Without it, the quantisation was skipped.
    if quantisation and not hasattr(model, "is_quantized"):
        raise ModelError(f"{folder} {why_unknown(quantisation)}")
    if lost := _that_matter(ignored, ties_its_head=getattr(model.config, "tie_word_embeddings", False)):
        raise ModelError(
            f"{type(model).__name__} has no place for {len(lost)} of the weights in {folder}, such as {lost[0]}, and "
            "would run without them. Merge any adapter, correct config.json, or use the code that trained it "
            "through trust_remote_code=true or python:."
        )
    if spreads and (spilled := _off_the_gpus(model)):
        raise ModelError(
            f"{folder} does not fit the memory that is free on its GPUs: {len(spilled)} weights, such as {spilled[0]}, "
            "would be offloaded to the CPU or the disk. Raise --gpus-per-worker, or free the GPUs."
        )
    return model


def _that_matter(ignored: Collection[str], *, ties_its_head: bool) -> list[str]:
    """Those of the ignored weights that may bear on a reply. transformers has left out the ones that it knows of."""
    # GLM and DeepSeek keep their drafting head as one more layer, which alone has this projection.
    drafting = tuple(name.partition("eh_proj.")[0] for name in ignored if re.search(r"layers\.\d+\.eh_proj\.", name))
    return sorted(
        name
        for name in ignored
        if not (_CHANGE_NO_REPLY.search(name) or name.startswith(drafting))
        and not (ties_its_head and name.endswith("lm_head.weight"))
    )


def _off_the_gpus(model: Any) -> list[str]:
    """The weights that are on no GPU, but for lookup tables that the architecture itself leaves on the CPU."""
    exempt = tuple(getattr(model, "_no_placement_params", None) or ())
    return [name for name, weight in model.named_parameters() if not (weight.is_cuda or name.endswith(exempt))]
