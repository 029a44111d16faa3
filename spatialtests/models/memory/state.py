"""Puts a model in the state for gating, and back as it was, so that training goes on unchanged. Imports torch."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from spatialtests.models.checkpoint.fast.families import TAKE_ANY_MASK, without_peft

_OF_A_MODULE = ("training", "forward", "generation_config", "rope_deltas")
"""What gating sets. Qwen's models keep the last of these from one call to the next."""

_OF_A_CONFIG = ("_attn_implementation_internal", "_attn_was_changed")


@contextmanager
def set_for_gating(model: Any) -> Iterator[None]:
    """While it lasts, the model runs as its checkpoint would. Afterwards it is as before, whatever was raised."""
    bare = without_peft(model)
    with ExitStack() as undo:
        for module in model.modules():
            undo.callback(_restore, module, _OF_A_MODULE, dict(vars(module)))
            if hasattr(config := vars(module).get("config"), "sub_configs"):
                undo.callback(_restore, config, _OF_A_CONFIG, dict(vars(config)))
        for module in model.modules():
            module.training = False  # Not eval(), in which some adapters merge themselves and round the weights.
            # accelerate's mixed precision covers only this call, and not the vision encoder when it is run alone.
            if forward := vars(module).get("_original_forward"):
                module.forward = forward
        # Flash attention takes neither float32 nor the fast path's masks.
        if bare.config.get_text_config()._attn_implementation not in TAKE_ANY_MASK and bare._supports_sdpa:
            bare.set_attn_implementation("sdpa")
        yield


def _restore(target: object, names: tuple[str, ...], before: dict[str, Any]) -> None:
    attributes = vars(target)
    for name in names:
        if name in before:
            attributes[name] = before[name]
        else:
            attributes.pop(name, None)


@contextmanager
def keeping_random_states() -> Iterator[None]:
    """Restores the generators of Python, NumPy and torch, which a benchmark's code or a judge may draw from."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        if torch.backends.mps.is_available():
            undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        yield
