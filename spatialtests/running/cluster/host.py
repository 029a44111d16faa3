"""A model whose calls go to a cluster's actors, which start when a reply is needed. This module imports Ray."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from spatialtests.core.errors import ModelError, RunError
from spatialtests.core.records import NoReply, Reply, Request
from spatialtests.core.run_dir import RunDir
from spatialtests.models.backend import Backend
from spatialtests.models.model import Model
from spatialtests.running.cluster.actor import ActorFailure, ModelDescription
from spatialtests.running.cluster.actor_pool import ActorDiedError, ActorPool
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.cluster.nodes import actor_resources_on
from spatialtests.running.device_faults import spoilt_every_time
from spatialtests.running.lazy_model import MAX_ATTEMPTS, WORKERS_DIED, CallThreads

_THREADS_PER_ACTOR = 2
"""One waits for its replies, while the other loads the images of its next call."""

_DEADLY_BATCHES = 16
"""How many batches in a row may kill their actors. After that the model is taken to kill whatever runs it."""


class RemoteModel:
    """One set-up of the model, on all of its actors."""

    def __init__(self, actor_pool: ActorPool, arguments: Mapping[str, Any]) -> None:
        self.actor_pool, self.arguments = actor_pool, arguments
        self.call_threads = CallThreads(_THREADS_PER_ACTOR * actor_pool.resources.actors)
        self._deadly_batches = 0

    def loaded(self) -> Self:
        self.batch_size, self.shares_images, self.takes_packed_requests = self.actor_pool.batching()
        return self

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        return self._replies(requests, attempts=MAX_ATTEMPTS)

    def _replies(self, requests: Sequence[Request], *, attempts: int) -> list[Reply | NoReply]:
        fault = None
        for left in range(attempts, 0, -1):
            if fault and left == 1 and len(requests) > 1:  # The last attempt is apart, to find the culprit.
                return [reply for request in requests for reply in self._replies([request], attempts=1)]
            with suppress(ActorDiedError):
                outcome: list[Reply | NoReply] | ActorFailure = self.actor_pool.call("generate", requests)
                if isinstance(outcome, ActorFailure) and outcome.spoils_the_device:
                    fault = outcome.reason
                    continue
                self._deadly_batches = 0
                if isinstance(outcome, ActorFailure):
                    raise ModelError(outcome.reason)
                return outcome
        self._deadly_batches += 1
        if self._deadly_batches > _DEADLY_BATCHES:
            cause = f"The last error: {fault}" if fault else "Ray's logs say why."
            self.actor_pool.close(f"{self._deadly_batches} batches in a row killed their actors. {cause}")
        return [NoReply(spoilt_every_time(fault) if fault else WORKERS_DIED)] * len(requests)


class ClusterHost:
    """The `Host` that runs a model on a Ray cluster, with one set of arguments at a time."""

    def __init__(self, backend: Backend, cluster: Cluster, run_dir: RunDir) -> None:
        self.backend, self._cluster, self._run_dir = backend, cluster, run_dir
        self._running: RemoteModel | None = None
        self._outage: RunError | None = None

    def call_threads(self, arguments: Mapping[str, Any]) -> CallThreads:
        return self._started(arguments).call_threads

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model:
        return self._started(arguments).loaded()

    def unload(self) -> None:
        """Free the GPUs. Calls that are under way fail."""
        if self._running:
            self._running.actor_pool.close()
            self._running.call_threads.close()
            self._running = None

    def _started(self, arguments: Mapping[str, Any]) -> RemoteModel:
        """The model with these arguments. On one of its own call threads, it is always the one that is running."""
        if self._running and self._running.arguments != arguments:
            self._running.call_threads.close()  # First, so that the calls under way can end.
            self.unload()
        if self._outage:  # It is waited for once, and not once per gate.
            raise self._outage
        if not self._running:
            try:
                resources = actor_resources_on(self._cluster)
            except RunError as error:
                self._outage = error
                raise
            model = ModelDescription.of(self.backend)
            actor_pool = ActorPool(self._cluster, resources, model, arguments, self._note_retry)
            self._running = RemoteModel(actor_pool, arguments)
        return self._running

    def _note_retry(self, reason: str | None) -> None:
        if reason is None:
            self._run_dir.retrying.clear()
        elif not self._run_dir.stopped:
            self._run_dir.retrying.put(reason)
