"""How near 8 workers come to an eighth of a sleeping model's time, on gates of very uneven size.

    python -m bench.workers [SECONDS_PER_REQUEST]

The Ray cluster has two nodes on 127.0.0.1, with four make-believe GPUs each, and is up before the clock starts.
"""

import sys
import tempfile
from pathlib import Path

from bench.runs import SLEEPER, pytest_in, write_choices
from tests.support.cluster import loopback_cluster

WORKERS = 8
SIZES = (77, 100, 120, 143, 200, 357, 402, 650, 1000, 2000, 10_000)


def measure(name, folder, delay, *arguments, environment=None):
    cost = pytest_in(folder, SLEEPER, f"--model-arg=delay={delay}", *arguments, environment=environment)
    calls = [tuple(map(float, line.split())) for line in (folder / "calls.txt").read_text().splitlines()]
    (folder / "calls.txt").unlink()
    ideal, span = delay * sum(SIZES) / WORKERS, max(end for _, end in calls) - min(start for start, _ in calls)
    print(
        f"{name}: ideal {ideal:.1f} s; first request to last reply {span:.1f} s ({ideal / span:.1%}); "
        f"the whole command {cost.seconds:.1f} s ({ideal / cost.seconds:.1%})",
        flush=True,
    )


def main(delay=0.1):
    with tempfile.TemporaryDirectory() as name:
        folder = write_choices(Path(name), SIZES)
        measure("xdist", folder, float(delay), "-n", str(WORKERS))
        with loopback_cluster(gpus_per_node=WORKERS // 2) as cluster:
            measure("Ray", folder, float(delay), f"--ray={cluster.address}", environment=cluster.environment)


if __name__ == "__main__":
    main(*sys.argv[1:])
