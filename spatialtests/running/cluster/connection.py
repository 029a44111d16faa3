"""This process's link to a cluster. Importing this module imports Ray."""

import logging
import signal
import socket
from contextlib import suppress
from dataclasses import replace

import ray

from spatialtests.errors import RunError, describe
from spatialtests.running.cluster import Cluster

_KNOCK_SECONDS = 5
_ours: list[str] = []
"""The address that `connect` was last given. A link that the caller made is used as it is."""


def connect(cluster: Cluster) -> None:
    if ray.is_initialized() and _ours and _ours != [cluster.address]:
        ray.shutdown()
    if ray.is_initialized():
        return
    # Ray itself would go on trying for many minutes.
    if cluster.head and (silence := why_silent(cluster.head)):
        raise RunError(f"--ray={cluster.address} does not answer: {silence}. Check the address, and `ray status`.")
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
    """Once connected."""
    head = cluster.head or replace(cluster, address=ray.get_runtime_context().gcs_address).head
    assert head
    return head


def why_silent(head: tuple[str, int]) -> str | None:
    try:
        socket.create_connection(head, _KNOCK_SECONDS).close()
    except OSError as error:
        return error.strerror or str(error)
    return None
