"""`replay:FILE`: recorded replies. They are found by gate and id, so they bypass the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from spatialtests.core.errors import ModelError
from spatialtests.models.backend import Backend, ModelArguments
from spatialtests.models.model import Model
from spatialtests.models.replay.recording import Recording


@dataclass(frozen=True)
class Replay(Backend):
    """A model that is known only by the replies that it once gave."""

    name = "replay"
    target_kind = "FILE"
    is_recorded = True

    target: str
    version: str | None

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        replay = cls(str(Path(target)), version)
        replay.recording.check()
        return replay

    @classmethod
    def draws_by_default(cls, target: str) -> Callable[[str], bool]:
        return Recording(Path(target)).draws

    @cached_property
    def recording(self) -> Recording:
        return Recording(Path(self.target))

    def settings(self, arguments: ModelArguments) -> dict[str, Any]:
        return {}

    def identity(self, arguments: ModelArguments) -> None:
        return None

    def load(self, arguments: ModelArguments) -> Model:
        raise ModelError(f"{self.spec} holds only the gates' replies, and cannot be asked.")
