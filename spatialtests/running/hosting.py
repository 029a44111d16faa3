"""Chooses where a model runs: in this process, or on a Ray cluster."""

from collections.abc import Iterable

from spatialtests.core.errors import UsageError
from spatialtests.core.run_dir import RunDir
from spatialtests.models.backend import Backend, ModelArguments
from spatialtests.models.runtime import Runtime
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.lazy_model import Host, LazyModel
from spatialtests.running.watchdog import Watchdog


def host_for(model: Backend, run_dir: RunDir, cluster: Cluster | None, *, timeout: int) -> Host:
    """The model's host. A server is always called from this process, and has a deadline of its own."""
    if model.is_remote or model.is_recorded:
        return LazyModel(model.with_run_dir(run_dir.folder))
    if cluster is None:
        return LazyModel(model, Watchdog(timeout, run_dir))
    from spatialtests.running.cluster.host import ClusterHost

    return ClusterHost(model, cluster, run_dir)


def with_gpus(model: Backend, gpus_per_worker: int) -> Backend:
    """The model with its number of GPUs, if that is in its cache key."""
    return model.updated(gpus_per_worker=gpus_per_worker) if "gpus_per_worker" in model.chosen_by_the_run else model


def on_cluster(model: Backend, cluster: Cluster | None, argument_sets: Iterable[ModelArguments]) -> Backend:
    """The model with the dtype, device and libraries of the cluster's nodes, since those are in the cache key."""
    if cluster is None or model.runtime is None:
        return model
    if model.is_remote:
        raise UsageError(f"{model.spec} is served on this machine alone. Leave out --ray, and use -n for more GPUs.")
    from spatialtests.running.cluster.nodes import machines_of

    machines = machines_of(cluster, list(model.runtime.versions))
    model = model.updated(runtime=Runtime.joined([machine.runtime for machine in machines]))
    dtype_is_open = any(
        given.get("dtype", "auto") == "auto" and given.get("device") != "cpu" for given in argument_sets
    )
    if not (dtype_is_open and "default_dtype" in model.chosen_by_the_run):
        return model
    dtypes = sorted({machine.dtype for machine in machines})
    if len(dtypes) > 1:
        raise UsageError(
            f"the nodes of --ray={cluster.address} would run {' and '.join(dtypes)}, and give unlike replies. "
            "Choose one with --model-arg dtype=NAME."
        )
    return model.updated(default_dtype=dtypes[0])
