"""Chooses where a model runs."""

from spatialtests.models import Loadable, Service
from spatialtests.running.board import Board
from spatialtests.running.cluster import Cluster
from spatialtests.running.lazy_model import Host, LazyModel


def host_for(model: Loadable, board: Board, cluster: Cluster | None) -> Host:
    """A server is always called from here."""
    if isinstance(model, Service):
        return LazyModel(model.sharing(board.folder))
    if cluster is None:
        return LazyModel(model)
    from spatialtests.running.cluster.host import ClusterHost

    return ClusterHost(model, cluster, board)
