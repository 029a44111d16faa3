"""Finds the model inside a trainer's wrappers, and refuses one that a single process cannot ask. Imports torch."""

from typing import Any

import torch
import transformers
from accelerate.utils import extract_model_from_parallel

from spatialtests.core.errors import UsageError
from spatialtests.models.checkpoint.fast.families import without_peft
from spatialtests.models.checkpoint.model import BATCH_SIZES

SHARDED = (
    "the model is split over several processes, as by FSDP, ZeRO-3 or tensor parallelism, so one that asked it alone "
    "would hang. Gate its saved checkpoints instead, with pytest --model=CHECKPOINT or `spatialtests rank`."
)

_FSDP_CLASSES = {"FullyShardedDataParallel", "FSDPModule"}


def unwrapped(model: Any) -> Any:
    """The model without DDP's, DeepSpeed's or torch.compile's wrapper. PEFT's stays."""
    if isinstance(model, torch.nn.Module):
        if _is_sharded(model):
            raise UsageError(SHARDED)
        for _ in range(2):  # torch.compile may be inside DDP, or around it.
            model = extract_model_from_parallel(model, keep_torch_compile=False)
    bare = without_peft(model)
    if not (isinstance(bare, transformers.PreTrainedModel) and bare.can_generate()):
        raise UsageError(
            f"the model is a {type(bare).__name__}, and not a transformers model that generates text. Pass the one "
            "that AutoModelForImageTextToText gives, with or without PEFT around it."
        )
    if any(adapter.is_prompt_learning for adapter in getattr(model, "peft_config", {}).values()):
        raise UsageError("the model has a learnt prompt, which PEFT cannot join with images. Use LoRA or the like.")
    if strays := {weight.device.type for weight in model.parameters()} - BATCH_SIZES.keys():
        raise UsageError(
            f"some of the model's weights are on the device {min(strays)}. Move it to a CPU, a CUDA GPU or MPS, "
            "or gate a saved checkpoint."
        )
    return model


def _is_sharded(model: torch.nn.Module) -> bool:
    """Classes are told by their names, since they move between releases and some builds of torch lack them."""
    classes = {kind.__name__ for module in model.modules() for kind in type(module).__mro__}
    marks = ("device_mesh", "ds_id", "_fsdp_flattened", "_is_flat_param")  # Of DTensor, ZeRO-3 and FSDP.
    return bool(classes & _FSDP_CLASSES) or any(hasattr(one, mark) for one in model.parameters() for mark in marks)
