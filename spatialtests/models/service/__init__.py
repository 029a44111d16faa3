"""`openai:NAME` and `openai-image:NAME`: a model behind an OpenAI-compatible server."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from spatialtests.errors import UsageError
from spatialtests.hashing import digest_of
from spatialtests.models.interface import Model
from spatialtests.models.service.arguments import ImageArguments, ServiceArguments
from spatialtests.printable import without_secrets

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the server in another form."""


class Service(BaseModel):
    backend: Literal["openai", "openai-image"] = "openai"
    name: str
    version: str | None
    shared_folder: Path | None = None
    """Where the workers of a run tell each other to wait."""

    @classmethod
    def find(cls, name: str, *, version: str | None, draws: bool = False) -> "Service":
        service = cls(backend="openai-image" if draws else "openai", name=name.strip(), version=version)
        if not service.name:
            raise UsageError(
                f"--model={service.spec} names no model. Write {service.spec}NAME, with the name that the server uses."
            )
        return service

    @property
    def spec(self) -> str:
        return f"{self.backend}:{self.name}"

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        checked = self._checked(arguments)
        checked.key  # noqa: B018 - A key that cannot be used is refused before the run starts.
        return without_secrets(checked.model_dump(exclude_defaults=True, exclude={"api_key"}))

    def identity(self, arguments: Mapping[str, Any]) -> str | None:
        """None without a version: a server can put any weights behind a name."""
        if not self.version:
            return None
        return digest_of(self.spec, BACKEND_VERSION, self.version, self._checked(arguments).changes_replies)

    def sharing(self, folder: Path) -> "Service":
        return self.model_copy(update={"shared_folder": folder})

    def resizes(self, arguments: Mapping[str, Any]) -> bool:
        return self._checked(arguments).max_pixels is not None

    def concurrency(self, arguments: Mapping[str, Any]) -> int:
        return self._checked(arguments).concurrency

    def load(self, arguments: Mapping[str, Any]) -> Model:
        from spatialtests.models.service.client import ChatClient
        from spatialtests.models.service.image_client import ImageClient

        if isinstance(checked := self._checked(arguments), ImageArguments):
            return ImageClient(self.name, checked, self.shared_folder)
        return ChatClient(self.name, checked, self.shared_folder)

    def _checked(self, arguments: Mapping[str, Any]) -> ServiceArguments:
        return (ServiceArguments if self.backend == "openai" else ImageArguments).checked(arguments)
