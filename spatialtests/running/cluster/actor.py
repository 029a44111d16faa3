"""What runs on a node: it finds the very model that the run has, loads it, and replies."""

import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import PIL
from pydantic import BaseModel

from spatialtests.core.errors import ModelError, SpatialTestsError
from spatialtests.core.hardware import THREAD_LIMITS, default_dtype
from spatialtests.core.records import NoReply, Reply, Request
from spatialtests.core.settings import Settings
from spatialtests.models.backend import Backend
from spatialtests.models.model import Batching, ask_each
from spatialtests.models.registry import resolve
from spatialtests.models.runtime import Runtime, version_of
from spatialtests.running.device_faults import why_spoilt
from spatialtests.running.lazy_model import LazyModel, explain
from spatialtests.running.requests import unpacked


class ModelDescription(BaseModel):
    """What a node is told of the model."""

    spec: str
    version: str | None
    chosen_by_the_run: dict[str, str | bool]
    checksums: dict[str, str | None]
    working_directory: Path
    code_folder: Path | None
    pillow: str = PIL.__version__

    @classmethod
    def of(cls, model: Backend) -> Self:
        return cls(
            spec=model.spec,
            version=model.version,
            chosen_by_the_run=model.chosen_by_the_run,
            checksums=_checksums(model),
            working_directory=Path.cwd(),
            code_folder=model.code_folder,
        )

    def found_here(self, arguments: Mapping[str, Any]) -> Backend:
        """Find the model on a node, and refuse other weights, which would be cached and gated as the run's."""
        with suppress(OSError):
            os.chdir(self.working_directory)
        if self.code_folder and str(self.code_folder) not in sys.path:
            sys.path.append(str(self.code_folder))
        model = resolve(self.spec, version=self.version, cache=Settings().answers, argument_sets=[arguments])
        for name, here in _checksums(model).items():
            if here != self.checksums.get(name):
                raise ModelError(f"{name} is {here} there, and {self.checksums.get(name)} where pytest runs.")
        return model.updated(**self.chosen_by_the_run)


def _checksums(model: Backend) -> dict[str, str | None]:
    return {"the version of spatialtests": version_of("spatialtests"), **model.checksums}


class ActorFailure(NamedTuple):
    """A model's exception as text, since the run may be unable to import its class."""

    reason: str
    is_final: bool = False
    spoils_the_device: bool = False


class Machine(NamedTuple):
    """What a node says of itself: its default dtype, libraries and device."""

    dtype: str
    runtime: Runtime


class Actor:
    """A Ray actor that holds one copy of the model."""

    def __init__(self, model_json: str, arguments: Mapping[str, Any], threads: int) -> None:
        os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))  # Ray would allow one.
        self._expected_model, self._arguments = ModelDescription.model_validate_json(model_json), arguments

    def is_alive(self) -> bool:
        return True

    def load(self) -> Batching | ActorFailure:
        try:
            backend = self._expected_model.found_here(self._arguments)
        except SpatialTestsError as error:
            return ActorFailure(
                f"the node {socket.gethostname()} lacks the run's model: {error} Every node needs the same model "
                "under the same path or hub id, and the same libraries.",
                is_final=True,
            )
        try:
            self._model = LazyModel(backend).with_arguments(self._arguments)
        except ModelError as error:
            return self._failure(error, str(error))
        # Another release of Pillow might decode a file to other pixels.
        return Batching.of(self._model)._replace(takes_files=self._expected_model.pillow == PIL.__version__)

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply] | ActorFailure:
        try:
            ready = unpacked(requests, shared=Batching.of(self._model).shares_images)
            sound = [request for request in ready if isinstance(request, Request)]
            replies = iter(ask_each(self._model, sound) if sound else ())
            return [next(replies) if isinstance(request, Request) else request for request in ready]
        except (Exception, SystemExit) as error:
            return self._failure(error, explain(error, self._arguments))

    def _failure(self, error: BaseException, reason: str) -> ActorFailure:
        fault = why_spoilt(error, self._arguments)
        return ActorFailure(fault or reason, spoils_the_device=bool(fault))


def this_machine(libraries: list[str]) -> Machine:
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray hides the GPUs from a task that has reserved none.
    return Machine(default_dtype(), Runtime.here(libraries))
