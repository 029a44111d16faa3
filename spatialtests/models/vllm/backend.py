"""`vllm:PATH`: a checkpoint, known by its content, that the run serves with vLLM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from spatialtests.core.errors import ModelError, UsageError, unknown
from spatialtests.core.extras import require
from spatialtests.core.hardware import device_kind
from spatialtests.core.hashing import digest_of
from spatialtests.core.printable import without_secrets
from spatialtests.core.settings import TEXT
from spatialtests.models.arguments import LOCATIONS, check_arguments
from spatialtests.models.backend import Backend, InferencePath, ModelArguments, UnitSize
from spatialtests.models.checkpoint.backend import Checkpoint
from spatialtests.models.model import Model
from spatialtests.models.runtime import Runtime
from spatialtests.models.server.backend import BACKEND_VERSION as CLIENT_VERSION
from spatialtests.models.vllm.arguments import VllmArguments
from spatialtests.models.vllm.files import ModelFiles
from spatialtests.models.vllm.image_size import Resizing
from spatialtests.models.vllm.installation import Installation
from spatialtests.models.vllm.lora import Lora

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the server would be started or asked in a way that changes a reply."""

_FEWEST_IN_A_UNIT = 32

_SELDOM_SAVED = ("min_pixels", "max_pixels", "do_pan_and_scan", "crop_to_patches", "chat_template")
"""Settings that a processor may take although its files do not name them."""


@dataclass(frozen=True)
class Vllm(Backend):
    """A folder, hub id or LoRA adapter, and the vLLM that is to run it."""

    name = "vllm"
    target_kind = "PATH"
    interfaces = (TEXT,)
    is_remote = True
    engine_arguments = (
        *("dtype", "trust_remote_code", "serve_args"),
        *("concurrency", "timeout", "deadline", "startup_timeout"),
    )

    target: str
    version: str | None
    checkpoint: Checkpoint
    installation: Installation
    architecture: str | None = None
    runtime: Runtime = field(default_factory=lambda: Runtime.here([]))
    gpus_per_worker: int = 1
    """The size of its tensor parallelism."""
    run_dir: Path | None = None

    @classmethod
    def find(cls, target: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments]) -> Self:
        require("openai", f"--model={cls.name}:{target}")
        if not target.strip():
            raise UsageError(f"--model={cls.name}: names no model. Write {cls.name}:PATH, with a folder or a hub id.")
        executable, *others = {check_arguments(VllmArguments, given).executable for given in argument_sets or [{}]}
        if others:
            raise UsageError("--model-arg executable holds for the whole run. Move it from the gates to [settings].")
        installation = Installation.find(executable)
        checkpoint = Checkpoint.find(target, version=version, cache=cache, argument_sets=argument_sets)
        if checkpoint.adapter:
            Lora.of(checkpoint.adapter)
        runtime = Runtime(versions=installation.versions, device=device_kind())
        return cls(target, version, checkpoint, installation, checkpoint.architecture, runtime)

    @property
    def folder(self) -> Path:
        return self.checkpoint.folder

    @property
    def takes_images(self) -> bool:
        return self.checkpoint.takes_images

    @property
    def facts(self) -> dict[str, Any]:
        engine = {"tensor_parallel_size": self.gpus_per_worker, "variables": self.installation.variables}
        return {**self.checkpoint.facts, **super().facts, **without_secrets(engine)}

    @property
    def summary(self) -> list[str]:
        gpus = f", {self.gpus_per_worker} GPUs for each server" if self.gpus_per_worker > 1 else ""
        return [*self.checkpoint.summary, f"vLLM {self.installation.versions['vllm']}{gpus}"]

    @property
    def chosen_by_the_run(self) -> dict[str, Any]:
        return {"gpus_per_worker": self.gpus_per_worker}

    def with_run_dir(self, run_dir: Path) -> Self:
        return replace(self, run_dir=run_dir)

    def settings(self, arguments: ModelArguments) -> dict[str, Any]:
        checked = self._checked(arguments)
        self._check_processor_settings(checked)
        self._check_template_settings(checked)
        return without_secrets(checked.model_dump(exclude={"executable", *LOCATIONS}, exclude_defaults=True))

    def check(self, arguments: ModelArguments) -> None:
        """Unlike transformers, vLLM itself refuses a quantisation that it does not know."""
        self.checkpoint.check_takes_images()

    def default_thinking_budget(self, arguments: ModelArguments, prompt: str = "") -> int:
        return self.checkpoint.default_thinking_budget(arguments, prompt)

    def identity(self, arguments: ModelArguments) -> str:
        engine = self.runtime.on("auto"), self.installation.variables, self.gpus_per_worker
        changes_replies = self._checked(arguments).changes_replies
        return digest_of(self.name, BACKEND_VERSION, CLIENT_VERSION, self.checkpoint.weights, changes_replies, engine)

    def tells_input_size(self, arguments: ModelArguments) -> bool:
        return Resizing.of(self._files, self._checked(arguments).for_processor) is not None

    def unit_size(self, arguments: ModelArguments) -> UnitSize:
        """Large units, since a unit's requests are all that a worker can have in flight."""
        return UnitSize(requests=max(self._checked(arguments).concurrency, _FEWEST_IN_A_UNIT))

    @property
    def has_several_paths(self) -> bool:
        return True

    def inference_paths(self, model: Any) -> tuple[dict[str, InferencePath], str | None]:
        return model.inference_paths(), None

    def load(self, arguments: ModelArguments) -> Model:
        from spatialtests.models.vllm.launch import CheckpointLaunch
        from spatialtests.models.vllm.model import VllmModel

        if self.run_dir is None:
            raise ModelError("vLLM is started only within a run. Call with_run_dir() first.")
        checked, checkpoint = self._checked(arguments), self.checkpoint
        launch = CheckpointLaunch(
            installation=self.installation,
            arguments=checked,
            served_name=f"weights-{checkpoint.weights[:12]}",
            files=self._files_for(checked),
            saved=checkpoint.saved_folders,
            lora=Lora.of(checkpoint.adapter) if checkpoint.adapter else None,
            gpu_count=self.gpus_per_worker,
            takes_images=self.takes_images,
        )
        return VllmModel(launch, self.run_dir)

    def _checked(self, arguments: ModelArguments) -> VllmArguments:
        """The arguments, with the dtype that transformers would take."""
        checked = check_arguments(VllmArguments, arguments)
        return checked.model_copy(update={"dtype": self.checkpoint.settings({"dtype": checked.dtype})["dtype"]})

    @cached_property
    def _files(self) -> ModelFiles:
        adapter = self.checkpoint.adapter.folder if self.checkpoint.adapter else None
        return ModelFiles(self.folder, adapter, self.checkpoint.processor_parts, self.checkpoint.chat_template)

    def _files_for(self, arguments: VllmArguments) -> ModelFiles:
        template = arguments.for_processor.get("chat_template")
        return replace(self._files, template=str(template)) if template else self._files

    def _check_processor_settings(self, arguments: VllmArguments) -> None:
        """Refuse an unknown setting. vLLM passes over it, which would hide a typing mistake."""
        known = {*self._files.image_settings, *_SELDOM_SAVED} - {"device"} if arguments.for_processor else set()
        if strays := sorted(arguments.for_processor.keys() - known):
            choices = [*VllmArguments.model_fields, *sorted(known)]
            raise UsageError(f"--model-arg: {unknown('setting', strays[0], choices)}")

    def _check_template_settings(self, arguments: VllmArguments) -> None:
        template = self._files_for(arguments).template
        for name in arguments.chat_template_kwargs:
            if template and not re.search(rf"\b{re.escape(name)}\b", template):
                raise UsageError(f"--model-arg chat_template_kwargs: the chat template has no {name!r}. Leave it out.")
