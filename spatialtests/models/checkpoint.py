"""A transformers checkpoint, as far as it can be known without importing torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from spatialtests.errors import UsageError
from spatialtests.hardware import default_dtype
from spatialtests.hashing import digest_of
from spatialtests.models.arguments import ChatArguments, DeviceArguments, check_arguments
from spatialtests.models.fast.families import FAMILIES
from spatialtests.models.interface import Model
from spatialtests.models.runtime import Runtime
from spatialtests.models.saved import SavedFolder
from spatialtests.printable import without_secrets

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the model as other tokens."""
_ADAPTER_CONFIG = "adapter_config.json"


class Arguments(DeviceArguments, ChatArguments):
    """`--model-arg` for this back end. Any other key is a setting of the processor."""

    model_config = ConfigDict(extra="allow")

    batch_size: PositiveInt | None = None
    """On the fast path, the requests on the same images count as one."""
    attn_implementation: Literal["eager", "sdpa", "flash_attention_2", "flash_attention_3"] | None = None
    trust_remote_code: bool = False
    fast_path: bool = True

    @property
    def for_processor(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Checkpoint(BaseModel):
    backend: Literal["transformers"] = "transformers"
    spec: str
    version: str | None
    base: SavedFolder
    adapter: SavedFolder | None
    architecture: str | None
    default_dtype: str
    runtime: Runtime
    may_be_text_only: bool = False
    """Only a judge may: a model under test has to take the images."""

    @classmethod
    def find(cls, spec: str, *, version: str | None, cache: Path) -> "Checkpoint":
        given = f"--model={spec}"
        base, adapter = SavedFolder.find(spec, given=given, cache=cache), None
        if (base.folder / _ADAPTER_CONFIG).exists():
            base, adapter = _base_of(base, given=given, cache=cache), base
        architecture = base.config(given=given).get("model_type")
        return cls(
            spec=spec,
            version=version,
            base=base,
            adapter=adapter,
            architecture=architecture if isinstance(architecture, str) else None,
            default_dtype=default_dtype(),
            runtime=Runtime.here(["peft"] if adapter else []),
        )

    @property
    def folder(self) -> Path:
        return self.base.folder

    @property
    def weights(self) -> str:
        """The hash of the weights, adapter, configuration, processor and chat template."""
        return digest_of(self.base.digest, self.adapter.digest) if self.adapter else self.base.digest

    @property
    def has_image_processor(self) -> bool:
        folders = (saved.folder for saved in (self.base, self.adapter) if saved)
        return any(any(folder.glob("*processor_config.json")) for folder in folders)

    @property
    def facts(self) -> dict[str, Any]:
        adapted = {"adapter": self.adapter.spec, "base": self.base.spec} if self.adapter else {}
        return {"weights": self.weights, "architecture": self.architecture, **adapted}

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return without_secrets(self._checked(arguments).model_dump(exclude_defaults=True))

    def identity(self, arguments: Mapping[str, Any]) -> str:
        checked = self._checked(arguments)
        changes_replies = checked.model_dump(exclude={"device", "batch_size"}, exclude_defaults=True)
        return digest_of(self.backend, BACKEND_VERSION, self.weights, changes_replies, self.runtime.on(checked.device))

    def may_take_the_fast_path(self, arguments: Mapping[str, Any]) -> bool:
        return self._checked(arguments).fast_path and self.architecture in FAMILIES

    def is_slow(self, arguments: Mapping[str, Any]) -> bool:
        """Whether it runs on a CPU, as far as can be told before it loads."""
        return self._checked(arguments).device == "cpu" or self.default_dtype == "float32"

    def load(self, arguments: Mapping[str, Any]) -> Model:
        from spatialtests.models.transformers_model import TransformersModel, takes_images

        adapter = self.adapter.folder if self.adapter else None
        text_only = self.may_be_text_only and not takes_images(self.architecture)
        model = TransformersModel(self.folder, self._checked(arguments), adapter, text_only=text_only)
        for saved in filter(None, (self.base, self.adapter)):
            saved.check_unchanged()
        return model

    def _checked(self, arguments: Mapping[str, Any]) -> Arguments:
        """The arguments, with the dtype settled."""
        return check_arguments(Arguments, arguments).settled(self.default_dtype)


def _base_of(adapter: SavedFolder, *, given: str, cache: Path) -> SavedFolder:
    """The model that a PEFT adapter was trained on."""
    place = f"base_model_name_or_path in {adapter.folder / _ADAPTER_CONFIG}"
    if any(any(adapter.folder.glob(pattern)) for pattern in ("model*.safetensors", "pytorch_model*.bin")):
        raise UsageError(
            f"{given} holds both a PEFT adapter and a whole model, which may have it merged in already. "
            "Keep one of them in that folder."
        )
    if not any((adapter.folder / f"adapter_model.{kind}").is_file() for kind in ("safetensors", "bin")):
        raise UsageError(f"{given} is a PEFT adapter without adapter_model.safetensors. Save it again.")
    config = adapter.config(_ADAPTER_CONFIG, given=given)
    name, revision = config.get("base_model_name_or_path"), config.get("revision")
    if not isinstance(name, str) or not name.strip():
        raise UsageError(f"{given} is a PEFT adapter that names no base model. Set {place}.")
    on_disk = next((path for path in (Path(name), adapter.folder / name) if path.is_dir()), None)
    spec = str(on_disk.absolute()) if on_disk else f"{name}@{revision}" if revision else name
    base = SavedFolder.find(spec, given=f"the base model {name} ({place})", cache=cache)
    if (base.folder / _ADAPTER_CONFIG).exists():
        raise UsageError(f"{given}: its base model {name} holds an adapter too. Merge that one, or correct {place}.")
    return base
