"""The command that serves a checkpoint, and the checks on the server that it starts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from PIL import Image

from spatialtests.core.errors import ModelError
from spatialtests.core.hardware import gpu_groups
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import Request
from spatialtests.models.checkpoint.video import TILING
from spatialtests.models.saved import SavedFolder
from spatialtests.models.vllm.arguments import VllmArguments, as_command_line
from spatialtests.models.vllm.files import ModelFiles
from spatialtests.models.vllm.installation import Installation
from spatialtests.models.vllm.lora import Lora
from spatialtests.models.vllm.process import ServerProcess, said_in

_DEFAULTS = {
    "max-model-len": -1,  # As long as fits into memory. A model's own limit often does not.
    "gpu-memory-utilization": 0.9,
}

_TOP_TOKENS = 5


@dataclass(frozen=True)
class CheckpointLaunch:
    """Starts `vllm serve` for one checkpoint, with one set of arguments."""

    installation: Installation
    arguments: VllmArguments
    served_name: str
    files: ModelFiles
    saved: Sequence[SavedFolder]
    """The folders that were hashed."""
    lora: Lora | None
    gpu_count: int
    takes_images: bool

    @cached_property
    def name(self) -> str:
        """Equal for the launches whose servers can stand in for each other."""
        return digest_of(self.served_name, str(self.installation.executable), self._options, self.files.template)

    @cached_property
    def gpus(self) -> str:
        """A worker sees only its own group. A run without workers takes the first."""
        return next(iter(gpu_groups(self.gpu_count)), "")

    @property
    def may_take_video(self) -> bool:
        return self.files.has_a_place_for_video and not self.arguments.frames_as_images

    @property
    def without_tiling(self) -> dict[str, bool]:
        """The processor's settings for frames that go as images, as under transformers."""
        chosen = self.arguments.for_processor
        return {name: False for name in TILING if name in self.files.image_settings and name not in chosen}

    @property
    def _options(self) -> dict[str, Any]:
        for_processor = {name: value for name, value in self.arguments.for_processor.items() if name != "chat_template"}
        return {
            "generation-config": "vllm",  # Or the checkpoint's own penalties would apply.
            "dtype": self.arguments.dtype,
            "tensor-parallel-size": self.gpu_count,
            "disable-uvicorn-access-log": True,
            **_DEFAULTS,
            "limit-mm-per-prompt": {"video": int(self.may_take_video), "audio": 0},  # Each kind reserves memory.
            **({"trust-request-mm-kwargs": True} if self.installation.distrusts_requests else {}),
            **({"mm-processor-kwargs": for_processor} if for_processor else {}),
            **({"trust-remote-code": True} if self.arguments.trust_remote_code else {}),
            **self.arguments.serve_args,
        }

    def start(self, server: ServerProcess) -> None:
        self._check_unchanged()
        options = {"served-model-name": "base" if self.lora else self.served_name, **self._options}
        if self.lora:
            options |= self.lora.options(self.served_name, server.folder)
        if self.files.template:  # The one that transformers would take.
            options["chat-template"] = template = server.folder / "chat_template.jinja"
            template.write_text(self.files.template, encoding="utf-8")
        folder = self.files.in_one_folder(server.folder)
        command = [str(self.installation.executable), "serve", str(folder), *as_command_line(options)]
        server.start(command, self.installation.environment({"CUDA_VISIBLE_DEVICES": self.gpus} if self.gpus else {}))

    def check(self, server: ServerProcess) -> None:
        """Raise ModelError unless the server, which is up, runs the model that was asked for."""
        if self.lora:
            self.lora.check_applied(partial(self._logprobs, server))
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        for saved in self.saved:
            saved.check_unchanged()

    def _logprobs(self, server: ServerProcess, fields: dict[str, Any]) -> list[float]:
        """The log probabilities of the likeliest first tokens, in the reply to a question that is always the same."""
        images = [Image.radial_gradient("L").convert("RGB")] if self.takes_images else []
        request = Request("What is in the middle of the picture, and what is around it?", images, 1)
        fields = {"logprobs": True, "top_logprobs": _TOP_TOKENS, **fields}
        try:
            answer = json.loads(server.ask(request, fields, timeout=self.arguments.timeout))
            return [float(one["logprob"]) for one in answer["choices"][0]["logprobs"]["content"][0]["top_logprobs"]]
        except (OSError, ValueError, TypeError, LookupError) as cause:
            problem = f"vLLM did not show that it applies the adapter: {said_in(cause)}."
            raise ModelError(server.with_log(problem)) from cause
