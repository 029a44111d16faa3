"""What a run costs beside its model: per sample, with more or larger images, when all is cached, and when unused.

    python -m bench.harness [unrelated_run] [cached_sphere] [growth] [large_photos]

Each time is the median of several whole pytest runs.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.runs import SHARER, SLEEPER, Cost, apart, pytest_in, write_choices, write_photos, write_sphere_gates

REPEATS = 3
SIZES = (100, 1000, 10_000, 100_000)


def typical(run, repeats=REPEATS):
    return Cost(*map(median, zip(*(run() for _ in range(repeats)), strict=True)))


def growth(root):
    """With an instant model and an empty cache. The pictures are tiny, and their decoding is counted."""
    costs = {}
    for size in SIZES:
        folder = write_choices(root / str(size), [size])

        def from_nothing(folder=folder):
            shutil.rmtree(folder / "cache", ignore_errors=True)
            return pytest_in(folder, SLEEPER, "--model-version=1", "--answers=cache")

        now = costs[size] = typical(from_nothing)
        line = f"{size:7} samples: {now.seconds:5.1f} s, {now.megabytes:4.0f} MB"
        if before := costs.get(size // 10):
            each = 1000 * (now.seconds - before.seconds) / (size - size // 10)
            line += f"; {each:.2f} ms per added sample, {now.seconds / before.seconds:.1f} times the time"
            line += f" and {now.megabytes / before.megabytes:.2f} times the memory of a tenth"
        print(line, flush=True)


def large_photos(root):
    """Twelve of 48 megapixels, with an instant model. Each takes 192 MB once it is decoded."""
    for questions in (1, 3):
        folder = write_photos(root / str(questions), questions=questions)
        for model, name in ((SLEEPER, "its own images"), (SHARER, "shared images, as on the fast path")):
            cost = pytest_in(folder, model)
            print(f"12 photos, {12 * questions} questions, {name}: {cost.megabytes:.0f} MB", flush=True)


def cached_sphere(root):
    apart(write_sphere_gates, root)
    arguments = (SLEEPER, "--model-version=1", "--answers=cache")
    pytest_in(root, *arguments)
    cost = typical(lambda: pytest_in(root, *arguments), 5)
    report = json.loads((root / "spatialtests-report/report.json").read_text())
    print(f"all of SPHERE, {report['asked']} asked and {report['reused']} cached: {cost.seconds:.1f} s")


def unrelated_run(root):
    root.mkdir()
    (root / "test_one.py").write_text("def test_one():\n    assert 1 + 1 == 2\n")
    pairs = [(pytest_in(root).seconds, pytest_in(root, "-p", "no:spatialtests").seconds) for _ in range(41)]
    added = median(ours - without for ours, without in pairs)
    print(f"an unrelated pytest run of {median(without for _, without in pairs):.2f} s: {1000 * added:+.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for measure in (unrelated_run, cached_sphere, growth, large_photos):
            if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
                measure(Path(name, measure.__name__))
