"""Back ends. A spec is first resolved, which is cheap and settles the model's identity, and loaded only on need."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from spatialtests.errors import UsageError
from spatialtests.models.checkpoint import Checkpoint
from spatialtests.models.interface import Model
from spatialtests.models.pipeline import Pipeline
from spatialtests.models.python import PythonFactory
from spatialtests.models.replay import Recording
from spatialtests.models.service import Service

__all__ = [
    "Checkpoint",
    "Loadable",
    "Model",
    "Pipeline",
    "Recording",
    "ResolvedModel",
    "Service",
    "facts_of",
    "handed_over",
    "resolve",
]

Loadable = Checkpoint | Pipeline | PythonFactory | Service
ResolvedModel = Loadable | Recording


def resolve(spec: str, *, version: str | None, cache: Path, set_ups: Iterable[Mapping[str, Any]] = ()) -> ResolvedModel:
    """Find the model that `spec` names, without loading it or importing torch.

    `set_ups` are all the arguments with which it will be asked, since those may name its weights.
    """
    prefix = re.fullmatch(r"([\w-]+):(.*)", spec)
    match prefix and prefix.groups():
        case None:
            return Checkpoint.find(spec, version=version, cache=cache)
        case ("python", target):
            return PythonFactory.find(target, version=version, cache=cache, set_ups=set_ups)
        case ("openai", name):
            return Service.find(name, version=version)
        case ("openai-image", name):
            return Service.find(name, version=version, draws=True)
        case ("diffusers", name):
            return Pipeline.find(name, version=version, cache=cache)
        case ("replay", path):
            return Recording.find(Path(path), version=version)
    raise UsageError(
        f"--model={spec} names no back end. Use a folder, a hub id, openai:NAME, python:MODULE:FACTORY, replay:FILE, "
        "diffusers:PATH or openai-image:NAME."
    )


def handed_over(dumped: str) -> ResolvedModel:
    """The model that another process resolved, from its `model_dump_json()`."""
    return TypeAdapter(ResolvedModel).validate_json(dumped)


def facts_of(model: ResolvedModel) -> dict[str, Any]:
    """What reports and snapshots say about it."""
    of_weights = model.facts if isinstance(model, Checkpoint | Pipeline) else {}
    return {
        "spec": model.spec,
        **model.model_dump(mode="json", include={"backend", "version", "file", "runtime"}),
        **of_weights,
    }
