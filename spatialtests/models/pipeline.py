"""`diffusers:PATH`: an image-editing pipeline, as far as it can be known without importing torch."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from spatialtests.errors import UsageError
from spatialtests.hardware import default_dtype
from spatialtests.hashing import digest_of
from spatialtests.models.arguments import DeviceArguments, check_arguments
from spatialtests.models.fingerprint import PIPELINE_INDEX
from spatialtests.models.interface import Model
from spatialtests.models.runtime import Runtime
from spatialtests.models.saved import SavedFolder
from spatialtests.printable import without_secrets

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the pipeline in another form."""
_OURS = ("prompt", "image", "generator", "output_type", "return_dict", "num_images_per_prompt")


class PipelineArguments(DeviceArguments):
    """`--model-arg` for this back end. Any other key goes to the pipeline's call."""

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


class Pipeline(BaseModel):
    backend: Literal["diffusers"] = "diffusers"
    saved: SavedFolder
    version: str | None
    architecture: str
    default_dtype: str
    runtime: Runtime

    @classmethod
    def find(cls, name: str, *, version: str | None, cache: Path) -> "Pipeline":
        given = f"--model=diffusers:{name}"
        if find_spec("diffusers") is None:
            raise UsageError(f"{given} needs diffusers. Run: pip install 'spatialtests[diffusers]'")
        if not name.strip():
            raise UsageError(f"{given} names no pipeline. Write diffusers:PATH, with a folder or a hub id.")
        saved = SavedFolder.find(name, given=given, cache=cache, is_pipeline=True)
        architecture = str(saved.config(PIPELINE_INDEX, given=given).get("_class_name"))
        dtype, runtime = default_dtype(), Runtime.here(["diffusers"])
        return cls(saved=saved, version=version, architecture=architecture, default_dtype=dtype, runtime=runtime)

    @property
    def spec(self) -> str:
        return f"diffusers:{self.saved.spec}"

    @property
    def folder(self) -> Path:
        return self.saved.folder

    @property
    def weights(self) -> str:
        return self.saved.digest

    @property
    def facts(self) -> dict[str, Any]:
        return {"weights": self.weights, "architecture": self.architecture}

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return without_secrets(self._checked(arguments).model_dump(exclude_defaults=True))

    def identity(self, arguments: Mapping[str, Any]) -> str:
        checked = self._checked(arguments)
        changes_replies = checked.model_dump(exclude={"device", "cpu_offload"}, exclude_defaults=True)
        return digest_of(self.backend, BACKEND_VERSION, self.weights, changes_replies, self.runtime.on(checked.device))

    def load(self, arguments: Mapping[str, Any]) -> Model:
        from spatialtests.models.diffusers_model import DiffusersModel

        model = DiffusersModel(self.folder, self._checked(arguments))
        self.saved.check_unchanged()
        return model

    def _checked(self, arguments: Mapping[str, Any]) -> PipelineArguments:
        if taken := [name for name in _OURS if name in arguments]:
            raise UsageError(f"--model-arg {taken[0]} is set by the run. Leave it out.")
        checked = check_arguments(PipelineArguments, arguments)
        # Not every diffusers asks before it imports a part's own code.
        if not checked.trust_remote_code and (code := next(self.folder.glob("*/*.py"), None)):
            raise UsageError(f"{self.spec} would run {code}. To allow that, pass --model-arg trust_remote_code=true.")
        return checked.settled(self.default_dtype)
