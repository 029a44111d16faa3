"""Chooses where a model runs."""

from spatialtests.board import Board
from spatialtests.models import Loadable, Service
from spatialtests.running.cluster import Cluster
from spatialtests.running.lazy_model import Host, LazyModel
from spatialtests.watchdog import Watchdog


def host_for(model: Loadable, board: Board, cluster: Cluster | None, *, timeout: int) -> Host:
    """A server is always called from here, and has a deadline of its own."""
    if isinstance(model, Service):
        return LazyModel(model.sharing(board.folder))
    if cluster is None:
        return LazyModel(model, Watchdog(timeout, board))
    from spatialtests.running.cluster.host import ClusterHost

    return ClusterHost(model, cluster, board)
