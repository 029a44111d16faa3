"""Works out how large a model's batches may be, from the memory that it leaves. Importing this module imports torch."""

import sys
from typing import Any

import torch

from spatialtests.core.hardware import workers_per_gpu
from spatialtests.models.checkpoint.fast.families import recurrent_layers
from spatialtests.models.checkpoint.fast.trees import BatchLimits

_SHARE_OF_THE_REST = 0.5
"""The other half is for encoded images, the copies that attention makes, and the allocator's gaps."""

_CPU_MEMORY = 2 * 2**30

_PADDING = {"cpu": 96, "mps": 512, "cuda": 4096}

_STATE_COPIES = 3
"""A branch's recurrent state is held, lent to a pass, and computed anew there."""


def batch_limits_for(model: Any, *, rows: int | None) -> BatchLimits:
    """The limits follow from the model and the kind of device, not from what else runs there, so all workers agree."""
    text, kind, item_size = model.config.get_text_config(), model.device.type, model.dtype.itemsize
    recurrent = recurrent_layers(text)
    with_keys = range(text.num_hidden_layers - getattr(text, "num_kv_shared_layers", 0))
    by_layer = getattr(text, "per_layer_config", None)
    keys = sum(_key_size(by_layer[layer] if by_layer else text) for layer in with_keys if layer not in recurrent)
    state = text.linear_num_value_heads * text.linear_key_head_dim * text.linear_value_head_dim if recurrent else 0
    widest = getattr(text, "intermediate_size", None) or text.moe_intermediate_size * text.num_experts_per_tok
    return BatchLimits(
        memory=_memory(kind, model),
        per_cached_token=2 * keys * item_size,
        per_working_token=(3 * widest + 6 * text.hidden_size) * item_size,
        rows=rows or sys.maxsize,
        padding=_PADDING[kind],
        per_branch=_STATE_COPIES * len(recurrent) * state * 4,  # In float32, whatever the model's dtype.
    )


def _memory(kind: str, model: Any) -> int:
    if kind == "cpu":
        return _CPU_MEMORY
    if kind == "cuda":
        gpus = {weight.device for weight in model.parameters() if weight.is_cuda}
        total = sum(torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus)
    else:
        total = torch.mps.recommended_max_memory()
    return max(int(_SHARE_OF_THE_REST * (total / workers_per_gpu() - model.get_memory_footprint())), 0)


def _key_size(layer: Any) -> int:
    head = getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads
    return int(layer.num_key_value_heads * head)
