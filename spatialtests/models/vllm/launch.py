"""The command that serves a checkpoint, and the checks on the server that it starts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from urllib.error import HTTPError

from PIL import Image

from spatialtests.core.errors import ModelError, describe
from spatialtests.core.hardware import gpu_groups
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import Request
from spatialtests.models.saved import SavedFolder
from spatialtests.models.server.arguments import ServerArguments
from spatialtests.models.server.messages import as_messages
from spatialtests.models.vllm.arguments import VllmArguments, as_command_line
from spatialtests.models.vllm.files import ModelFiles
from spatialtests.models.vllm.installation import Installation
from spatialtests.models.vllm.lora import Lora
from spatialtests.models.vllm.process import ServerProcess

_DEFAULTS = {
    "max-model-len": -1,  # As long as fits into memory. A model's own limit often does not.
    "gpu-memory-utilization": 0.9,
    "limit-mm-per-prompt": {"image": 256, "video": 0, "audio": 0},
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
        return digest_of(self.served_name, str(self.installation.executable), self._options, self.files.template)

    @cached_property
    def gpus(self) -> str:
        """A worker sees only its own group. A run without workers takes the first."""
        return next(iter(gpu_groups(self.gpu_count)), "")

    @property
    def startup_timeout(self) -> float:
        return self.arguments.startup_timeout

    @property
    def _options(self) -> dict[str, Any]:
        for_processor = {name: value for name, value in self.arguments.for_processor.items() if name != "chat_template"}
        return {
            "generation-config": "vllm",  # Or the checkpoint's own penalties would apply.
            "dtype": self.arguments.dtype,
            "tensor-parallel-size": self.gpu_count,
            "disable-uvicorn-access-log": True,
            **_DEFAULTS,
            **({"mm-processor-kwargs": for_processor} if for_processor else {}),
            **({"trust-remote-code": True} if self.arguments.trust_remote_code else {}),
            **self.arguments.serve_args,
        }

    def start(self, server: ServerProcess) -> None:
        self._check_unchanged()
        options = {"served-model-name": "base" if self.lora else self.served_name, **self._options}
        if self.lora:
            options |= self.lora.options(self.served_name, server.folder)
        if self.files.has_another_template:
            options["chat-template"] = template = server.folder / "chat_template.jinja"
            template.write_text(self.files.template or "", encoding="utf-8")
        folder = self.files.in_one_folder(server.folder)
        command = [str(self.installation.executable), "serve", str(folder), *as_command_line(options)]
        server.start(command, self.installation.environment({"CUDA_VISIBLE_DEVICES": self.gpus} if self.gpus else {}))

    def check(self, server: ServerProcess) -> None:
        self._check_version(server)
        if self.lora:
            self.lora.check_applied(partial(self._logprobs, server))
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        for saved in self.saved:
            saved.check_unchanged()

    def _check_version(self, server: ServerProcess) -> None:
        """Refuse another release than the one in the cache key. A build's label, after +, is not always told."""
        expected = str(self.installation.versions["vllm"])
        try:
            found = str(json.loads(server.fetch("/version", timeout=self.arguments.timeout))["version"])
        except (OSError, ValueError, TypeError, KeyError):
            return
        if found.partition("+")[0] != expected.partition("+")[0]:
            raise ModelError(
                f"{self.installation.executable} was vLLM {expected} as the run began, and its server says {found}. "
                "Run again, with an environment that nothing changes."
            )

    def _logprobs(self, server: ServerProcess, fields: dict[str, Any]) -> list[float]:
        """The log probabilities of the likeliest first tokens, in the reply to a question that is always the same."""
        images = [Image.radial_gradient("L").convert("RGB")] if self.takes_images else []
        request = Request("What is in the middle of the picture, and what is around it?", images, 1)
        messages, _ = as_messages(request, ServerArguments.checked({"base_url": server.url}))
        body = {"messages": messages, "max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": _TOP_TOKENS}
        try:
            answer = json.loads(server.fetch("/v1/chat/completions", body | fields, timeout=self.arguments.timeout))
            return [float(one["logprob"]) for one in answer["choices"][0]["logprobs"]["content"][0]["top_logprobs"]]
        except (OSError, ValueError, TypeError, LookupError) as cause:
            said = cause.read(300).decode(errors="replace") if isinstance(cause, HTTPError) else describe(cause)
            raise ModelError(server.with_log(f"vLLM did not show that it applies the adapter: {said}.")) from cause
