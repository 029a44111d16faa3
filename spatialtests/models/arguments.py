"""The `--model-arg` settings of checkpoints and pipelines, and the checks that a server's settings share."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from spatialtests.core.errors import UsageError, unknown


class ChatArguments(BaseModel):
    """The settings of any chat model."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    system_prompt: str | None = None
    chat_template_kwargs: dict[str, Any] = {}


class DeviceArguments(BaseModel):
    """The settings of any model that runs in this process."""

    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = "auto"

    def settled(self, default_dtype: str) -> Self:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise UsageError("--model-arg device: expected auto, cpu, mps, cuda or cuda:N.")
        if self.dtype != "auto":
            return self
        return self.model_copy(update={"dtype": "float32" if self.device == "cpu" else default_dtype})


Checked = TypeVar("Checked", bound=BaseModel)


def check_arguments(kind: type[Checked], arguments: Mapping[str, Any]) -> Checked:
    """Validate the arguments. The error never quotes a value, which may be a key."""
    try:
        return kind.model_validate(arguments)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        raise UsageError(f"--model-arg: {unknown('setting', name, kind.model_fields)}")
    raise UsageError(f"--model-arg {name}: {problem['msg'].removeprefix('Value error, ')}.")


LOCATIONS = ("base", "processor")
"""The settings that say where a checkpoint's files are. What counts is the content of those files."""


class FolderArguments(ChatArguments):
    """A checkpoint's settings under any engine. Any other key is a setting of the processor."""

    model_config = ConfigDict(extra="allow")

    trust_remote_code: bool = False
    frames_as_images: bool = False
    base: str | None = Field(None, min_length=1)
    """Where an adapter's base model is."""
    processor: str | None = Field(None, min_length=1)
    """Where the processor is."""

    @property
    def for_processor(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class CheckpointArguments(DeviceArguments, FolderArguments):
    """A checkpoint's settings in transformers."""

    batch_size: PositiveInt | None = None
    """On the fast path, the requests on the same images count as one."""
    attn_implementation: Literal["eager", "sdpa", "flash_attention_2", "flash_attention_3"] | None = None
    fast_path: bool = True
    dequantize: bool = False
    """Whether FP8 weights are widened, so that they run on any device."""


class PipelineArguments(DeviceArguments):
    """A pipeline's settings. Any other key goes to the pipeline's call."""

    model_config = ConfigDict(extra="allow")

    seed: int = Field(0, ge=0, lt=2**63)
    max_pixels: int = Field(1024 * 1024, ge=16 * 16)
    several_images: Literal["list", "sheet"] = "list"
    variant: str | None = None
    cpu_offload: bool = False
    trust_remote_code: bool = False

    @property
    def for_call(self) -> dict[str, Any]:
        return dict(self.model_extra or {})
