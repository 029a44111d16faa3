"""How near 8 workers come to an eighth of a sleeping model's time, on gates of very uneven size.

    python -m bench.workers [SECONDS_PER_REQUEST]

The Ray cluster has two nodes on 127.0.0.1, with four make-believe GPUs each, and is up before the clock starts.
"""

import json
import sys
import tempfile
from pathlib import Path

from bench.runs import SLEEPER, apart, pytest_in, write_choices, write_sphere_gates
from tests.support.cluster import loopback_cluster

WORKERS = 8
SIZES = (77, 100, 120, 143, 200, 357, 402, 650, 1000, 2000, 10_000)


def busy_seconds(folder):
    """From the first request to the last reply."""
    times = list(map(float, (folder / "calls.txt").read_text().split()))
    (folder / "calls.txt").unlink()
    return max(times) - min(times)


def measure(name, folder, delay, *arguments, environment=None):
    cost = pytest_in(folder, SLEEPER, f"--model-arg=delay={delay}", *arguments, environment=environment)
    ideal, span = delay * sum(SIZES) / WORKERS, busy_seconds(folder)
    print(
        f"{name}: ideal {ideal:.1f} s; first request to last reply {span:.1f} s ({ideal / span:.1%}); "
        f"the whole command {cost.seconds:.1f} s ({ideal / cost.seconds:.1%})",
        flush=True,
    )


def ceiling(folder, cluster):
    """With an instant model, each of SPHERE's requests carries its own copy of a 640 x 480 picture."""
    apart(write_sphere_gates, folder)
    arguments = (SLEEPER, "--model-arg=delay=1e-9", f"--ray={cluster.address}", "--ray-actors=2")
    pytest_in(folder, *arguments, environment=cluster.environment)
    asked = json.loads((folder / "spatialtests-report/report.json").read_text())["asked"]
    print(f"Ray, with an instant model: {asked / busy_seconds(folder):.0f} pictures a second")


def main(delay=0.1):
    with tempfile.TemporaryDirectory() as name:
        folder = write_choices(Path(name), SIZES)
        measure("xdist", folder, float(delay), "-n", str(WORKERS))
        with loopback_cluster(gpus_per_node=WORKERS // 2) as cluster:
            measure("Ray", folder, float(delay), f"--ray={cluster.address}", environment=cluster.environment)
            ceiling(folder / "photos", cluster)


if __name__ == "__main__":
    main(*sys.argv[1:])
