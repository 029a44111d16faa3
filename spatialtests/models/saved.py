"""A folder that `save_pretrained()` wrote, on disk or on the hub, known by the content of its files."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from spatialtests.core.errors import ModelError, UsageError, describe
from spatialtests.core.files import read_text
from spatialtests.models.fingerprint import MEMO, NEVER_LOADED, PIPELINE_INDEX, fingerprint, stamp


class SavedFolder(BaseModel):
    """A saved model's folder, with the hash of its files and a stamp that shows a later change."""

    spec: str
    folder: Path
    digest: str
    stamp: str

    @classmethod
    def find(cls, spec: str, *, given: str, cache: Path, is_pipeline: bool = False) -> "SavedFolder":
        """Locate and hash a saved model. `given` says how the user named it."""
        folder = locate(spec, given=given, is_pipeline=is_pipeline)
        configs = (PIPELINE_INDEX,) if is_pipeline else ("config.json", "adapter_config.json")
        if not any((folder / name).is_file() for name in configs):
            if (folder / PIPELINE_INDEX).is_file():
                raise UsageError(f"{given} is a diffusers pipeline. Put diffusers: before its name.")
            problem = f"has no {configs[0]}" if folder.is_dir() else "is not a folder"
            raise UsageError(f"{given} {problem}. Name the folder that save_pretrained() wrote.")
        try:
            before = stamp(folder)
            return cls(spec=spec, folder=folder, digest=fingerprint(folder, cache / MEMO), stamp=before)
        except OSError as cause:
            raise UsageError(f"{given}: cannot read {cause.filename}: {cause.strerror}.") from cause

    def config(self, name: str = "config.json", *, given: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            config = json.loads(read_text(path, UsageError, max_megabytes=64))
        except (ValueError, RecursionError) as cause:
            raise UsageError(f"{given}: {path} is not JSON ({cause}). Save the model again.") from None
        if not isinstance(config, dict):
            raise UsageError(f"{given}: {path} must hold a JSON object. Save the model again.")
        return config

    def check_unchanged(self) -> None:
        """Raise if a file has changed. Call after loading, or replies are cached under the hash of other weights."""
        if stamp(self.folder) != self.stamp:
            raise ModelError(f"{self.folder} changed during the run. Gate a copy that nothing writes to.")


def locate(spec: str, *, given: str, is_pipeline: bool = False) -> Path:
    """A folder, or the local snapshot of a hub model. `@REVISION` after the id picks a branch, tag or commit."""
    if Path(spec).is_absolute() or Path(spec).exists():
        return Path(spec)
    from huggingface_hub import snapshot_download

    repository, _, revision = spec.partition("@")

    def fetch(*skipped: str) -> Path:
        ignored = [*NEVER_LOADED, "onnx/*", "original/*", "consolidated*", *skipped]
        # A pipeline's repository often has all of its weights once more, in one file at the top.
        parts = [PIPELINE_INDEX, "*/*"] if is_pipeline else None
        return Path(
            snapshot_download(repository, revision=revision or None, allow_patterns=parts, ignore_patterns=ignored)
        )

    try:
        folder = fetch("*.bin")
        return folder if any(folder.glob("*/*.safetensors" if is_pipeline else "*.safetensors")) else fetch()
    except Exception as cause:  # Network and disk errors share no base class.
        if reason := _why_absent(cause):
            raise UsageError(
                f"{given} is neither a folder nor a hub model that you can read ({reason}). "
                "Check the name; a private or gated model needs `hf auth login`."
            ) from cause
        raise ModelError(f"{given} is not a folder, and the hub did not serve it: {describe(cause)}") from cause


def _why_absent(error: Exception) -> str | None:
    """Why the hub has no such model. None for an outage, which is no mistake of the user's."""
    from huggingface_hub import constants
    from huggingface_hub.errors import HFValidationError

    if isinstance(error, HFValidationError):
        return "it is not shaped like a hub id"
    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set, and it is not in the cache"
    statuses = (getattr(getattr(link, "response", None), "status_code", None) for link in (error, error.__cause__))
    return next((f"the hub answered {status}" for status in statuses if status in (401, 403, 404)), None)
