"""What a cluster's nodes offer. Importing this module imports Ray."""

import math
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from spatialtests.errors import RunError, describe
from spatialtests.running.cluster import Cluster
from spatialtests.running.cluster.actor import Machine, this_machine
from spatialtests.running.cluster.connection import connect


class Node(NamedTuple):
    id: str
    cores: int
    gpus: int


class Seats(NamedTuple):
    """How many actors there are to be, and what each takes."""

    actors: int
    gpus: int
    threads: int

    @property
    def demands(self) -> dict[str, Any]:
        """One with GPUs reserves no cores, so that other work on its node cannot keep it from starting."""
        return {"num_gpus": self.gpus, "num_cpus": 0 if self.gpus else self.threads, "scheduling_strategy": "SPREAD"}


def seats_on(cluster: Cluster) -> Seats:
    """An actor per group of GPUs or, on a cluster that has none, per node."""
    nodes = _usable_nodes(cluster)
    if not nodes[0].gpus:
        count = cluster.actors or len(nodes)
        return Seats(count, 0, max(min(node.cores for node in nodes) // math.ceil(count / len(nodes)), 1))
    groups = [node.gpus // cluster.gpus_per_actor for node in nodes]
    threads = min(node.cores // count for node, count in zip(nodes, groups, strict=True))
    return Seats(cluster.actors or sum(groups), cluster.gpus_per_actor, max(threads, 1))


def machines_of(cluster: Cluster, libraries: list[str]) -> list[Machine]:
    """What each node that may run the model says of itself."""
    probe = ray.remote(this_machine)
    places = [NodeAffinitySchedulingStrategy(node.id, soft=False) for node in _usable_nodes(cluster)]
    try:
        asked = [probe.options(num_cpus=0, scheduling_strategy=place).remote(libraries) for place in places]
        machines: list[Machine] = ray.get(asked, timeout=cluster.timeout)
    except ray.exceptions.RayError as cause:
        raise RunError(
            f"cannot ask the nodes of --ray={cluster.address} for their hardware: {last_words(cause)} "
            "Check that spatialtests is installed on each."
        ) from cause
    return machines


def last_words(error: Exception) -> str:
    """Ray's messages hold a whole traceback."""
    return describe(error).strip().splitlines()[-1][:500].rstrip(".") + "."


def _usable_nodes(cluster: Cluster) -> list[Node]:
    connect(cluster)
    alive = ((node["NodeID"], node["Resources"]) for node in ray.nodes() if node["Alive"])  # type: ignore[no-untyped-call]
    nodes = [Node(name, int(has.get("CPU", 0)), int(has.get("GPU", 0))) for name, has in alive]
    most = max((node.gpus for node in nodes), default=0)
    if cluster.gpus_per_actor > max(most, 1):
        raise RunError(f"gpus-per-worker is {cluster.gpus_per_actor}, but no node of the cluster has more than {most}.")
    usable = [node for node in nodes if (node.gpus >= cluster.gpus_per_actor if most else node.cores)]
    if not usable:
        raise RunError(f"--ray={cluster.address} has no node with a GPU or a core. Start its workers first.")
    return usable
