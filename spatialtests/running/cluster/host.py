"""A model whose calls go to a cluster's actors, which start when a reply is needed. This module imports Ray."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from spatialtests.board import Board
from spatialtests.errors import ModelError, RunError
from spatialtests.models import Loadable, Model
from spatialtests.records import NoReply, Reply, Request
from spatialtests.running.cluster import Cluster
from spatialtests.running.cluster.actor import Failure
from spatialtests.running.cluster.crew import Crew, LostError
from spatialtests.running.cluster.handover import Handover
from spatialtests.running.cluster.nodes import seats_on
from spatialtests.running.lanes import Lanes
from spatialtests.running.lazy_model import MAX_ATTEMPTS, WORKERS_DIED

_LANES_PER_ACTOR = 2
"""One waits for its replies, while the other loads the images of its next call."""
_DEADLY_BATCHES = 16
"""With no reply in between. By then the model is taken to kill whatever runs it."""


class RemoteModel:
    """One set-up of the model, on all of its actors."""

    def __init__(self, crew: Crew, arguments: Mapping[str, Any]) -> None:
        self.crew, self.arguments, self.lanes = crew, arguments, Lanes(_LANES_PER_ACTOR * crew.seats.actors)
        self._deadly_batches = 0

    def loaded(self) -> Self:
        self.batch_size, self.shares_images = self.crew.appetite()
        return self

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        for _ in range(MAX_ATTEMPTS):
            with suppress(LostError):
                outcome: list[Reply | NoReply] | Failure = self.crew.call("generate", requests)
                self._deadly_batches = 0
                if isinstance(outcome, Failure):
                    raise ModelError(outcome.reason)
                return outcome
        self._deadly_batches += 1
        if self._deadly_batches > _DEADLY_BATCHES:
            self.crew.close(f"{self._deadly_batches} batches in a row killed their actors. Ray's logs say why.")
        return [NoReply(WORKERS_DIED)] * len(requests)


class ClusterHost:
    def __init__(self, source: Loadable, cluster: Cluster, board: Board) -> None:
        self.source, self._cluster, self._board = source, cluster, board
        self._running: RemoteModel | None = None
        self._outage: RunError | None = None

    def lanes(self, arguments: Mapping[str, Any]) -> Lanes:
        return self._started(arguments).lanes

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model:
        return self._started(arguments).loaded()

    def unload(self) -> None:
        """Frees the GPUs. Calls that are under way fail."""
        if self._running:
            self._running.crew.close()
            self._running.lanes.close()
            self._running = None

    def _started(self, arguments: Mapping[str, Any]) -> RemoteModel:
        """A lane's own call changes nothing, since its errand has the arguments that it was started for."""
        if self._running and self._running.arguments != arguments:
            self._running.lanes.close()  # First, so that the calls under way can end.
            self.unload()
        if self._outage:  # It is waited for once, and not once per gate.
            raise self._outage
        if not self._running:
            try:
                seats = seats_on(self._cluster)
            except RunError as error:
                self._outage = error
                raise
            crew = Crew(self._cluster, seats, Handover.of(self.source), arguments, self._tell)
            self._running = RemoteModel(crew, arguments)
        return self._running

    def _tell(self, trouble: str | None) -> None:
        if not self._board.stopped:
            self._board.post("trouble", "", trouble)
