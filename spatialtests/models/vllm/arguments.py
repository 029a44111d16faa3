"""`--model-arg` for a checkpoint that vLLM runs."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ConfigDict, Field, JsonValue, field_validator

from spatialtests.core.errors import unknown
from spatialtests.models.arguments import LOCATIONS, FolderArguments

_CAPACITY = (
    *("gpu-memory-utilization", "kv-cache-memory-bytes", "max-num-batched-tokens"),
    *("max-num-seqs", "mm-processor-cache-gb", "safetensors-load-strategy", "skip-mm-profiling"),
)
"""Options of `vllm serve` that only say how much it takes on. Like a batch size, they are not in the cache key."""

_ARITHMETIC = (
    *("allow-deprecated-quantization", "async-scheduling", "attention-backend", "block-size"),
    *("chat-template-content-format", "compilation-config", "cpu-offload-gb", "disable-custom-all-reduce"),
    *("enable-chunked-prefill", "enable-expert-parallel", "enable-prefix-caching", "enforce-eager"),
    *("gdn-prefill-backend", "hf-overrides", "kv-cache-dtype", "limit-mm-per-prompt", "linear-backend", "lora-dtype"),
    *("mamba-ssm-cache-dtype", "max-model-len", "mm-encoder-attn-backend", "mm-encoder-tp-mode", "model-impl"),
    *("moe-backend", "optimization-level", "performance-mode", "quantization", "quantization-config", "seed"),
)
"""Those that may change a reply. Any other is refused: vLLM has hundreds, and many load files or open ports."""

_SET_ELSEWHERE = {
    "dtype": "--model-arg dtype=NAME",
    "trust-remote-code": "--model-arg trust_remote_code=true",
    "mm-processor-kwargs": "a --model-arg for each setting of the processor",
    "tensor-parallel-size": "--gpus-per-worker",
    "data-parallel-size": "-n",
}

_TRANSPORT = {"executable", "concurrency", "timeout", "deadline", "startup_timeout"}


class VllmArguments(FolderArguments):
    """The settings of a checkpoint under vLLM. Any other key is a setting of the processor."""

    model_config = ConfigDict(allow_inf_nan=False)

    executable: str = Field("vllm", min_length=1)
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    serve_args: dict[str, JsonValue] = Field(default_factory=dict)
    """Further options of `vllm serve`, by their names without the leading dashes."""
    concurrency: int = Field(128, ge=1, le=256)
    """The most requests that a worker has in flight."""
    timeout: float = Field(900, gt=0, le=86_400)
    deadline: float = Field(60, ge=0, le=86_400)
    startup_timeout: float = Field(1800, gt=0, le=86_400)

    @field_validator("serve_args")
    @classmethod
    def _keep_the_promises(cls, given: dict[str, JsonValue]) -> dict[str, JsonValue]:
        options = {name.removeprefix("--").replace("_", "-"): value for name, value in given.items()}
        for name, value in options.items():
            if name in _SET_ELSEWHERE:
                raise ValueError(f"{name} is set by the run. Use {_SET_ELSEWHERE[name]}")
            if name not in (*_CAPACITY, *_ARITHMETIC):
                choices = unknown("option", name, sorted((*_CAPACITY, *_ARITHMETIC)))
                raise ValueError(f"{choices} For any other, start the server yourself and use openai:NAME")
            if value is None or isinstance(value, list) or (isinstance(value, str) and value.startswith("-")):
                raise ValueError(f"{name} takes true, false, a number, a word or a table")
        return options

    @property
    def changes_replies(self) -> dict[str, Any]:
        options = {name: value for name, value in self.serve_args.items() if name not in _CAPACITY}
        return self.model_dump(exclude={*_TRANSPORT, *LOCATIONS}, exclude_defaults=True) | {"serve_args": options}


def as_command_line(options: Mapping[str, Any]) -> list[str]:
    """Options as `vllm serve` takes them. A list is several values, and a table is JSON."""
    words = []
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        else:
            values = value if isinstance(value, list) else [value]
            words += [f"--{name}", *(json.dumps(one) if isinstance(one, dict) else str(one) for one in values)]
    return words
