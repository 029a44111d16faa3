"""What runs on a node. A model's exception comes back as text, since the run may be unable to import its class."""

import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spatialtests.errors import ModelError, SpatialTestsError
from spatialtests.hardware import default_dtype
from spatialtests.models.interface import Appetite, ask_each
from spatialtests.models.runtime import Runtime
from spatialtests.records import NoReply, Reply, Request
from spatialtests.running.cluster.handover import Handover
from spatialtests.running.devices import THREAD_LIMITS
from spatialtests.running.lazy_model import LazyModel, explain


class Failure(NamedTuple):
    reason: str
    is_final: bool = False


class Machine(NamedTuple):
    dtype: str
    runtime: Runtime


class Actor:
    def __init__(self, handover: str, arguments: Mapping[str, Any], threads: int) -> None:
        os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))  # Ray would allow one.
        self._handover, self._arguments = Handover.model_validate_json(handover), arguments

    def is_alive(self) -> bool:
        return True

    def load(self) -> Appetite | Failure:
        try:
            source = self._handover.found_here(self._arguments)
        except SpatialTestsError as error:
            return Failure(
                f"the node {socket.gethostname()} lacks the run's model: {error} Every node needs the same model "
                "under the same path or hub id, and the same libraries.",
                is_final=True,
            )
        try:
            self._model = LazyModel(source).with_arguments(self._arguments)
        except ModelError as error:
            return Failure(str(error))
        return Appetite.of(self._model)

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply] | Failure:
        # Ray hands arrays over read-only.
        requests = [replace(one, depths=[depth.copy() for depth in one.depths]) for one in requests]
        try:
            return ask_each(self._model, requests)
        except (Exception, SystemExit) as error:
            return Failure(explain(error, self._arguments))


def this_machine(libraries: list[str]) -> Machine:
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray hides the GPUs from a task that has reserved none.
    return Machine(default_dtype(), Runtime.here(libraries))
