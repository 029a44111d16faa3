"""Refuses a quantised checkpoint that transformers would not run as it was saved. Imports no torch."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FP8 = ("fp8", "mxfp8")

_COMMON = ("awq", "bitsandbytes", "compressed-tensors", "fp8", "gptq", "mxfp4")
"""Every supported transformers knows these, so a cached run need not import it to ask."""

_LEAST_CAPABILITY_FOR_FP8 = 8.9

DEQUANTISED = (
    "is quantised to FP8, which takes an NVIDIA GPU of compute capability 8.9 or more. Here transformers would widen "
    "its weights and leave its activations unrounded, which is not the model that ships. Gate it on such a GPU, or "
    "pass --model-arg dequantize=true to accept that."
)


def quantisation_of(config: Mapping[str, Any], folder: Path) -> str | None:
    """The name of the method by which a checkpoint was quantised, or None if it was not."""
    text = config.get("text_config")
    stated = config.get("quantization_config") or (isinstance(text, dict) and text.get("quantization_config"))
    if not isinstance(stated, dict):
        return "modelopt" if (folder / "hf_quant_config.json").is_file() else None
    if stated.get("load_in_4bit") or stated.get("load_in_8bit"):
        return "bitsandbytes"
    return str(stated.get("quant_method") or "a method with no name")


def is_known(method: str) -> bool:
    """Whether transformers knows the method. It would load any other's weights without their scales."""
    if method in _COMMON:
        return True
    from transformers.quantizers.auto import AUTO_QUANTIZATION_CONFIG_MAPPING

    return method in AUTO_QUANTIZATION_CONFIG_MAPPING


def why_unknown(method: str) -> str:
    return (
        f"is quantised with {method}, which this transformers does not know, so its replies would be garbage. "
        "Gate it on the engine that serves it, with vllm: or openai:."
    )


def lacks_fp8(device_kind: str) -> bool:
    """Whether a `Runtime`'s kind of device is known to have no FP8 arithmetic."""
    capabilities = [float(number) for number in re.findall(r"\d+\.\d+", device_kind)]
    return device_kind in ("cpu", "mps") or any(0 < one < _LEAST_CAPABILITY_FOR_FP8 for one in capabilities)
