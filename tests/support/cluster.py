"""A two-node Ray cluster with make-believe GPUs, in a process of its own, that reaches nothing but 127.0.0.1."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


class LoopbackCluster:
    def __init__(self, process, environment):
        self._process, self.environment = process, environment
        """What a process needs to join it."""
        self.address = self._answer()

    def kill(self, node):
        """`head` or `worker`, without warning."""
        print(node, file=self._process.stdin, flush=True)
        self._answer()

    def _answer(self):
        answer = self._process.stdout.readline().strip()
        assert answer, "the cluster has ended"
        return answer


@contextmanager
def loopback_cluster(*, gpus_per_node):
    # Not under pytest's folder: the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        environment = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, it keeps Ray to 127.0.0.1.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": folder,
            "RAY_worker_niceness": "0",  # At Ray's 15, an actor hardly runs while other tests keep the cores busy.
        }
        unset = ("CUDA_VISIBLE_DEVICES", "PYTHONDONTWRITEBYTECODE")
        own = {name: value for name, value in os.environ.items() if name not in unset}
        own |= {**environment, "XDG_CACHE_HOME": folder}
        command, pipes = [sys.executable, __file__, str(gpus_per_node)], subprocess.PIPE
        with subprocess.Popen(command, cwd=folder, env=own, stdin=pipes, stdout=pipes, text=True) as process:
            yield LoopbackCluster(process, environment)


def _serve(gpus):
    """Kills the nodes that its input names, and the rest when that ends."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sys.path.remove(str(Path(__file__).parent))
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even with the dashboard and the statistics off, that server asks cloud metadata addresses where it runs.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    each = {"num_cpus": 1, "num_gpus": gpus, "node_ip_address": "127.0.0.1", "include_log_monitor": False}
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 4}
    cluster = Cluster()
    nodes = {"head": cluster.add_node(**each, include_dashboard=False, no_monitor=True, _system_config=quick)}
    nodes["worker"] = cluster.add_node(**each)
    print(cluster.address, file=answers)
    for name in map(str.strip, sys.stdin):
        nodes.pop(name).kill_all_processes(check_alive=False, allow_graceful=False, wait=True)
        print("done", file=answers)
    for node in nodes.values():
        node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
