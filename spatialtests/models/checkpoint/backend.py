"""A transformers checkpoint, as far as it can be known without importing torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from spatialtests.core.errors import UsageError
from spatialtests.core.extras import require
from spatialtests.core.hardware import default_dtype
from spatialtests.core.hashing import digest_of
from spatialtests.core.printable import without_secrets
from spatialtests.core.settings import TEXT
from spatialtests.models.arguments import CheckpointArguments, check_arguments
from spatialtests.models.backend import Backend, InferencePath, ModelArguments, UnitSize
from spatialtests.models.checkpoint.fast.families import FAMILIES
from spatialtests.models.model import Model
from spatialtests.models.runtime import Runtime, version_of
from spatialtests.models.saved import SavedFolder

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the model as other tokens."""

_ADAPTER_CONFIG = "adapter_config.json"

_IMAGES_ON_A_GPU, _IMAGES_ON_A_CPU = 32, 16
"""The most images in a unit of work. Its replies are stored as it ends, which should not take long."""


@dataclass(frozen=True)
class Checkpoint(Backend):
    """A folder that `save_pretrained()` wrote, perhaps with a PEFT adapter on it."""

    name = "transformers"
    target_kind = "PATH"
    interfaces = (TEXT,)
    engine_arguments = ("dtype", "device", "batch_size", "attn_implementation", "fast_path", "trust_remote_code")

    target: str
    version: str | None
    base: SavedFolder
    adapter: SavedFolder | None
    default_dtype: str
    architecture: str | None = None
    runtime: Runtime = field(default_factory=lambda: Runtime.here([]))
    may_be_text_only: bool = False
    """True only for a helper: a model under test has to take the images."""

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        given = f"--model={target}"
        base, adapter = SavedFolder.find(target, given=given, cache=cache), None
        if (base.folder / _ADAPTER_CONFIG).exists():
            require("peft", f"{given}, which is an adapter,")
            base, adapter = _base_of(base, given=given, cache=cache), base
        architecture = base.config(given=given).get("model_type")
        return cls(
            target=target,
            version=version,
            base=base,
            adapter=adapter,
            architecture=architecture if isinstance(architecture, str) else None,
            default_dtype=default_dtype(),
            runtime=Runtime.here(["peft"] if adapter else []),
        )

    @property
    def spec(self) -> str:
        return self.target

    @property
    def folder(self) -> Path:
        return self.base.folder

    @property
    def weights(self) -> str:
        """The hash of the weights, adapter, configuration, processor and chat template."""
        return digest_of(self.base.digest, self.adapter.digest) if self.adapter else self.base.digest

    @property
    def takes_images(self) -> bool:
        folders = (saved.folder for saved in (self.base, self.adapter) if saved)
        return any(any(folder.glob("*processor_config.json")) for folder in folders)

    @property
    def facts(self) -> dict[str, Any]:
        adapted = {"adapter": self.adapter.spec, "base": self.base.spec} if self.adapter else {}
        return {**super().facts, "weights": self.weights, "architecture": self.architecture, **adapted}

    @property
    def summary(self) -> list[str]:
        return [*([f"an adapter on {self.base.spec}"] if self.adapter else []), f"weights {self.weights[:12]}"]

    @property
    def checksums(self) -> dict[str, str | None]:
        return {
            "the version of transformers": version_of("transformers"),
            "the hash of the model's files": self.weights[:32],
        }

    @property
    def chosen_by_the_run(self) -> dict[str, Any]:
        return {"default_dtype": self.default_dtype, "may_be_text_only": self.may_be_text_only}

    def as_helper(self) -> Self:
        return replace(self, may_be_text_only=True)

    def device(self, arguments: ModelArguments) -> str:
        return self._checked(arguments).device

    def settings(self, arguments: ModelArguments) -> dict[str, Any]:
        return without_secrets(self._checked(arguments).model_dump(exclude_defaults=True))

    def identity(self, arguments: ModelArguments) -> str:
        checked = self._checked(arguments)
        changes_replies = checked.model_dump(exclude={"device", "batch_size"}, exclude_defaults=True)
        return digest_of(self.name, BACKEND_VERSION, self.weights, changes_replies, self.runtime.on(checked.device))

    def unit_size(self, arguments: ModelArguments) -> UnitSize:
        checked = self._checked(arguments)
        if not (checked.fast_path and self.architecture in FAMILIES):
            return UnitSize()
        on_a_cpu = checked.device == "cpu" or self.default_dtype == "float32"
        return UnitSize(images=_IMAGES_ON_A_CPU if on_a_cpu else _IMAGES_ON_A_GPU)

    @property
    def has_several_paths(self) -> bool:
        return True

    def inference_paths(self, model: Any) -> tuple[dict[str, InferencePath], str | None]:
        obstacle = None if model.shares_images else (model.obstacle or "fast_path is false")
        return model.inference_paths(), obstacle

    def load(self, arguments: ModelArguments) -> Model:
        from spatialtests.models.checkpoint.model import TransformersModel, takes_images

        adapter = self.adapter.folder if self.adapter else None
        text_only = self.may_be_text_only and not takes_images(self.architecture)
        model = TransformersModel(self.folder, self._checked(arguments), adapter, text_only=text_only)
        for saved in filter(None, (self.base, self.adapter)):
            saved.check_unchanged()
        return model

    def _checked(self, arguments: ModelArguments) -> CheckpointArguments:
        """The arguments, with the dtype settled."""
        return check_arguments(CheckpointArguments, arguments).settled(self.default_dtype)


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
    on_hub = f"{name}@{revision}" if revision else name
    spec = str(on_disk.absolute()) if on_disk else on_hub
    base = SavedFolder.find(spec, given=f"the base model {name} ({place})", cache=cache)
    if (base.folder / _ADAPTER_CONFIG).exists():
        raise UsageError(f"{given}: its base model {name} holds an adapter too. Merge that one, or correct {place}.")
    return base
