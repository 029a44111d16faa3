"""Simulates how often a score's 95% interval holds the true score, for docs/reference/statistics.md.

python -m bench.intervals [RUNS]
"""

import sys

import numpy as np

from spatialtests.answers.metrics import Term
from spatialtests.gating.statistics import estimate


def coverage(size, score, orders, runs):
    """Photos have one to four samples, whose luck is shared half of the time. A score is the mean of its orders."""
    rng, covered = np.random.default_rng([size, orders]), 0
    for _ in range(runs):
        photos = np.repeat(np.arange(size), rng.integers(1, 5, size))[:size]
        shared = (rng.random((orders, size)) < 0.5)[:, photos]
        luck = np.where(shared, rng.random((orders, size))[:, photos], rng.random((orders, size)))
        pairs = zip((luck < score).mean(axis=0).tolist(), photos.tolist(), strict=True)
        found = estimate([Term(value, 1 / size, photo) for value, photo in pairs])
        covered += found.low <= score <= found.high
    return covered / runs


def main(runs=5000):
    for size in (30, 100, 1000):
        for score in (0.02, 0.5, 0.98):
            worst = min(coverage(size, score, orders, int(runs)) for orders in (1, 3))
            print(f"{size} samples, true score {score}: {worst:.1%}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
