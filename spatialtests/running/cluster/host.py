"""A model whose calls go to a cluster's actors, which start when a reply is needed. This module imports Ray."""

from collections.abc import Mapping
from typing import Any

from spatialtests.errors import RunError
from spatialtests.models import Loadable, Model
from spatialtests.running.cluster import Cluster
from spatialtests.running.cluster.handover import Handover
from spatialtests.running.cluster.nodes import seats_on
from spatialtests.running.cluster.pool import Pool
from spatialtests.running.lanes import Lanes

_LANES_PER_ACTOR = 2
"""One waits for its replies, while the other loads the images of its next call."""


class ClusterHost:
    def __init__(self, source: Loadable, cluster: Cluster) -> None:
        self.source, self._cluster = source, cluster
        self._running: tuple[Pool, Lanes] | None = None
        self._outage: RunError | None = None

    def lanes(self, arguments: Mapping[str, Any]) -> Lanes:
        return self._started(arguments)[1]

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model:
        return self._started(arguments)[0].loaded()

    def unload(self) -> None:
        """Frees the GPUs. Calls that are under way fail."""
        if self._running:
            for part in self._running:
                part.close()
            self._running = None

    def _started(self, arguments: Mapping[str, Any]) -> tuple[Pool, Lanes]:
        """A lane's own call changes nothing, since its errand has the arguments that it was started for."""
        if self._running and self._running[0].arguments != arguments:
            self._running[1].close()  # First, so that the calls under way can end.
            self.unload()
        if self._outage:  # It is waited for once, and not once per gate.
            raise self._outage
        if not self._running:
            try:
                seats = seats_on(self._cluster)
            except RunError as error:
                self._outage = error
                raise
            pool = Pool(self._cluster, seats, Handover.of(self.source), arguments)
            self._running = pool, Lanes(_LANES_PER_ACTOR * seats.actors)
        return self._running
