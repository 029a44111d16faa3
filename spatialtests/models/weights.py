"""Puts weights and adapters on a device, whole or not at all. Importing this module imports torch."""

import gc
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers

from spatialtests.core.errors import ModelError
from spatialtests.core.hardware import installed_gpus

Result = TypeVar("Result")

_SIGNS_OF_NO_MEMORY = ("out of memory", "can't allocate memory", "alloc_failed")


def pick_device(wanted: str) -> str:
    # transformers takes a bare "cuda" for cuda:$LOCAL_RANK, which a run inherits from a training job.
    if wanted == "cuda" or (wanted == "auto" and torch.cuda.is_available()):
        return "cuda:0"
    if wanted != "auto":
        return wanted
    if installed_gpus():
        raise ModelError(
            "this machine has a GPU that torch cannot use. Install a CUDA build of torch that suits the "
            "driver, or pass --model-arg device=cpu."
        )
    return "mps" if torch.backends.mps.is_available() else "cpu"


def check_gpus_are_of(kind: str) -> None:
    """Raise if CUDA has given this process a GPU of another kind than the one in the cache key."""
    expected = re.findall(r"[1-9]\d*\.\d+", kind)
    for index in range(torch.cuda.device_count() if expected and torch.cuda.is_available() else 0):
        found = "{}.{}".format(*torch.cuda.get_device_capability(index))
        if found not in expected:
            raise ModelError(
                f"by nvidia-smi's numbers the run is on {kind}, but CUDA gave it a GPU of compute capability {found}. "
                "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, so that both number the GPUs alike."
            )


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


def load_weights(loader: Any, folder: Path, **settings: Any) -> Any:
    """Load a model that may use only a part of what was saved, as an encoder does."""
    return load_reporting(loader, folder, **settings)[0]


def load_reporting(
    loader: Any, folder: Path, *, trust_remote_code: bool = False, **settings: Any
) -> tuple[Any, list[str]]:
    """The model, and the names of the saved weights that it has no place for."""
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    if not trust_remote_code:
        settings["use_kernels"] = False  # Newer releases would fetch GPU kernels from the hub, and run them.
    model, loading = loader.from_pretrained(
        folder, trust_remote_code=trust_remote_code, output_loading_info=True, **settings
    )
    # transformers fills missing weights at random, which would differ between workers and runs.
    if missing := sorted(loading["missing_keys"]):
        raise ModelError(f"{folder} lacks {len(missing)} of the model's weights, such as {missing[0]}. Save it again.")
    return model.eval(), list(loading["unexpected_keys"])


def with_adapter(model: Any, folder: Path) -> Any:
    """The model with a PEFT adapter. It stays unmerged, as servers run it: merging would round the weights again."""
    import peft

    config = peft.PeftConfig.from_pretrained(str(folder))
    if config.is_prompt_learning:
        raise ModelError(f"{folder} holds a learnt prompt, which PEFT cannot join with images. Use LoRA or the like.")
    config.inference_mode = True
    config.base_model_name_or_path = model.name_or_path  # Or PEFT warns of a base that has moved.
    is_resized = _fit_vocabulary(model, peft.load_peft_weights(str(folder), device="cpu"))
    adapted = peft.get_peft_model(model, config)
    loading = adapted.load_adapter(str(folder), "default", torch_device="cpu")
    # PEFT passes over weights whose names do not fit, which would gate the bare base model.
    if strays := sorted([*loading.unexpected_keys, *loading.missing_keys]):
        raise ModelError(
            f"{len(strays)} weights of the adapter {folder} do not fit its base model, such as {strays[0]}. "
            "Name its base with --model-arg base=PATH, or merge it with the transformers version that trained it."
        )
    if is_resized and any(layer.weight.isnan().any() for layer in _vocabulary_layers(model)):
        raise ModelError(
            f"the adapter {folder} adds tokens, but has their weights only for the input or only for the output. "
            "Train it with both layers in modules_to_save, or gate the merged model."
        )
    return adapted.eval()


def _vocabulary_layers(model: Any) -> list[Any]:
    return [layer for layer in (model.get_input_embeddings(), model.get_output_embeddings()) if layer is not None]


@torch.no_grad()
def _fit_vocabulary(model: Any, saved: Mapping[str, torch.Tensor]) -> bool:
    """Give the model as many tokens as the adapter's embeddings have, and return whether that changed it.

    The weights of added tokens are NaN until the adapter's replace them, so that none stays random unnoticed.
    """
    layers = _vocabulary_layers(model)
    names = {name.rpartition(".")[2] for name, module in model.named_modules() if module in layers}
    whole = re.compile(rf"\.({'|'.join(names)})(\.base_layer)?\.weight$")
    size = layers[0].num_embeddings
    trained = next((len(weight) for name, weight in saved.items() if whole.search(name) and len(weight) != size), None)
    if trained is None:
        return False
    model.resize_token_embeddings(trained, mean_resizing=False)
    for layer in _vocabulary_layers(model):
        layer.weight[size:] = torch.nan
    return True
