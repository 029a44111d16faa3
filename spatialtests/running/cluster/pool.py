"""Keeps actors alive, and gives each call to a free one. Importing this module imports Ray."""

import queue
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import ray
from ray.exceptions import GetTimeoutError, RayError

from spatialtests.errors import ModelError, RunError
from spatialtests.records import NoReply, Reply, Request
from spatialtests.running.cluster import Cluster
from spatialtests.running.cluster.actor import Actor, Failure
from spatialtests.running.cluster.connection import head_of, why_silent
from spatialtests.running.cluster.handover import Handover
from spatialtests.running.cluster.nodes import Seats, last_words
from spatialtests.running.lazy_model import MAX_ATTEMPTS, WORKERS_DIED

_POLL_SECONDS = 0.25
_HEADLESS_SECONDS = 30
"""After 60, Ray ends this process with the exit code of a model that failed."""
_LOSSES_PER_SEAT, _LEAST_LOSSES = 4, 8
"""With no reply in between. Beyond them the model is taken to kill whatever runs it."""


class _LostError(Exception):
    """It died on a call, which may be tried again."""


class Pool:
    """The actors of one model set-up, as a model that any number of threads may ask at once."""

    def __init__(self, cluster: Cluster, seats: Seats, handover: Handover, arguments: Mapping[str, Any]) -> None:
        self._cluster, self._seats, self._handover = cluster, seats, handover.model_dump_json()
        self.arguments = arguments
        self.batch_size: int | None = None
        self.shares_images = False
        self._loaded = threading.Event()
        self._kind = ray.remote(Actor).options(**seats.demands)
        self._lock = threading.Lock()
        self._hired: list[Any] = []
        self._placed: list[Any] = []
        self._free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._unmanned_since = time.monotonic()
        self._losses = 0
        self._end: str | None = None
        for _ in range(seats.actors):
            self._hire()
        self._head = head_of(cluster)
        threading.Thread(target=self._watch, name="spatialtests-watcher", daemon=True).start()

    def loaded(self) -> Self:
        """Once some actor has the model."""
        self._check()
        while not self._loaded.wait(_POLL_SECONDS):
            self._check()
        return self

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        for _ in range(MAX_ATTEMPTS):
            with suppress(_LostError):
                outcome: list[Reply | NoReply] | Failure = self._outcome(actor := self._take(), "generate", requests)
                self._free.put(actor)
                self._losses = 0
                if isinstance(outcome, Failure):
                    raise ModelError(outcome.reason)
                return outcome
        return [NoReply(WORKERS_DIED)] * len(requests)

    def close(self, reason: str = "the run has ended.") -> None:
        with self._lock:
            self._end = self._end or reason
            hired, self._hired = self._hired, []
        for actor in hired:
            ray.kill(actor)

    def _hire(self) -> None:
        with self._lock:
            if self._end:
                return
            self._hired.append(actor := self._kind.remote(self._handover, dict(self.arguments), self._seats.threads))
        threading.Thread(target=self._admit, args=(actor,), name="spatialtests-admitter", daemon=True).start()

    def _admit(self, actor: Any) -> None:
        """One that waits for a node, or is still loading, must hold up no work."""
        with suppress(_LostError, RunError):
            self._outcome(actor, "is_alive")
            with self._lock:
                self._placed.append(actor)
            if isinstance(loaded := self._outcome(actor, "load"), Failure):
                self.close(loaded.reason)
                return
            self.batch_size, self.shares_images = loaded
            self._loaded.set()
            self._free.put(actor)

    def _take(self) -> Any:
        while True:
            self._check()
            # An actor that died while it was free is not the fault of the next call.
            with suppress(queue.Empty, _LostError):
                self._outcome(actor := self._free.get(timeout=_POLL_SECONDS), "is_alive")
                return actor

    def _outcome(self, actor: Any, method: str, *arguments: Any) -> Any:
        try:
            pending = getattr(actor, method).remote(*arguments)
            while True:
                self._check()
                with suppress(GetTimeoutError):
                    return ray.get(pending, timeout=_POLL_SECONDS)
        except RayError as error:
            self._replace(actor, last_words(error))
            self._check()
            raise _LostError from error

    def _replace(self, actor: Any, cause: str) -> None:
        with self._lock:
            self._hired = [one for one in self._hired if one is not actor]
            if any(one is actor for one in self._placed):
                self._placed = [one for one in self._placed if one is not actor]
                self._unmanned_since = time.monotonic()
            self._losses += 1
        ray.kill(actor)
        if self._losses > max(_LOSSES_PER_SEAT * self._seats.actors, _LEAST_LOSSES):
            self.close(f"{self._losses} actors in a row died. Of the last, Ray says: {cause}")
        self._hire()

    def _watch(self) -> None:
        name, heard = f"--ray={self._cluster.address}", time.monotonic()
        while not self._end:
            heard = heard if why_silent(self._head) else time.monotonic()
            if time.monotonic() - heard > min(_HEADLESS_SECONDS, self._cluster.timeout):
                self.close(f"the head of {name} is gone. Start it again, and the same command resumes.")
            if not self._placed and time.monotonic() - self._unmanned_since > self._cluster.timeout:
                waited = f"{name} had no room for an actor in {self._cluster.timeout} s."
                self.close(f"{waited} See `ray status`, or raise --ray-timeout.")
            time.sleep(1)

    def _check(self) -> None:
        if self._end:
            raise RunError(self._end)
