"""A transformers checkpoint, as far as it can be known without importing torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from spatialtests.core.errors import UsageError
from spatialtests.core.extras import require
from spatialtests.core.hardware import default_dtype, dtype_for
from spatialtests.core.hashing import digest_of
from spatialtests.core.printable import without_secrets
from spatialtests.core.settings import DEFAULT_THINKING_BUDGET, TEXT
from spatialtests.models.arguments import LOCATIONS, ChatArguments, CheckpointArguments, check_arguments
from spatialtests.models.backend import Backend, InferencePath, ModelArguments, UnitSize
from spatialtests.models.checkpoint.adapters import ADAPTER_CONFIG, base_of
from spatialtests.models.checkpoint.fast.families import FAMILIES
from spatialtests.models.checkpoint.processor_parts import ProcessorParts, find_processor
from spatialtests.models.checkpoint.quantisation import (
    DEQUANTISED,
    FP8,
    is_known,
    lacks_fp8,
    quantisation_of,
    why_unknown,
)
from spatialtests.models.checkpoint.thinking import thinks
from spatialtests.models.model import Model
from spatialtests.models.runtime import Runtime, version_of
from spatialtests.models.saved import SavedFolder

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the model as other tokens."""

_IMAGES_ON_A_GPU, _IMAGES_ON_A_CPU = 32, 16
"""The most images in a unit of work. Its replies are stored as it ends, which should not take long."""


@dataclass(frozen=True)
class Checkpoint(Backend):
    """A folder that `save_pretrained()` wrote, perhaps with a PEFT adapter on it."""

    name = "transformers"
    target_kind = "PATH"
    interfaces = (TEXT,)
    engine_arguments = (
        *("dtype", "device", "batch_size", "attn_implementation"),
        *("fast_path", "trust_remote_code", "dequantize"),
    )

    target: str
    version: str | None
    base: SavedFolder
    adapter: SavedFolder | None
    default_dtype: str
    """The machine's. The checkpoint's own has a say too."""
    processor_parts: ProcessorParts
    processor: SavedFolder | None = None
    """A further folder with the processor's files: the training run's, or the one that the user named."""
    chat_template: str | None = None
    saved_dtype: str | None = None
    quantisation: str | None = None
    architecture: str | None = None
    runtime: Runtime = field(default_factory=lambda: Runtime.here([]))
    may_be_text_only: bool = False
    """True only for a helper: a model under test has to take the images."""

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        given, named = f"--model={target}", _locations_in(argument_sets)
        base, adapter = SavedFolder.find(target, given=given, cache=cache), None
        if (base.folder / ADAPTER_CONFIG).exists():
            require("peft", f"{given}, which is an adapter,")
            base, adapter = base_of(base, named["base"], given=given, cache=cache), base
        elif named["base"]:
            raise UsageError(f"{given} is no PEFT adapter, and so has no base. Pass --model-arg base=null.")
        parts, processor = find_processor(
            base.folder, adapter.folder if adapter else None, named["processor"], cache=cache
        )
        config = base.config(given=given)
        architecture = config.get("model_type")
        return cls(
            target=target,
            version=version,
            base=base,
            adapter=adapter,
            processor_parts=parts,
            processor=processor,
            chat_template=parts.chat_template,
            saved_dtype=_saved_dtype(config),
            quantisation=quantisation_of(config, base.folder),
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
        digests = [saved.digest for saved in self.saved_folders]
        return digest_of(*digests) if len(digests) > 1 else self.base.digest

    @property
    def takes_images(self) -> bool:
        return self.processor_parts.takes_images

    @property
    def facts(self) -> dict[str, Any]:
        adapted = {"adapter": self.adapter.spec, "base": self.base.spec} if self.adapter else {}
        processor = {"processor": self.processor.spec} if self.processor else {}
        return {**super().facts, "weights": self.weights, "architecture": self.architecture, **adapted, **processor}

    @property
    def summary(self) -> list[str]:
        adapted = [f"an adapter on {self.base.spec}"] if self.adapter else []
        processor = [f"the processor of {self.processor.spec}"] if self.processor else []
        return [*adapted, *processor, f"weights {self.weights[:12]}"]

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
        return without_secrets(self._checked(arguments).model_dump(exclude=set(LOCATIONS), exclude_defaults=True))

    def check(self, arguments: ModelArguments) -> None:
        self.check_takes_images()
        self._check_quantisation(self._checked(arguments))

    def check_takes_images(self) -> None:
        if not self.takes_images:
            raise UsageError(
                f"--model={self.target} has no image processor. Name the folder or hub id that has it, such as the "
                "model that training began from, with --model-arg processor=PATH."
            )

    def default_thinking_budget(self, arguments: ModelArguments, prompt: str = "") -> int:
        chat = check_arguments(ChatArguments, arguments)
        template = str(arguments.get("chat_template") or self.chat_template or "")
        return DEFAULT_THINKING_BUDGET if thinks(template, chat, architecture=self.architecture, prompt=prompt) else 0

    def identity(self, arguments: ModelArguments) -> str:
        checked = self._checked(arguments)
        changes_replies = checked.model_dump(exclude={"device", "batch_size", *LOCATIONS}, exclude_defaults=True)
        return digest_of(self.name, BACKEND_VERSION, self.weights, changes_replies, self.runtime.on(checked.device))

    def unit_size(self, arguments: ModelArguments) -> UnitSize:
        checked = self._checked(arguments)
        on_a_cpu = checked.device == "cpu" or self.default_dtype == "float32"
        return unit_size_for(self.architecture, checked, on_a_cpu=on_a_cpu)

    @property
    def has_several_paths(self) -> bool:
        return True

    def inference_paths(self, model: Any) -> tuple[dict[str, InferencePath], str | None]:
        obstacle = None if model.shares_images else (model.obstacle or "fast_path is false")
        return model.inference_paths(), obstacle

    def load(self, arguments: ModelArguments) -> Model:
        from spatialtests.models.checkpoint.model import TransformersModel, takes_images
        from spatialtests.models.weights import check_gpus_are_of

        checked, adapter = self._checked(arguments), self.adapter.folder if self.adapter else None
        text_only = self.may_be_text_only and not takes_images(self.architecture)
        self._check_quantisation(checked)
        check_gpus_are_of(self.runtime.kind_of(checked.device))
        model = TransformersModel.load(
            self.folder, self.processor_parts, checked, adapter, quantisation=self.quantisation, text_only=text_only
        )
        for saved in self.saved_folders:
            saved.check_unchanged()
        return model

    @property
    def saved_folders(self) -> list[SavedFolder]:
        return [saved for saved in (self.base, self.adapter, self.processor) if saved]

    def _checked(self, arguments: ModelArguments) -> CheckpointArguments:
        """The arguments, with the dtype settled."""
        return check_arguments(CheckpointArguments, arguments).settled(dtype_for(self.saved_dtype, self.default_dtype))

    def _check_quantisation(self, arguments: CheckpointArguments) -> None:
        method = self.quantisation
        if method and not (arguments.trust_remote_code or is_known(method)):  # Its own code may bring a quantiser.
            raise UsageError(f"{self.base.spec} {why_unknown(method)}")
        if method in FP8 and not arguments.dequantize and lacks_fp8(self.runtime.kind_of(arguments.device)):
            raise UsageError(f"{self.base.spec} {DEQUANTISED}")


def unit_size_for(architecture: str | None, arguments: CheckpointArguments, *, on_a_cpu: bool) -> UnitSize:
    if not (arguments.fast_path and architecture in FAMILIES):
        return UnitSize()
    return UnitSize(images=_IMAGES_ON_A_CPU if on_a_cpu else _IMAGES_ON_A_GPU)


def _locations_in(argument_sets: Sequence[ModelArguments]) -> dict[str, str | None]:
    """Where the user says that the base and the processor are. They make the model, so all gates must agree."""
    found = {}
    for name in LOCATIONS:
        stated = (check_arguments(CheckpointArguments, {name: given.get(name)}) for given in argument_sets)
        found[name], *others = list(dict.fromkeys(getattr(one, name) for one in stated)) or [None]
        if others:
            raise UsageError(f"--model-arg {name} holds for the whole run. Move it from the gates to [settings].")
    return found


def _saved_dtype(config: Mapping[str, Any]) -> str | None:
    tables = (table for table in (config, config.get("text_config")) if isinstance(table, dict))
    return next((str(table[key]) for table in tables for key in ("dtype", "torch_dtype") if table.get(key)), None)
