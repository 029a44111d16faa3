"""Runs a model on a Ray cluster. Data, cache and scoring stay in this process. This module imports no Ray."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from spatialtests.errors import UsageError
from spatialtests.models import Checkpoint, Pipeline, ResolvedModel
from spatialtests.models.python import PythonFactory
from spatialtests.models.runtime import Runtime
from spatialtests.options import DEFAULT_MODEL_TIMEOUT
from spatialtests.settings import Settings

_ADDRESS = re.compile(r"(?:ray://)?(?:\[(?P<ipv6>[0-9a-f:]+)\]|(?P<name>[\w.-]+)):(?P<port>[0-9]{1,5})", re.IGNORECASE)


@dataclass(frozen=True)
class Cluster:
    address: str
    actors: int | None
    gpus_per_actor: int
    timeout: int
    model_timeout: int = DEFAULT_MODEL_TIMEOUT

    @classmethod
    def of(cls, settings: Settings) -> "Cluster | None":
        if settings.ray is None:
            return None
        cluster = cls(
            settings.ray, settings.ray_actors, settings.gpus_per_worker, settings.ray_timeout, settings.model_timeout
        )
        if not (cluster.head or cluster.address == "auto"):
            raise UsageError(
                f"--ray={cluster.address}: expected a running cluster's HOST:PORT, or auto for the one that this "
                "machine has joined."
            )
        if find_spec("ray") is None:
            raise UsageError("--ray needs Ray. Run: pip install 'spatialtests[ray]'")
        return cluster

    @property
    def head(self) -> tuple[str, int] | None:
        found = _ADDRESS.fullmatch(self.address)
        return (found["ipv6"] or found["name"], int(found["port"])) if found and int(found["port"]) < 2**16 else None

    def adopted(self, model: ResolvedModel, set_ups: Iterable[Mapping[str, Any]]) -> ResolvedModel:
        """With the dtype, device and libraries of the cluster's nodes, and not this machine's: they are in the key."""
        if not (isinstance(model, Checkpoint | Pipeline | PythonFactory) and model.runtime):
            return model
        from spatialtests.running.cluster.nodes import machines_of

        machines = machines_of(self, list(model.runtime.versions))
        theirs: dict[str, object] = {"runtime": Runtime.joined([machine.runtime for machine in machines])}
        is_open = any(one.get("dtype", "auto") == "auto" and one.get("device") != "cpu" for one in set_ups)
        if is_open and not isinstance(model, PythonFactory):
            if len(dtypes := {machine.dtype for machine in machines}) > 1:
                raise UsageError(
                    f"the nodes of --ray={self.address} would run {' and '.join(sorted(dtypes))}, and give unlike "
                    "replies. Choose one with --model-arg dtype=NAME."
                )
            theirs["default_dtype"] = dtypes.pop()
        return model.model_copy(update=theirs)
