"""Measures the memory that a loaded model leaves for batches. Importing this module imports torch."""

import sys
from typing import Any

import torch

from spatialtests.core.hardware import workers_per_gpu
from spatialtests.models.checkpoint.fast.trees import BatchLimits

_SHARE_OF_THE_REST = 0.5
"""The other half is for encoded images, the copies that attention makes, and the allocator's gaps."""

_CPU_MEMORY = 2 * 2**30

_PADDING = {"cpu": 96, "mps": 512, "cuda": 4096}


def batch_limits_for(model: Any, *, rows: int | None) -> BatchLimits:
    """The limits follow from the model and the kind of device, not from what else runs there, so all workers agree."""
    text, kind, item_size = model.config.get_text_config(), model.device.type, model.dtype.itemsize
    head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    return BatchLimits(
        memory=_memory(kind, model),
        per_cached_token=2 * text.num_hidden_layers * text.num_key_value_heads * head * item_size,
        per_working_token=(3 * text.intermediate_size + 6 * text.hidden_size) * item_size,
        rows=rows or sys.maxsize,
        padding=_PADDING[kind],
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
