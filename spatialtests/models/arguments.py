"""The `--model-arg` settings that every chat back end takes."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from spatialtests.errors import UsageError, unknown


class ChatArguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    system_prompt: str | None = None
    chat_template_kwargs: dict[str, Any] = {}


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
