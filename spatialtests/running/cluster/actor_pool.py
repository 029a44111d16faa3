"""Keeps a model's actors alive, and lends out the free ones. Importing this module imports Ray."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, ObjectStoreFullError, OutOfDiskError, RayError

from spatialtests.core.errors import ClusterError
from spatialtests.models.model import Batching
from spatialtests.running.cluster.actor import Actor, ActorFailure, ModelDescription
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.cluster.nodes import ActorResources, head_of, last_line_of, why_unreachable
from spatialtests.running.lazy_model import MAX_ATTEMPTS
from spatialtests.running.watchdog import overdue

_POLL_SECONDS = 0.25

_SECONDS_TO_FREE_A_GPU = 5

_HEADLESS_SECONDS = 30
"""How long the head may be silent. After 60, Ray ends this process with the exit code of a model that failed."""


class ActorDiedError(Exception):
    """An actor died on a call, and is being replaced."""


@dataclass(eq=False)
class PooledActor:
    """An actor's handle, and how far it has come in starting."""

    actor: Any
    is_placed: bool = False
    is_loaded: bool = False


class ActorPool:
    """A model's actors, for any number of threads. Once closed, or without hope of an actor, it raises ClusterError."""

    def __init__(
        self,
        cluster: Cluster,
        resources: ActorResources,
        model: ModelDescription,
        arguments: Mapping[str, Any],
        on_retry: Callable[[str | None], None],
    ) -> None:
        """`on_retry` is called with the reason for each retry, and with None when that is over."""
        self._cluster, self.resources, self._on_retry = cluster, resources, on_retry
        self._actor_class = ray.remote(Actor).options(**resources.demands)
        self._actor_arguments = model.model_dump_json(), dict(arguments), resources.threads
        self._lock = threading.Lock()
        self._members: list[PooledActor] = []
        self._free: queue.SimpleQueue[PooledActor] = queue.SimpleQueue()
        self._batching: Batching | None = None
        self._failed_starts = 0
        self._close_reason: str | None = None
        for _ in range(resources.actors):
            self._start_actor()
        _in_the_background(self._watch, head_of(cluster))

    def batching(self) -> Batching:
        """Waits until some actor has the model."""
        self._check_open()
        while self._batching is None:
            time.sleep(_POLL_SECONDS)
            self._check_open()
        return self._batching

    def call(self, method: str, *arguments: Any) -> Any:
        member = self._free_member()
        try:
            outcome = self._outcome(member, method, *arguments)
            if isinstance(outcome, ActorFailure) and outcome.spoils_the_device:
                self._replace(member, f"an actor's GPU context was spoilt: {outcome.reason}")
            return outcome
        finally:
            if member in self._members:
                self._free.put(member)

    def close(self, reason: str = "the run has ended.") -> None:
        with self._lock:
            self._close_reason = self._close_reason or reason
            members, self._members = self._members, []
        for member in members:
            ray.kill(member.actor)

    def _free_member(self) -> PooledActor:
        while True:
            self._check_open()
            # One that died while it was free is not the fault of the next call.
            with suppress(queue.Empty, ActorDiedError):
                member = self._free.get(timeout=_POLL_SECONDS)
                self._outcome(member, "is_alive")
                return member

    def _outcome(self, member: PooledActor, method: str, *arguments: Any) -> Any:
        try:
            pending, began = getattr(member.actor, method).remote(*arguments), time.monotonic()
            while True:
                if member.is_placed and time.monotonic() - began > self._cluster.model_timeout:
                    self.close(overdue("an actor", self._cluster.model_timeout))
                self._check_open()
                with suppress(GetTimeoutError):
                    return ray.get(pending, timeout=_POLL_SECONDS)
        except (ObjectStoreFullError, OutOfDiskError):
            raise
        except RayError as error:
            self._check_open()
            self._replace(member, f"an actor died: {last_line_of(error)}")
            raise ActorDiedError from error

    def _start_actor(self) -> None:
        with self._lock:
            if not self._close_reason:
                member = PooledActor(self._actor_class.remote(*self._actor_arguments))
                self._members.append(member)
                _in_the_background(self._load_model, member)

    def _load_model(self, member: PooledActor) -> None:
        """Load an actor's model, on a thread of its own: one that waits for a node or loads must hold up no work."""
        with suppress(ActorDiedError, ClusterError):
            member.is_placed = self._outcome(member, "is_alive")
            loaded = self._outcome(member, "load")
            if not isinstance(loaded, ActorFailure):
                with self._lock:
                    all_take_files = loaded.takes_files and (self._batching or loaded).takes_files
                    self._batching = loaded._replace(takes_files=all_take_files)
                    member.is_loaded, self._failed_starts = True, 0
                self._on_retry(None)
                self._free.put(member)
            elif loaded.is_final or (self._batching is None and not loaded.spoils_the_device):
                self.close(loaded.reason)
            else:  # It loads elsewhere. Here a dead actor may still hold the memory.
                time.sleep(_SECONDS_TO_FREE_A_GPU)
                self._replace(member, loaded.reason)

    def _replace(self, member: PooledActor, cause: str) -> None:
        with self._lock:
            if self._close_reason:
                return
            self._members.remove(member)
            self._failed_starts += not member.is_loaded
            is_hopeless = not any(other.is_loaded for other in self._members)
            is_hopeless &= self._failed_starts >= MAX_ATTEMPTS * self.resources.actors
            self._on_retry(cause)
        ray.kill(member.actor)
        if is_hopeless:
            self.close(f"{self._failed_starts} actors in a row failed to start. The last time, {cause}")
        self._start_actor()

    def _watch(self, head: tuple[str, int]) -> None:
        name, timeout = f"--ray={self._cluster.address}", self._cluster.timeout
        last_heard = last_placed = time.monotonic()
        while not self._close_reason:
            is_silent, now = why_unreachable(head), time.monotonic()
            last_heard = last_heard if is_silent else now
            last_placed = now if any(member.is_placed for member in list(self._members)) else last_placed
            if now - last_heard > min(_HEADLESS_SECONDS, timeout):
                self.close(f"the head of {name} is gone. Start it again, and the same command resumes.")
            elif now - last_placed > timeout:
                self.close(f"{name} had no room for an actor in {timeout} s. See `ray status`, or raise --ray-timeout.")
            time.sleep(1)

    def _check_open(self) -> None:
        if self._close_reason:
            raise ClusterError(self._close_reason)


def _in_the_background(work: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=work, args=arguments, name="spatialtests-actors", daemon=True).start()
