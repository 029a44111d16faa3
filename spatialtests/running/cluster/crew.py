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

from spatialtests.errors import ClusterError
from spatialtests.models.interface import Appetite
from spatialtests.running.cluster import Cluster
from spatialtests.running.cluster.actor import Actor, Failure
from spatialtests.running.cluster.connection import head_of, why_silent
from spatialtests.running.cluster.handover import Handover
from spatialtests.running.cluster.nodes import Seats, last_words
from spatialtests.running.lazy_model import MAX_ATTEMPTS
from spatialtests.watchdog import overdue

_POLL_SECONDS = 0.25
_SECONDS_TO_FREE_A_GPU = 5
_HEADLESS_SECONDS = 30
"""After 60, Ray ends this process with the exit code of a model that failed."""


class LostError(Exception):
    """An actor died on a call, and is being replaced."""


@dataclass(eq=False)
class Member:
    actor: Any
    is_placed: bool = False
    is_loaded: bool = False


class Crew:
    """Any number of threads may use it. Once it is closed, or has no hope of an actor, it raises ClusterError."""

    def __init__(
        self,
        cluster: Cluster,
        seats: Seats,
        handover: Handover,
        arguments: Mapping[str, Any],
        tell: Callable[[str | None], None],
    ) -> None:
        """It will `tell` why it is retrying, and None when that is over."""
        self._cluster, self.seats, self._tell = cluster, seats, tell
        self._kind = ray.remote(Actor).options(**seats.demands)
        self._orders = handover.model_dump_json(), dict(arguments), seats.threads
        self._lock = threading.Lock()
        self._members: list[Member] = []
        self._free: queue.SimpleQueue[Member] = queue.SimpleQueue()
        self._appetite: Appetite | None = None
        self._failed_starts = 0
        self._end: str | None = None
        for _ in range(seats.actors):
            self._hire()
        _in_the_background(self._watch, head_of(cluster))

    def appetite(self) -> Appetite:
        """Waits until some actor has the model."""
        self._check()
        while self._appetite is None:
            time.sleep(_POLL_SECONDS)
            self._check()
        return self._appetite

    def call(self, method: str, *arguments: Any) -> Any:
        member = self._free_member()
        try:
            return self._outcome(member, method, *arguments)
        finally:
            if member in self._members:
                self._free.put(member)

    def close(self, reason: str = "the run has ended.") -> None:
        with self._lock:
            self._end = self._end or reason
            members, self._members = self._members, []
        for member in members:
            ray.kill(member.actor)

    def _free_member(self) -> Member:
        while True:
            self._check()
            # One that died while it was free is not the fault of the next call.
            with suppress(queue.Empty, LostError):
                self._outcome(member := self._free.get(timeout=_POLL_SECONDS), "is_alive")
                return member

    def _outcome(self, member: Member, method: str, *arguments: Any) -> Any:
        try:
            pending, began = getattr(member.actor, method).remote(*arguments), time.monotonic()
            while True:
                if member.is_placed and time.monotonic() - began > self._cluster.model_timeout:
                    self.close(overdue("an actor", self._cluster.model_timeout))
                self._check()
                with suppress(GetTimeoutError):
                    return ray.get(pending, timeout=_POLL_SECONDS)
        except (ObjectStoreFullError, OutOfDiskError):
            raise
        except RayError as error:
            self._check()
            self._replace(member, f"an actor died: {last_words(error)}")
            raise LostError from error

    def _hire(self) -> None:
        with self._lock:
            if not self._end:
                self._members.append(member := Member(self._kind.remote(*self._orders)))
                _in_the_background(self._admit, member)

    def _admit(self, member: Member) -> None:
        """One that waits for a node, or is still loading, must hold up no work."""
        with suppress(LostError, ClusterError):
            member.is_placed = self._outcome(member, "is_alive")
            loaded = self._outcome(member, "load")
            if not isinstance(loaded, Failure):
                member.is_loaded, self._appetite, self._failed_starts = True, loaded, 0
                self._tell(None)
                self._free.put(member)
            elif loaded.is_final or self._appetite is None:
                self.close(loaded.reason)
            else:  # It loads elsewhere. Here a dead actor may still hold the memory.
                time.sleep(_SECONDS_TO_FREE_A_GPU)
                self._replace(member, loaded.reason)

    def _replace(self, member: Member, cause: str) -> None:
        with self._lock:
            if self._end:
                return
            self._members.remove(member)
            self._failed_starts += not member.is_loaded
            is_hopeless = not any(one.is_loaded for one in self._members)
            is_hopeless &= self._failed_starts >= MAX_ATTEMPTS * self.seats.actors
            self._tell(cause)
        ray.kill(member.actor)
        if is_hopeless:
            self.close(f"{self._failed_starts} actors in a row failed to start. The last time, {cause}")
        self._hire()

    def _watch(self, head: tuple[str, int]) -> None:
        name, patience = f"--ray={self._cluster.address}", self._cluster.timeout
        heard = manned = time.monotonic()
        while not self._end:
            is_silent, now = why_silent(head), time.monotonic()
            heard = heard if is_silent else now
            manned = now if any(member.is_placed for member in list(self._members)) else manned
            if now - heard > min(_HEADLESS_SECONDS, patience):
                self.close(f"the head of {name} is gone. Start it again, and the same command resumes.")
            elif now - manned > patience:
                self.close(
                    f"{name} had no room for an actor in {patience} s. See `ray status`, or raise --ray-timeout."
                )
            time.sleep(1)

    def _check(self) -> None:
        if self._end:
            raise ClusterError(self._end)


def _in_the_background(work: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=work, args=arguments, name="spatialtests-crew", daemon=True).start()
