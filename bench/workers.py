"""How near N workers come to 1/N of a sleeping model's time, on gates of very uneven size, and what else is shared.

    python -m bench.workers [xdist] [ray] [sent_to_ray] [two_runs] [--workers 4 8] [--delay SECONDS_PER_REQUEST]

The Ray cluster has two nodes on 127.0.0.1, each with half of the make-believe GPUs, and is up before the clock starts.
"""

import argparse
import json
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.runs import SLEEPER, apart, pytest_in, write_choices, write_sphere_gates
from tests.support.cluster import loopback_cluster

SIZES = (77, 100, 120, 143, 200, 357, 402, 650, 1000, 2000, 10_000)


def busy_seconds(folder):
    """From the first request to the last reply."""
    times = list(map(float, (folder / "calls.txt").read_text().split()))
    (folder / "calls.txt").unlink()
    return max(times) - min(times)


def measure(name, folder, workers, delay, *arguments, environment=None):
    cost = pytest_in(folder, SLEEPER, f"--model-arg=delay={delay}", *arguments, environment=environment)
    ideal, span = delay * sum(SIZES) / workers, busy_seconds(folder)
    print(
        f"{name}, {workers} workers: ideal {ideal:.1f} s; "
        f"first request to last reply {span:.1f} s ({ideal / span:.1%}); "
        f"the whole command {cost.seconds:.1f} s ({ideal / cost.seconds:.1%})",
        flush=True,
    )


def ceiling(folder, cluster):
    """With an instant model, each of SPHERE's requests gets its own copy of a 640 x 480 picture."""
    apart(write_sphere_gates, folder)
    arguments = (SLEEPER, "--model-arg=delay=1e-9", f"--ray={cluster.address}", "--ray-actors=2")
    pytest_in(folder, *arguments, environment=cluster.environment)
    asked = json.loads((folder / "spatialtests-report/report.json").read_text())["asked"]
    print(f"Ray, with an instant model: {asked / busy_seconds(folder):.0f} pictures a second")


def xdist(folder, given):
    write_choices(folder, SIZES)
    for workers in given.workers:
        measure("xdist", folder, workers, given.delay, "-n", str(workers))


def ray(folder, given):
    write_choices(folder, SIZES)
    for workers in given.workers:
        with loopback_cluster(gpus_per_node=workers // 2) as cluster:
            measure("Ray", folder, workers, given.delay, f"--ray={cluster.address}", environment=cluster.environment)
    with loopback_cluster(gpus_per_node=1) as cluster:
        ceiling(folder / "photos", cluster)


def sent_to_ray(folder, given):
    """The size of SPHERE's calls when they are pickled, as Ray does it, beside that of the JPEG files."""
    from bench.workloads import SPHERE, Source, write_sphere
    from spatialtests.running.requests import RequestBuilder
    from spatialtests.running.units import Job, form_units, request_key

    write_sphere(folder)
    samples = (sample for subset in SPHERE.subsets for sample in SPHERE.load(subset, Source(folder)).samples)
    questions = {request_key("", question, 1): question for sample in samples for question in sample.questions}
    packed = pixels = 0
    for unit in form_units([Job(key, question, 1) for key, question in questions.items()]):
        builder = RequestBuilder(unit.jobs)
        packed += len(pickle.dumps([builder.packed(job) for job in unit.jobs]))
        pixels += len(pickle.dumps([builder.request(job, shared=True) for job in unit.jobs]))
    files = sum(path.stat().st_size for path in folder.glob("*.jpg"))
    print(
        f"sent to Ray for {files / 1e6:.1f} MB of JPEG files, with the prompts: {packed / 1e6:.1f} MB "
        f"({packed / files:.2f} times); each photo's pixels once would be {pixels / 1e6:.0f} MB"
    )


def two_runs(folder, given):
    """Two runs start together on one cache: first of the same gates, then of gates that only overlap."""
    write_choices(folder, (144,) * 4)
    cases = {"the same gates": ("blink", "blink"), "overlapping gates": ("not art_style", "not counting")}
    for version, (name, selections) in enumerate(cases.items()):

        def asked(number, selection, version=version):
            model = SLEEPER, f"--model-version={version}", f"--model-arg=delay={given.delay / 4}"
            pytest_in(folder, *model, "--answers=cache", f"--report={number}", "-k", selection)
            return json.loads((folder / f"{number}/report.json").read_text())["asked"]

        with ThreadPoolExecutor() as threads:
            one, other = threads.map(asked, (1, 2), selections)
        print(f"two runs of {name}: {one} and {other} asked, so {one + other - 576} of 576 were paid for twice")


def main():
    measures = {one.__name__: one for one in (xdist, ray, sent_to_ray, two_runs)}
    parser = argparse.ArgumentParser()
    parser.add_argument("measures", nargs="*", default=measures)
    parser.add_argument("--workers", type=int, nargs="+", default=[4, 8])
    parser.add_argument("--delay", type=float, default=0.1)
    given = parser.parse_args()
    for name in given.measures:
        with tempfile.TemporaryDirectory() as root:
            measures[name](Path(root, name), given)


if __name__ == "__main__":
    main()
