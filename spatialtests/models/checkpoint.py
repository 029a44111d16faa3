"""A transformers checkpoint, as far as it can be known without importing torch."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from spatialtests.errors import ModelError, UsageError, describe
from spatialtests.hardware import default_dtype
from spatialtests.hashing import digest_of
from spatialtests.models.fingerprint import NEVER_LOADED, fingerprint, stamp
from spatialtests.models.interface import Model
from spatialtests.printable import without_secrets

BACKEND_VERSION = 1
"""Part of the cache key. Raise it when the same request would reach the model as other tokens."""


class Arguments(BaseModel):
    """`--model-arg` for this back end. Any other key is a setting of the processor."""

    model_config = ConfigDict(extra="allow")

    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = "auto"
    batch_size: PositiveInt | None = None
    attn_implementation: Literal["eager", "sdpa", "flash_attention_2", "flash_attention_3"] | None = None
    trust_remote_code: bool = False

    @property
    def for_processor(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Checkpoint(BaseModel):
    backend: Literal["transformers"] = "transformers"
    spec: str
    version: str | None
    folder: Path
    weights: str
    """The hash of the weights, configuration, processor and chat template."""
    stamp: str
    default_dtype: str

    @classmethod
    def find(cls, spec: str, *, version: str | None, cache: Path) -> "Checkpoint":
        folder = Path(spec) if Path(spec).is_absolute() or Path(spec).exists() else _download(spec)
        if (folder / "adapter_config.json").exists():
            raise UsageError(f"--model={spec} holds a PEFT adapter. Merge it into its base model and gate that.")
        if not (folder / "config.json").is_file():
            problem = "has no config.json" if folder.is_dir() else "is not a folder"
            raise UsageError(f"--model={spec} {problem}. Name the folder that save_pretrained() wrote.")
        try:
            before = stamp(folder)
            weights = fingerprint(folder, cache / "file-hashes")
        except OSError as cause:
            raise UsageError(f"--model={spec}: cannot read {cause.filename}: {cause.strerror}.") from cause
        return cls(
            spec=spec, version=version, folder=folder, weights=weights, stamp=before, default_dtype=default_dtype()
        )

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return without_secrets(self._checked(arguments).model_dump(exclude_defaults=True))

    def identity(self, arguments: Mapping[str, Any]) -> str:
        changes_replies = self._checked(arguments).model_dump(exclude={"device", "batch_size"})
        return digest_of(self.backend, BACKEND_VERSION, self.weights, changes_replies)

    def load(self, arguments: Mapping[str, Any]) -> Model:
        from spatialtests.models.transformers_model import TransformersModel

        model = TransformersModel(self.folder, self._checked(arguments))
        # Its replies would be cached under the hash of other weights.
        if stamp(self.folder) != self.stamp:
            raise ModelError(f"{self.folder} changed during the run. Gate a copy that nothing writes to.")
        return model

    def _checked(self, arguments: Mapping[str, Any]) -> Arguments:
        """The arguments, with the dtype settled."""
        try:
            checked = Arguments.model_validate(arguments)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UsageError(f"--model-arg {problem['loc'][0]}: {problem['msg']}.") from None
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", checked.device):
            raise UsageError("--model-arg device: expected auto, cpu, mps, cuda or cuda:N.")
        if checked.dtype != "auto":
            return checked
        return checked.model_copy(update={"dtype": "float32" if checked.device == "cpu" else self.default_dtype})


def _download(spec: str) -> Path:
    """The local snapshot of a hub model. `@REVISION` after the id picks a branch, tag or commit."""
    from huggingface_hub import snapshot_download

    repository, _, revision = spec.partition("@")

    def fetch(*skipped: str) -> Path:
        ignored = [*NEVER_LOADED, "onnx/*", "original/*", "consolidated*", *skipped]
        return Path(snapshot_download(repository, revision=revision or None, ignore_patterns=ignored))

    try:
        folder = fetch("*.bin")
        return folder if any(folder.glob("*.safetensors")) else fetch()
    except Exception as cause:  # Network and disk errors share no base class.
        if reason := _why_absent(cause):
            raise UsageError(
                f"--model={spec} is neither a folder nor a hub model that you can read ({reason}). "
                "Check the name; a private or gated model needs `hf auth login`."
            ) from cause
        raise ModelError(f"--model={spec} is not a folder, and the hub did not serve it: {describe(cause)}") from cause


def _why_absent(error: Exception) -> str | None:
    """None for an outage, which is no mistake of the user's."""
    from huggingface_hub import constants
    from huggingface_hub.errors import HFValidationError

    if isinstance(error, HFValidationError):
        return "it is not shaped like a hub id"
    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set, and it is not in the cache"
    statuses = (getattr(getattr(one, "response", None), "status_code", None) for one in (error, error.__cause__))
    return next((f"the hub answered {status}" for status in statuses if status in (401, 403, 404)), None)
