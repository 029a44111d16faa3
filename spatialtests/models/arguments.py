"""The `--model-arg` settings that several back ends take."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from spatialtests.errors import UsageError, unknown


class ChatArguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    system_prompt: str | None = None
    chat_template_kwargs: dict[str, Any] = {}


class DeviceArguments(BaseModel):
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
    """The error never quotes a value, which may be a key."""
    try:
        return kind.model_validate(arguments)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        raise UsageError(f"--model-arg: {unknown('setting', name, kind.model_fields)}")
    raise UsageError(f"--model-arg {name}: {problem['msg'].removeprefix('Value error, ')}.")
