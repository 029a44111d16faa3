"""A folder that `save_pretrained()` wrote, on disk or on the hub, known by the content of its files."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from spatialtests.core.errors import ModelError, NotFetchedError, UsageError, describe
from spatialtests.core.files import read_text
from spatialtests.core.values import user_path
from spatialtests.models.fingerprint import MEMO, NEVER_LOADED, PIPELINE_INDEX, fingerprint, stamp

_HUB_ID = re.compile(r"(?P<owner>\w[\w.-]*)/[\w.-]+(?P<revision>@.+)?")

_USUAL_FOLDERS = re.compile(
    r"(?:(?:base|hf|local|merged|pretrained|saved)[-_]?)?"
    r"(?:models?|checkpoints?|ckpts?|weights|outputs?|out|runs?|results|saves|exps?|experiments|data|cache|tmp|)",
    re.IGNORECASE,
)
"""Names that folders of models often have, and that no publisher on the hub is taken to have."""

_OFFLINE = "HF_HUB_OFFLINE is set, and it is not in the cache"


class SavedFolder(BaseModel):
    """A saved model's folder, with the hash of its files and a stamp that shows a later change."""

    spec: str
    folder: Path
    digest: str
    stamp: str
    only: tuple[str, ...] = ("*",)
    """The patterns of the files that are used."""

    @classmethod
    def find(cls, spec: str, *, given: str, cache: Path, is_pipeline: bool = False) -> "SavedFolder":
        """Locate and hash a saved model. `given` says how the user named it."""
        folder = locate(spec, given=given, is_pipeline=is_pipeline)
        configs = (PIPELINE_INDEX,) if is_pipeline else ("config.json", "adapter_config.json")
        if not any((folder / name).is_file() for name in configs):
            if (folder / PIPELINE_INDEX).is_file():
                raise UsageError(f"{given} is a diffusers pipeline. Put diffusers: before its name.")
            _refuse_shards(folder, given)
            raise UsageError(f"{given} {_why_no_model(folder, configs[0])}")
        if not ((folder / configs[-1]).is_file() or has_whole_model(folder)):
            _refuse_shards(folder, given)
        return cls._hashed(spec, folder, ("*",), given=given, cache=cache)

    @classmethod
    def find_files(cls, spec: str, only: tuple[str, ...], *, given: str, cache: Path) -> "SavedFolder":
        """Locate and hash those files of a folder or hub model that match `only`. No others are downloaded."""
        folder = locate(spec, given=given, only=only)
        if not folder.is_dir():
            raise UsageError(f"{given} is not a folder. Check the path.")
        return cls._hashed(spec, folder, only, given=given, cache=cache)

    @classmethod
    def _hashed(cls, spec: str, folder: Path, only: tuple[str, ...], *, given: str, cache: Path) -> "SavedFolder":
        try:
            before = stamp(folder, only)
            digest = fingerprint(folder, cache / MEMO, only)
            return cls(spec=spec, folder=folder, digest=digest, stamp=before, only=only)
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
        if stamp(self.folder, self.only) != self.stamp:
            raise ModelError(f"{self.folder} changed during the run. Gate a copy that nothing writes to.")


def has_whole_model(folder: Path) -> bool:
    """Whether a folder has weights that transformers would load. FSDP's copy is not among them."""
    files = (path for pattern in ("model*.safetensors", "pytorch_model*.bin") for path in folder.glob(pattern))
    return any(not path.name.startswith("pytorch_model_fsdp") for path in files)


def _why_no_model(folder: Path, config: str) -> str:
    fix = "Name the folder that save_pretrained() wrote"
    if not folder.is_dir():
        return f"is not a folder. {fix}{', or add @main if it is a hub id' if _HUB_ID.fullmatch(str(folder)) else ''}."
    saved = sorted(folder.glob("checkpoint-[0-9]*"), key=lambda path: (len(path.name), path.name))
    return f"has no {config}. {fix}{f', such as {saved[-1]}' if saved else ''}."


def _refuse_shards(folder: Path, given: str) -> None:
    for pattern, tool in (("pytorch_model_fsdp*", "accelerate merge-weights"), ("global_step*", "zero_to_fp32.py")):
        if shards := next(folder.glob(pattern), None):
            raise UsageError(
                f"{given} has its weights only as training state, in {shards.name}. Join them with `{tool}`, and save "
                "the model with save_pretrained()."
            )


def folder_or_hub_id(name: str, *places: Path) -> str:
    """The absolute path that a name stands for, from those places or the working directory, or else the hub id."""
    path, places = user_path(name), places or (Path.cwd(),)
    if found := next((place / path for place in places if (place / path).is_dir()), None):
        return str(found.absolute())
    is_hub_id = _HUB_ID.fullmatch(name) and not _only_looks_like_a_hub_id(name, places[0])
    return name if is_hub_id else str((places[0] / path).absolute())


def _only_looks_like_a_hub_id(name: str, place: Path) -> bool:
    """Whether it is a path like `models/base`. Were that looked for on the hub, a stranger's model could be gated."""
    shaped = _HUB_ID.fullmatch(name)
    if shaped is None or shaped["revision"]:
        return False
    return bool(_USUAL_FOLDERS.fullmatch(shaped["owner"])) or (place / shaped["owner"]).is_dir()


def locate(spec: str, *, given: str, is_pipeline: bool = False, only: Sequence[str] = ()) -> Path:
    """A folder, or the local snapshot of a hub model. `@REVISION` after the id picks a branch, tag or commit."""
    if Path(spec).is_absolute() or Path(spec).exists() or _only_looks_like_a_hub_id(spec, Path.cwd()):
        return Path(spec)
    from huggingface_hub import snapshot_download

    repository, _, revision = spec.partition("@")

    def fetch(*skipped: str) -> Path:
        ignored = [*NEVER_LOADED, "onnx/*", "original/*", "consolidated*", *skipped]
        # A pipeline's repository often has all of its weights once more, in one file at the top.
        parts = [PIPELINE_INDEX, "*/*"] if is_pipeline else list(only) or None
        return Path(
            snapshot_download(repository, revision=revision or None, allow_patterns=parts, ignore_patterns=ignored)
        )

    try:
        folder = fetch("*.bin")
        has_weights = any(folder.glob("*/*.safetensors" if is_pipeline else "*.safetensors"))
        return folder if has_weights or only else fetch()
    except Exception as cause:  # Network and disk errors share no base class.
        if reason := _why_absent(cause):
            raise (NotFetchedError if reason == _OFFLINE else UsageError)(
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
        return _OFFLINE
    statuses = (getattr(getattr(link, "response", None), "status_code", None) for link in (error, error.__cause__))
    return next((f"the hub answered {status}" for status in statuses if status in (401, 403, 404)), None)
