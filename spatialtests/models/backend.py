"""`Backend`, the protocol that every way of running a model follows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, cast

from spatialtests.core.hashing import digest_of
from spatialtests.core.printable import without_secrets
from spatialtests.core.records import Reply, Request
from spatialtests.core.settings import PICTURE, TEXT
from spatialtests.models.model import Model
from spatialtests.models.replay.recording import Recording
from spatialtests.models.runtime import Runtime

ModelArguments = Mapping[str, Any]
"""The values of `--model-arg`."""
InferencePath = Callable[[Sequence[Request]], list[Reply]]


class UnitSize(NamedTuple):
    """How large a back end wants its units of work. Without either limit, that follows from the size of the run."""

    requests: int | None = None
    images: int | None = None
    """The limit for a back end whose work lies in the images, and that answers all the questions on them at once."""


class Backend(Protocol):
    """A model that has been found, but not loaded. Finding it is cheap, imports no torch, and settles its identity.

    A back end is a frozen dataclass that subclasses this, has the fields `target` and `version`, and implements
    `load`. The rest says what it can do, and has defaults. Workers get it as JSON, so its fields must suit pydantic.
    """

    name: ClassVar[str]
    """The prefix in `--model=NAME:TARGET`, and the `backend` in reports."""
    target_kind: ClassVar[Literal["NAME", "FILE", "PATH", "MODULE:FACTORY"]] = "NAME"
    """A FILE is always on disk. A PATH is a folder or a hub id."""
    interfaces: ClassVar[tuple[str, ...]] = (TEXT, PICTURE)
    """The ways in which it can answer. The first is the default."""
    is_remote: ClassVar[bool] = False
    """Whether a server runs it. It then has its own deadline, is never put on Ray, and gets JPEG files as is."""
    is_recorded: ClassVar[bool] = False
    """Whether it has a `recording`. This is known of a back end that a stored file only names."""
    engine_arguments: ClassVar[tuple[str, ...]] = ()
    """The arguments that say where or how fast it runs. Unlike others, they may differ from the baseline's."""
    is_built_by_arguments: ClassVar[bool] = False
    """Whether `--model-arg` builds the model itself, so that any argument may differ from the baseline's."""

    target: str
    """What follows the prefix."""
    version: str | None
    """The label from `--model-version`."""
    architecture: str | None = None
    """The `model_type` of its configuration, which tells the frame that it points in."""
    runtime: Runtime | None = None
    """Its libraries and its kind of device, if those are part of its identity."""

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        """Find the model. `argument_sets` are all that it will be asked with, and may name its weights."""
        return cast(Self, cast(Any, cls)(target, version))

    @classmethod
    def draws_by_default(cls, target: str) -> Callable[[str], bool]:
        """A function that tells, by a task's name, whether the model answers it by drawing."""
        return lambda task: cls.interfaces[0] == PICTURE

    def load(self, arguments: ModelArguments) -> Model: ...

    # Identity

    @property
    def spec(self) -> str:
        return f"{self.name}:{self.target}"

    def settings(self, arguments: ModelArguments) -> dict[str, Any]:
        """Check the arguments, and return them as reports show them."""
        return without_secrets(arguments)

    def check(self, arguments: ModelArguments) -> None:
        """Refuse to be the model under test, if it is plain that it cannot run as such on its `runtime`."""
        return

    def identity(self, arguments: ModelArguments) -> str | None:
        """A hash of all that decides its replies. None if that cannot be told, and then no reply is kept."""
        return digest_of(self.spec, self.version, dict(arguments)) if self.version else None

    @property
    def facts(self) -> dict[str, Any]:
        """What reports and snapshots say about it."""
        runtime = {"runtime": self.runtime.model_dump()} if self.runtime else {}
        return {"spec": self.spec, "backend": self.name, "version": self.version, **runtime}

    @property
    def summary(self) -> list[str]:
        """What the run's header says about it."""
        return []

    # What it can do

    @property
    def recording(self) -> Recording | None:
        """Its recorded replies, if they are looked up by id and it cannot be asked."""
        return None

    @property
    def folder(self) -> Path | None:
        """Where its weights are."""
        return None

    @property
    def takes_images(self) -> bool:
        return True

    def default_thinking_budget(self, arguments: ModelArguments, prompt: str = "") -> int:
        """The tokens that it gets for reasoning unless `--thinking-budget` is set. `prompt` is that of `--prompt`."""
        return 0

    def tells_input_size(self, arguments: ModelArguments) -> bool:
        """False if no reply is going to say to which size its image was resized."""
        return True

    def device(self, arguments: ModelArguments) -> str:
        """The device that it runs on, which a depth model may use too."""
        return "auto"

    def unit_size(self, arguments: ModelArguments) -> UnitSize:
        return UnitSize()

    def inference_paths(self, model: Model) -> tuple[dict[str, InferencePath], str | None]:
        """For `spatialtests doctor`: its inference functions, slowest first, and why the fast one is unavailable."""
        return {}, None

    @property
    def has_several_paths(self) -> bool:
        return False

    def as_helper(self) -> Self:
        """The same model as a judge or a planner, which need not take images."""
        return self

    def with_run_dir(self, run_dir: Path) -> Self:
        """The same model, for a run whose workers share state through that folder."""
        return self

    # On a cluster

    @property
    def checksums(self) -> dict[str, str | None]:
        """The versions and hashes that must be the same on every node, by their descriptions."""
        return {}

    @property
    def chosen_by_the_run(self) -> dict[str, Any]:
        """Its fields that the run chooses, and that a node must not choose for itself."""
        return {}

    @property
    def code_folder(self) -> Path | None:
        """A folder that a node must be able to import from."""
        return None

    def updated(self, **changes: Any) -> Self:
        return cast(Self, replace(cast(Any, self), **changes))
