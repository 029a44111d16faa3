"""Connects to a cluster, and finds out what its nodes offer. Importing this module imports Ray."""

import logging
import math
import signal
import socket
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from spatialtests.core.errors import RunError, describe
from spatialtests.running.cluster.actor import Machine, this_machine
from spatialtests.running.cluster.config import Cluster

_CONNECT_SECONDS = 5

_ours: list[str] = []
"""The address that `connect` was last given. A link that the caller made is used as it is."""


class Node(NamedTuple):
    """One machine of the cluster."""

    id: str
    cores: int
    gpus: int


class ActorResources(NamedTuple):
    """How many actors there are to be, and what each takes."""

    actors: int
    gpus: int
    threads: int

    @property
    def demands(self) -> dict[str, Any]:
        """An actor's options. One with GPUs reserves no cores, so that other work cannot keep it from starting."""
        return {"num_gpus": self.gpus, "num_cpus": 0 if self.gpus else self.threads, "scheduling_strategy": "SPREAD"}


def actor_resources_on(cluster: Cluster) -> ActorResources:
    """An actor per group of GPUs or, on a cluster that has none, per node."""
    nodes = _usable_nodes(cluster)
    if not nodes[0].gpus:
        count = cluster.actors or len(nodes)
        return ActorResources(count, 0, max(min(node.cores for node in nodes) // math.ceil(count / len(nodes)), 1))
    groups = [node.gpus // cluster.gpus_per_actor for node in nodes]
    threads = min(node.cores // count for node, count in zip(nodes, groups, strict=True))
    return ActorResources(cluster.actors or sum(groups), cluster.gpus_per_actor, max(threads, 1))


def machines_of(cluster: Cluster, libraries: list[str]) -> list[Machine]:
    """What each node that may run the model says of itself."""
    task = ray.remote(this_machine)
    places = [NodeAffinitySchedulingStrategy(node.id, soft=False) for node in _usable_nodes(cluster)]
    try:
        asked = [task.options(num_cpus=0, scheduling_strategy=place).remote(libraries) for place in places]
        machines: list[Machine] = ray.get(asked, timeout=cluster.timeout)
    except ray.exceptions.RayError as cause:
        raise RunError(
            f"cannot ask the nodes of --ray={cluster.address} for their hardware: {last_line_of(cause)} "
            "Check that spatialtests is installed on each."
        ) from cause
    return machines


def last_line_of(error: Exception) -> str:
    """The last line of one of Ray's errors, which hold a whole traceback."""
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


def connect(cluster: Cluster) -> None:
    if ray.is_initialized() and _ours and _ours != [cluster.address]:
        ray.shutdown()
    if ray.is_initialized():
        return
    # Ray itself would go on trying for many minutes.
    reason = why_unreachable(cluster.head) if cluster.head else None
    if reason:
        raise RunError(f"--ray={cluster.address} does not answer: {reason}. Check the address, and `ray status`.")
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(cluster.address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as cause:  # Ray raises many types.
        raise RunError(
            f"cannot join --ray={cluster.address}: {describe(cause)} This machine must be one of its nodes: "
            "ray start --address=HOST:PORT --num-gpus=0"
        ) from cause
    # Ray's own handler raises SystemExit, which pytest takes for the failure of one test.
    with suppress(ValueError, TypeError):
        signal.signal(signal.SIGTERM, on_termination)
    _ours[:] = [cluster.address]


def head_of(cluster: Cluster) -> tuple[str, int]:
    """The host and port of the cluster's head. Call after `connect`."""
    head = cluster.head or replace(cluster, address=ray.get_runtime_context().gcs_address).head
    assert head
    return head


def why_unreachable(head: tuple[str, int]) -> str | None:
    try:
        socket.create_connection(head, _CONNECT_SECONDS).close()
    except OSError as error:
        return error.strerror or str(error)
    return None
