"""Puts weights and adapters on a device, whole or not at all. Importing this module imports torch."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers

from spatialtests.core.errors import ModelError
from spatialtests.core.hardware import installed_gpus

Result = TypeVar("Result")

_SIGNS_OF_NO_MEMORY = ("out of memory", "can't allocate memory", "alloc_failed")


def pick_device(wanted: str) -> str:
    if wanted != "auto":
        return wanted
    if torch.cuda.is_available():
        return "cuda"
    if installed_gpus():
        raise ModelError(
            "this machine has a GPU that torch cannot use. Install a CUDA build of torch that suits the "
            "driver, or pass --model-arg device=cpu."
        )
    return "mps" if torch.backends.mps.is_available() else "cpu"


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def unless_out_of_memory(work: Callable[[], Result]) -> Result | None:
    try:
        return work()
    except (RuntimeError, MemoryError) as error:
        is_named = any(sign in str(error).lower() for sign in _SIGNS_OF_NO_MEMORY)
        if not (is_named or isinstance(error, torch.OutOfMemoryError | MemoryError)):
            raise
    free_memory()  # Out here the traceback has let go of the work's tensors.
    return None


def load_weights(loader: Any, folder: Path, *, trust_remote_code: bool = False, **settings: Any) -> Any:
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    if not trust_remote_code:
        settings["use_kernels"] = False  # Newer releases would fetch GPU kernels from the hub, and run them.
    model, loading = loader.from_pretrained(
        folder, trust_remote_code=trust_remote_code, output_loading_info=True, **settings
    )
    # transformers fills missing weights at random, which would differ between workers and runs.
    if missing := sorted(loading["missing_keys"]):
        raise ModelError(f"{folder} lacks {len(missing)} of the model's weights, such as {missing[0]}. Save it again.")
    return model.eval()


def with_adapter(model: Any, folder: Path) -> Any:
    """The model with a PEFT adapter. It stays unmerged, as servers run it: merging would round the weights again."""
    import peft

    config = peft.PeftConfig.from_pretrained(str(folder))
    if config.is_prompt_learning:
        raise ModelError(f"{folder} holds a learnt prompt, which PEFT cannot join with images. Use LoRA or the like.")
    config.inference_mode = True
    adapted = peft.get_peft_model(model, config)
    loading = adapted.load_adapter(str(folder), "default", torch_device="cpu")
    # PEFT passes over weights whose names do not fit, which would gate the bare base model.
    if strays := sorted([*loading.unexpected_keys, *loading.missing_keys]):
        raise ModelError(
            f"{len(strays)} weights of the adapter {folder} do not fit its base model, such as {strays[0]}. "
            "Check base_model_name_or_path, or merge the adapter with the transformers version that trained it."
        )
    return adapted.eval()
