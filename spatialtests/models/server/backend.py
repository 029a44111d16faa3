"""`openai:NAME` and `openai-image:NAME`: a model behind an OpenAI-compatible server."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from spatialtests.core.errors import UsageError
from spatialtests.core.extras import require
from spatialtests.core.hashing import digest_of
from spatialtests.core.printable import without_secrets
from spatialtests.core.settings import PICTURE, TEXT
from spatialtests.models.backend import Backend, ModelArguments, UnitSize
from spatialtests.models.model import Model
from spatialtests.models.server.arguments import ImageArguments, ServerArguments

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the server in another form."""

_FEWEST_IN_A_UNIT = 32


@dataclass(frozen=True)
class Server(Backend):
    """A chat model, by the name that its server uses."""

    name = "openai"
    interfaces = (TEXT,)
    is_remote = True
    engine_arguments = ("base_url", "served_as", "api_key", "api_key_env", "concurrency", "timeout", "deadline")

    target: str
    version: str | None
    run_dir: Path | None = None
    """Where the workers of a run tell each other to wait."""

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        require("openai", f"--model={cls.name}:{target}")
        if not target.strip():
            raise UsageError(
                f"--model={cls.name}: names no model. Write {cls.name}:NAME, with the name that the server uses."
            )
        return cls(target.strip(), version)

    def settings(self, arguments: ModelArguments) -> dict[str, Any]:
        checked = self._checked(arguments)
        checked.key  # noqa: B018 - A key that cannot be used is refused before the run starts.
        return without_secrets(checked.model_dump(exclude_defaults=True, exclude={"api_key"}))

    def identity(self, arguments: ModelArguments) -> str | None:
        """A hash of its name, version and settings. None without a version: any weights can be behind a name."""
        if not self.version:
            return None
        return digest_of(self.spec, BACKEND_VERSION, self.version, self._checked(arguments).changes_replies)

    def with_run_dir(self, run_dir: Path) -> Self:
        return replace(self, run_dir=run_dir)

    def tells_input_size(self, arguments: ModelArguments) -> bool:
        return self._checked(arguments).max_pixels is not None

    def unit_size(self, arguments: ModelArguments) -> UnitSize:
        """Large units, since a unit's requests are all that a server can be sent at once."""
        return UnitSize(requests=max(2 * self._checked(arguments).concurrency, _FEWEST_IN_A_UNIT))

    def load(self, arguments: ModelArguments) -> Model:
        from spatialtests.models.server.client import ChatClient

        return ChatClient(self.target, self._checked(arguments), self.run_dir)

    def _checked(self, arguments: ModelArguments) -> ServerArguments:
        return ServerArguments.checked(arguments)


class ImageServer(Server):
    """A served model that answers with pictures."""

    name = "openai-image"
    interfaces = (PICTURE,)

    def load(self, arguments: ModelArguments) -> Model:
        from spatialtests.models.server.image_client import ImageClient

        return ImageClient(self.target, self._checked(arguments), self.run_dir)

    def _checked(self, arguments: ModelArguments) -> ImageArguments:
        return ImageArguments.checked(arguments)
