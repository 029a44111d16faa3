"""Serves a LoRA adapter, and shows that vLLM applies all of it. vLLM passes over a layer that it cannot match."""

import json
import math
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open
from safetensors.numpy import save_file

from spatialtests.core.errors import ModelError, UsageError
from spatialtests.core.printable import listed
from spatialtests.models.saved import SavedFolder

CONFIG, _WEIGHTS = "adapter_config.json", "adapter_model.safetensors"

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""The values that --max-lora-rank takes."""

_UNSUPPORTED = (
    *("use_dora", "modules_to_save", "lora_bias", "rank_pattern", "alpha_pattern", "layer_replication"),
    *("alora_invocation_tokens", "trainable_token_indices", "use_qalora", "use_bdlora"),
)
"""Settings of PEFT that some or all releases of vLLM pass over."""

_CHANGES_THE_BASE = re.compile(r"pissa|olora|corda|loftq", re.IGNORECASE)

_MATRIX = re.compile(r"(.+)\.lora_[AB]\.weight")

_SEES = re.compile(r"visual|vision|connector|projector|merger|\bmlp1\b")

_FIX = "Merge it with PEFT's merge_and_unload() and gate the result, or leave out vllm: to run it in transformers."

_CONTROL = "probe-control"

_LEAST_CHANGE = 1e-4
"""In a log probability."""


@dataclass(frozen=True)
class Lora:
    """A LoRA adapter that vLLM can serve."""

    folder: Path
    config: Mapping[str, Any]
    shapes: Mapping[str, list[int]]
    """By the name of each matrix."""

    @classmethod
    def of(cls, adapter: SavedFolder) -> "Lora":
        """Read the adapter's description, and refuse what vLLM would not compute as PEFT does."""
        given = f"the adapter {adapter.spec}"
        config = adapter.config(CONFIG, given=given)
        try:
            with safe_open(adapter.folder / _WEIGHTS, "numpy") as file:
                shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118 - No dict.
        except (OSError, SafetensorError) as cause:
            raise UsageError(f"{given} has no readable {_WEIGHTS} ({cause}). Save it again with PEFT.") from None
        if problem := _why_unsupported(config, shapes):
            raise UsageError(f"vLLM cannot serve {given}: {problem}. {_FIX}")
        return cls(adapter.folder, config, shapes)

    def options(self, name: str, scratch: Path) -> dict[str, Any]:
        """The options that serve it under that name, beside its probes, which are written into `scratch`."""
        modules = {name: self.folder}
        for probe, layers in self._probes.items():
            modules[probe] = self._write(scratch / probe, layers, strength=1)
        if self._probes:
            modules[_CONTROL] = self._write(scratch / _CONTROL, next(iter(self._probes.values())), strength=0)
        sees = any(_SEES.search(layers[0]) for layers in self._probes.values())
        return {
            "enable-lora": True,
            "lora-modules": [f"{module}={folder}" for module, folder in modules.items()],
            "max-lora-rank": next(rank for rank in _RANKS if rank >= self.config["r"]),
            "max-cpu-loras": len(modules),  # Or it would read the adapter again, after its files were checked.
            **({"enable-tower-connector-lora": True} if sees else {}),
        }

    def check_applied(self, logprobs_of: Callable[[dict[str, Any]], list[float]]) -> None:
        """Raise unless each probe changes the model's output. `logprobs_of` asks one question with further fields."""

        def output(probe: str) -> Any:
            return np.array(logprobs_of({"model": probe, "cache_salt": secrets.token_hex(16)}))

        if not self._probes:
            return
        control = output(_CONTROL)
        least = max(4 * abs(output(_CONTROL) - control).max(), _LEAST_CHANGE)
        ignored = [layers for probe, layers in self._probes.items() if abs(output(probe) - control).max() <= least]
        if ignored:
            kinds = listed([_kind_of(layers[0]) for layers in ignored], 3)
            raise ModelError(f"vLLM passes over the weights that the adapter {self.folder} has for {kinds}. {_FIX}")

    @cached_property
    def _probes(self) -> dict[str, list[str]]:
        """The layers of each probe: an adapter with large random weights on one kind of the layers that were trained.

        The adapter itself would not do: its effect may be too faint to see, and one part of it hides another's absence.
        """
        kinds = defaultdict(list)
        # As bytes, since NumPy has no bfloat16.
        tensors = deserialize((self.folder / _WEIGHTS).read_bytes())  # type: ignore[no-untyped-call]
        for name, tensor in sorted(tensors):
            if name.endswith(".lora_B.weight") and np.frombuffer(tensor["data"], np.uint8).any():
                kinds[_kind_of(name)].append(name.removesuffix(".lora_B.weight"))
        return {f"probe-{number}": layers for number, layers in enumerate(kinds.values())}

    def _write(self, folder: Path, layers: list[str], *, strength: float) -> Path:
        """Write a probe. At strength 1, what it adds to a layer's output is about as large as that layer's input."""
        random, tensors = np.random.default_rng(0), {}
        for name in (f"{layer}.lora_{side}.weight" for layer in layers for side in "AB"):
            weights = random.standard_normal(self.shapes[name], np.float32) / math.sqrt(self.shapes[name][1])
            tensors[name] = (strength * weights).astype(np.float16)
        folder.mkdir()
        save_file(tensors, folder / _WEIGHTS)
        (folder / CONFIG).write_text(json.dumps({**self.config, "lora_alpha": self.config["r"], "use_rslora": False}))
        return folder


def _why_unsupported(config: Mapping[str, Any], shapes: Mapping[str, list[int]]) -> str | None:
    if config.get("peft_type", "LORA") != "LORA":
        return f"it is of the type {config['peft_type']}, and not LORA"
    if setting := next((name for name in _UNSUPPORTED if config.get(name)), None):
        return f"{CONFIG} sets {setting}"
    if _CHANGES_THE_BASE.match(str(config.get("init_lora_weights"))):
        return f"init_lora_weights is {config['init_lora_weights']}, which changes the base model's weights"
    if not (isinstance(config.get("r"), int) and 0 < config["r"] <= _RANKS[-1]):
        return f"its rank is {config.get('r')}, and the highest is {_RANKS[-1]}"
    for name, shape in shapes.items():
        matrix = _MATRIX.fullmatch(name)
        if not (matrix and len(shape) == 2 and all(f"{matrix[1]}.lora_{side}.weight" in shapes for side in "AB")):
            return f"it holds {name}, which is not one of a linear layer's two LoRA matrices"
    return None if shapes else "it holds no weights"


def _kind_of(name: str) -> str:
    """A layer's name, with * for the number of its block."""
    layer = name.removeprefix("base_model.model.").removesuffix(".lora_B.weight")
    return re.sub(r"\.\d+\.", ".*.", layer, count=1)
