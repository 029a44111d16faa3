"""The settings of a Ray cluster. This module imports no Ray."""

import re
from dataclasses import dataclass

from spatialtests.core.errors import UsageError
from spatialtests.core.extras import require
from spatialtests.core.options import DEFAULT_MODEL_TIMEOUT
from spatialtests.core.settings import Settings

_ADDRESS = re.compile(r"(?:ray://)?(?:\[(?P<ipv6>[0-9a-f:]+)\]|(?P<name>[\w.-]+)):(?P<port>[0-9]{1,5})", re.IGNORECASE)


@dataclass(frozen=True)
class Cluster:
    """The address of a Ray cluster, and how the run is to use it."""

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
        require("ray", "--ray")
        return cluster

    @property
    def head(self) -> tuple[str, int] | None:
        found = _ADDRESS.fullmatch(self.address)
        return (found["ipv6"] or found["name"], int(found["port"])) if found and int(found["port"]) < 2**16 else None
