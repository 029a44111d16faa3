"""`diffusers:PATH`: an image-editing pipeline, as far as it can be known without importing torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from spatialtests.core.errors import UsageError
from spatialtests.core.extras import require
from spatialtests.core.hardware import default_dtype
from spatialtests.core.hashing import digest_of
from spatialtests.core.printable import without_secrets
from spatialtests.core.settings import PICTURE
from spatialtests.models.arguments import PipelineArguments, check_arguments
from spatialtests.models.backend import Backend, ModelArguments
from spatialtests.models.fingerprint import PIPELINE_INDEX
from spatialtests.models.model import Model
from spatialtests.models.runtime import Runtime, version_of
from spatialtests.models.saved import SavedFolder

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the pipeline in another form."""

_SET_BY_THE_RUN = ("prompt", "image", "generator", "output_type", "return_dict", "num_images_per_prompt")


@dataclass(frozen=True)
class Pipeline(Backend):
    """A diffusers pipeline, in a folder or on the hub."""

    name = "diffusers"
    target_kind = "PATH"
    interfaces = (PICTURE,)
    engine_arguments = ("dtype", "device", "variant", "cpu_offload", "trust_remote_code")

    target: str
    version: str | None
    saved: SavedFolder
    pipeline_class: str
    default_dtype: str
    runtime: Runtime = field(default_factory=lambda: Runtime.here(["diffusers"]))

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        given = f"--model=diffusers:{target}"
        require("diffusers", given)
        if not target.strip():
            raise UsageError(f"{given} names no pipeline. Write diffusers:PATH, with a folder or a hub id.")
        saved = SavedFolder.find(target, given=given, cache=cache, is_pipeline=True)
        architecture = str(saved.config(PIPELINE_INDEX, given=given).get("_class_name"))
        return cls(saved.spec, version, saved, architecture, default_dtype())

    @property
    def folder(self) -> Path:
        return self.saved.folder

    @property
    def weights(self) -> str:
        return self.saved.digest

    @property
    def facts(self) -> dict[str, Any]:
        return {**super().facts, "weights": self.weights, "architecture": self.pipeline_class}

    @property
    def summary(self) -> list[str]:
        return [f"weights {self.weights[:12]}"]

    @property
    def checksums(self) -> dict[str, str | None]:
        versions = {f"the version of {name}": version_of(name) for name in ("transformers", "diffusers")}
        return {**versions, "the hash of the model's files": self.weights[:32]}

    @property
    def chosen_by_the_run(self) -> dict[str, Any]:
        return {"default_dtype": self.default_dtype}

    def settings(self, arguments: ModelArguments) -> dict[str, Any]:
        return without_secrets(self._checked(arguments).model_dump(exclude_defaults=True))

    def identity(self, arguments: ModelArguments) -> str:
        checked = self._checked(arguments)
        changes_replies = checked.model_dump(exclude={"device", "cpu_offload"}, exclude_defaults=True)
        return digest_of(self.name, BACKEND_VERSION, self.weights, changes_replies, self.runtime.on(checked.device))

    def load(self, arguments: ModelArguments) -> Model:
        from spatialtests.models.pipeline.model import DiffusersModel

        model = DiffusersModel(self.folder, self._checked(arguments))
        self.saved.check_unchanged()
        return model

    def _checked(self, arguments: ModelArguments) -> PipelineArguments:
        if taken := [name for name in _SET_BY_THE_RUN if name in arguments]:
            raise UsageError(f"--model-arg {taken[0]} is set by the run. Leave it out.")
        checked = check_arguments(PipelineArguments, arguments)
        # Not every diffusers asks before it imports a part's own code.
        code = None if checked.trust_remote_code else next(self.folder.glob("*/*.py"), None)
        if code:
            raise UsageError(f"{self.spec} would run {code}. To allow that, pass --model-arg trust_remote_code=true.")
        return checked.settled(self.default_dtype)
