"""The list of back ends, and how a `--model` finds its own."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from spatialtests.core.errors import UsageError
from spatialtests.models.backend import Backend, ModelArguments
from spatialtests.models.checkpoint.backend import Checkpoint
from spatialtests.models.pipeline.backend import Pipeline
from spatialtests.models.python.backend import PythonFactory
from spatialtests.models.replay.backend import Replay
from spatialtests.models.server.backend import ImageServer, Server
from spatialtests.models.vllm.backend import Vllm

BACKENDS: dict[str, type[Backend]] = {
    backend.name: backend for backend in (Checkpoint, Vllm, Server, PythonFactory, Replay, Pipeline, ImageServer)
}
"""A new back end is added here."""
DEFAULT_BACKEND = Checkpoint
"""The back end of a spec without a prefix."""


def split_spec(spec: str) -> tuple[type[Backend] | None, str]:
    """The back end that a spec names, or None for an unknown prefix, and its target."""
    prefixed = re.fullmatch(r"([\w-]+):(.*)", spec)
    if prefixed is None:
        return DEFAULT_BACKEND, spec
    return None if prefixed[1] == DEFAULT_BACKEND.name else BACKENDS.get(prefixed[1]), prefixed[2]


def resolve(spec: str, *, version: str | None, cache: Path, argument_sets: Sequence[ModelArguments] = ()) -> Backend:
    """Find the model that `spec` names, without loading it."""
    backend, target = split_spec(spec)
    if backend is None:
        *others, last = (f"{kind.name}:{kind.target_kind}" for kind in BACKENDS.values() if kind is not DEFAULT_BACKEND)
        raise UsageError(f"--model={spec} names no back end. Use a folder, a hub id, {', '.join(others)} or {last}.")
    return backend.find(target, version=version, cache=cache, argument_sets=argument_sets)


def to_json(model: Backend) -> str:
    """Serialise a model for another process of the run, which must not find it anew: its files may have changed."""
    return json.dumps([model.name, TypeAdapter(type(model)).dump_python(model, mode="json")])


def from_json(text: str) -> Backend:
    name, values = json.loads(text)
    return TypeAdapter(BACKENDS[name]).validate_python(values)
