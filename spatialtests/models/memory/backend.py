"""The back end of `spatialtests.evaluate`. Importing this module imports torch."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch

from spatialtests.core.errors import UsageError
from spatialtests.core.printable import without_secrets
from spatialtests.core.records import NoReply, Reply, Request
from spatialtests.core.settings import DEFAULT_THINKING_BUDGET, TEXT
from spatialtests.models.arguments import LOCATIONS, ChatArguments, CheckpointArguments, check_arguments
from spatialtests.models.backend import Backend, ModelArguments, UnitSize
from spatialtests.models.checkpoint.backend import Checkpoint, unit_size_for
from spatialtests.models.checkpoint.model import TransformersModel
from spatialtests.models.checkpoint.processing import Processing
from spatialtests.models.checkpoint.thinking import thinks
from spatialtests.models.memory.unwrapping import unwrapped
from spatialtests.models.model import Model

_FOR_LOADING = ("dtype", "device", "attn_implementation", "dequantize", *LOCATIONS)
"""The arguments that say how to load a checkpoint. A thresholds file may have them for pytest's sake."""


@dataclass(frozen=True, eq=False)
class InMemory(Backend):
    """A transformers model with its processor. No `--model` names it, and no other process can have it."""

    name = "memory"
    interfaces = (TEXT,)
    engine_arguments = Checkpoint.engine_arguments

    target: str
    version: str | None
    model: Any
    processor: Any
    step: int | None = None
    architecture: str | None = None

    @classmethod
    def of(cls, model: Any, processor: Any, *, name: str | None = None, step: int | None = None) -> Self:
        """Refuses a model or a processor that cannot be gated."""
        model = unwrapped(model)
        if not all(hasattr(processor, part) for part in ("image_processor", "tokenizer")):
            raise UsageError(
                f"the processor is a {type(processor).__name__}, which does not take both images and text. Pass "
                "the one that AutoProcessor.from_pretrained() gives."
            )
        target, version = name or model.name_or_path or type(model).__name__, None if step is None else f"step {step}"
        return cls(target, version, model, processor, step, model.config.model_type)

    @property
    def facts(self) -> dict[str, Any]:
        return {**super().facts, "architecture": self.architecture, "step": self.step}

    def identity(self, arguments: ModelArguments) -> None:
        """None, whatever it is called: its weights may change at any time, so no reply is kept."""
        return

    def settings(self, arguments: ModelArguments) -> dict[str, Any]:
        return without_secrets(self._checked(arguments).model_dump(exclude={"device"}, exclude_defaults=True))

    def device(self, arguments: ModelArguments) -> str:
        return str(self.model.device)

    def default_thinking_budget(self, arguments: ModelArguments, prompt: str = "") -> int:
        chat = check_arguments(ChatArguments, arguments)
        template = arguments.get("chat_template") or self.processor.chat_template or ""
        template = str(template.get("default", "") if isinstance(template, dict) else template)
        return DEFAULT_THINKING_BUDGET if thinks(template, chat, architecture=self.architecture, prompt=prompt) else 0

    def unit_size(self, arguments: ModelArguments) -> UnitSize:
        return unit_size_for(self.architecture, self._checked(arguments), on_a_cpu=self.model.device.type == "cpu")

    def load(self, arguments: ModelArguments) -> Model:
        checked = self._checked(arguments)
        return _InItsOwnDtype(self.model, self._processing(checked), checked)

    def _processing(self, arguments: CheckpointArguments) -> Processing:
        """It works on a copy of the processor, since gating sets the padding, and the arguments may set more."""
        processor = deepcopy(self.processor)
        if settings := arguments.for_processor:
            with TemporaryDirectory() as folder:  # Only loading hands each setting to the part that takes it.
                processor.save_pretrained(folder)
                trust = arguments.trust_remote_code
                processor = type(processor).from_pretrained(folder, trust_remote_code=trust, **settings)
        return Processing(processor, arguments, Path(self.spec))

    def _checked(self, arguments: ModelArguments) -> CheckpointArguments:
        """The arguments, with the dtype and the device that the model has."""
        kept = {name: value for name, value in arguments.items() if name not in _FOR_LOADING}
        actual = {"dtype": str(self.model.dtype).removeprefix("torch."), "device": str(self.model.device)}
        return check_arguments(CheckpointArguments, kept).model_copy(update=actual)


class _InItsOwnDtype(TransformersModel):
    """Computes in the dtype of its weights. If training has widened only some of them, that takes autocast."""

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        weights = (weight for name, weight in self._model.named_parameters() if "lora_" not in name)  # LoRA casts.
        dtypes = {weight.dtype for weight in weights if weight.is_floating_point()}
        half = next((dtype for dtype in (torch.bfloat16, torch.float16) if dtype in dtypes), None)
        with torch.autocast(self._model.device.type, half, enabled=half is not None and len(dtypes) > 1):
            return super().generate(requests)
