"""`--model-arg` for a served model."""

import os
import re
from collections.abc import Mapping
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, PositiveInt, SecretStr, field_validator

from spatialtests.core.errors import UsageError
from spatialtests.core.printable import without_secrets
from spatialtests.models.arguments import ChatArguments, check_arguments

CAPS = ("max_tokens", "max_completion_tokens")
"""The older name goes first: a server that does not take it says so, while an old one ignores the newer."""

_SET_BY_THE_RUN = {"model", "messages", "stream", "n", *CAPS}

_FOR_EDITS = ("size", "quality", "input_fidelity")

_FOR_CHAT = ("system_prompt", "chat_template_kwargs", "temperature", "reasoning_effort")


class ServerArguments(ChatArguments):
    """The settings of a served chat model."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    base_url: str
    api_key: SecretStr | None = None
    api_key_env: str | None = None
    served_as: str | None = None
    """The name under which the server answers, where that is not the one that is asked for."""
    concurrency: int = Field(8, ge=1, le=256)
    timeout: float = Field(300, gt=0, le=86_400)
    deadline: float = Field(120, ge=0, le=86_400)
    temperature: float = Field(0, ge=0)
    seed: int | None = None
    reasoning_effort: str | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)
    max_pixels: PositiveInt | None = None
    min_pixels: PositiveInt = 56 * 56
    size_multiple: PositiveInt = 28

    @classmethod
    def checked(cls, arguments: Mapping[str, Any]) -> Self:
        # There is no default host: a forgotten option must not send a team's photos to another company.
        base_url = arguments.get("base_url") or os.environ.get("OPENAI_BASE_URL")
        if not base_url:
            raise UsageError("an openai: model needs its server. Pass --model-arg base_url=http://HOST:PORT/v1.")
        if caps := [name for name in CAPS if name in arguments]:
            raise UsageError(f"--model-arg {caps[0]}: the cap on a reply is set with --max-new-tokens.")
        return check_arguments(cls, {**arguments, "base_url": base_url})

    @field_validator("api_key", mode="before")
    @classmethod
    def _digits_are_text(cls, key: object) -> object:
        return str(key) if isinstance(key, int) else key

    @field_validator("base_url")
    @classmethod
    def _plain_http(cls, url: str) -> str:
        url = url.strip().rstrip("/")
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("expected an address such as http://localhost:8000/v1")
        if parts.query or parts.fragment or parts.path.endswith(("/chat/completions", "/images/edits")):
            raise ValueError("end it before /chat/completions or /images/edits, and give any key through api_key_env")
        return url

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_alone(cls, body: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(body.keys() & _SET_BY_THE_RUN):
            raise ValueError(f"{taken[0]} is set by the run. Leave it out; the cap is --max-new-tokens")
        return body

    @property
    def key(self) -> str:
        """The API key, which is empty for a server that wants none."""
        if self.api_key:
            key = self.api_key.get_secret_value().strip()
        else:
            key = os.environ.get(self.api_key_env or "OPENAI_API_KEY", "").strip()
            if self.api_key_env and not key:  # The name is not quoted, since it may be the key itself.
                raise UsageError("--model-arg api_key_env names an environment variable that is not set. Export it.")
        if not re.fullmatch(r"[!-~]*", key):
            raise UsageError("the API key has a space or a character that no header can hold. Copy it again.")
        return key

    @property
    def fields(self) -> dict[str, Any]:
        """The request's fields beside model, messages and cap. Servers would inherit an unset temperature."""
        chosen = self.model_dump(include={"seed", "reasoning_effort", "chat_template_kwargs"}, exclude_defaults=True)
        return {"temperature": self.temperature, **chosen, **self.extra_body}

    @property
    def changes_replies(self) -> dict[str, Any]:
        transport = {"api_key", "api_key_env", "concurrency", "timeout", "deadline"}
        address = without_secrets({"base_url": self.base_url})
        return self.model_dump(exclude=transport, exclude_defaults=True) | address


class ImageArguments(ServerArguments):
    """The settings of a served model that draws."""

    api: Literal["edits", "chat"] = "edits"
    size: str | None = Field(None, pattern=r"^(auto|\d+x\d+)$")
    """The size of an edit. By default, the API's size that is nearest to the image's shape."""
    quality: str | None = None
    input_fidelity: str | None = None

    @classmethod
    def checked(cls, arguments: Mapping[str, Any]) -> Self:
        checked = super().checked(arguments)
        other, its_own = ("chat", _FOR_CHAT) if checked.api == "edits" else ("edits", _FOR_EDITS)
        if strays := [name for name in its_own if name in arguments]:
            raise UsageError(f"--model-arg {strays[0]} is not sent with api={checked.api}. It is for api={other}.")
        return checked

    @property
    def fields(self) -> dict[str, Any]:
        """Only the fields that are set: image servers refuse a temperature more often than they use one."""
        names = {"seed", "temperature", "reasoning_effort", "chat_template_kwargs", *_FOR_EDITS}
        return {**self.model_dump(include=names, exclude_defaults=True), **self.extra_body}
