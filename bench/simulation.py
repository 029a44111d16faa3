"""Simulates the regression verdict, and prints the tables in docs/reference/statistics.md.

python bench/simulation.py [RUNS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from math import ceil

import numpy as np

from spatialtests.gating.paired import Drop
from spatialtests.gating.statistics import estimate
from spatialtests.scoring.metrics import Term

GATES = 50
FALSE_ALARM_RATE = 0.05
LEVEL = FALSE_ALARM_RATE / GATES
FLIP_RATE = 0.1
SIZES = np.geomspace(77, 1000, GATES).round().astype(int)
SCORES = np.resize([0.45, 0.85, 0.55, 0.75, 0.65], GATES)


@dataclass(frozen=True)
class World:
    """Two models on `size` samples, one to four to an image. The baseline's true score is `score`.

    Images differ in difficulty, and the two models' luck is shared within an image half of the time.
    """

    size: int
    score: float
    drop: float = 0.0
    flip_rate: float = FLIP_RATE
    graded: bool = False

    def draw(self, rng):
        images = np.repeat(np.arange(self.size), rng.integers(1, 5, self.size))[: self.size]

        def luck():
            shared = (rng.random(self.size) < 0.5)[images]
            return np.where(shared, rng.random(self.size)[images], rng.random(self.size))

        def answers():
            old = luck() < self.score
            # As many answers are expected to flip each way; the drop comes on top.
            flips = min(self.flip_rate / 2, self.score - self.drop, 1 - self.score)
            flipped = luck() < np.where(old, (flips + self.drop) / self.score, flips / (1 - self.score))
            return old, old ^ flipped

        # A graded score is the mean of three option orders.
        old, new = np.mean([answers() for _ in range(3 if self.graded else 1)], axis=0)
        return old, new, images


def terms(values, images):
    weight = 1 / len(values)
    return [Term(value, weight, image) for value, image in zip(values.tolist(), images.tolist(), strict=True)]


def paired(world, rng):
    old, new, images = world.draw(rng)
    return Drop(terms(old - new, images))


def one_file(seed):
    """Whether an equally good model fails any gate at max_drop = 0, and whether calibrated margins block it."""
    rng, failed, blocked = np.random.default_rng([1, seed]), False, False
    for size, score in zip(SIZES, SCORES, strict=True):
        drop = paired(World(size, score), rng)
        failed |= drop.decide(0, alarm_level=LEVEL) == "fail"
        margin = ceil(100 * drop.decidable_margin(flip_rate=FLIP_RATE, alarm_level=LEVEL)) / 100
        blocked |= drop.decide(margin, alarm_level=LEVEL) != "pass"
    return failed, blocked


def coverage(world, runs):
    rng, covered = np.random.default_rng([2, world.size]), np.zeros(3)
    for _ in range(runs):
        old, new, images = world.draw(rng)
        score, drop = estimate(terms(old, images)), Drop(terms(old - new, images)).estimate
        covered += [score.low <= world.score <= score.high, drop.low <= world.drop <= drop.high, drop.high < world.drop]
    return covered / runs


def power(case, runs):
    """Per drop: the paired test, a floor under the true score, and a floor under the baseline's measured one."""
    (gates, size), rng = case, np.random.default_rng([3, *case])
    level = FALSE_ALARM_RATE / gates

    def scores(drop, count):
        return np.array([[one.mean() for one in World(size, 0.7, drop).draw(rng)[:2]] for _ in range(count)])

    # Each floor is the highest that an equally good model misses at no more than the paired test's level.
    old, new = scores(0, 20 * runs).T
    floor, slack = np.quantile(new, level, method="lower"), np.quantile(new - old, level, method="lower")
    rows = []
    for drop in (0.02, 0.05, 0.1):
        tests = [paired(World(size, 0.7, drop), rng) for _ in range(runs)]
        old, new = scores(drop, runs).T
        caught = np.mean([test.decide(0, alarm_level=level) == "fail" for test in tests])
        rows.append((caught, np.mean(new < floor), np.mean(new - old < slack - 1e-9)))
    claimed = np.median([paired(World(size, 0.7), rng).detectable(0, alarm_level=level) for _ in range(200)])
    at_claim = np.mean([paired(World(size, 0.7, claimed), rng).p_value <= level for _ in range(runs)])
    return rows, claimed, at_claim


def table(heads, rows):
    print("\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows]), end="\n\n", flush=True)


def main(runs):
    with ProcessPoolExecutor() as pool:
        failed, blocked = np.mean(list(pool.map(one_file, range(runs), chunksize=20)), axis=0)
        print(
            f"{runs} runs of {GATES} gates: {failed:.1%} fail at max_drop = 0; calibrated, {blocked:.1%} are blocked\n"
        )

        worlds = [
            World(size, score, drop, graded=graded)
            for size in (30, 100, 1000)
            for score, drop in ((0.02, 0), (0.02, 0.02), (0.5, 0), (0.5, 0.1), (0.98, 0), (0.98, 0.05))
            for graded in (False, True)
        ]
        found = dict(zip(worlds, pool.map(coverage, worlds, [runs] * len(worlds)), strict=True))
        rows = []
        for size, score in dict.fromkeys((world.size, world.score) for world in worlds):
            cases = np.array([shares for world, shares in found.items() if (world.size, world.score) == (size, score)])
            worst = cases[:, 0].min(), cases[:, 1].min(), cases[:, 2].max()
            rows.append([f"{size:,}", f"{score}", *(f"{share:.1%}" for share in worst)])
        table(["Samples", "True score", "Score covered", "Drop covered", "False pass"], rows)

        cases, rows = [(gates, size) for gates in (1, GATES) for size in (77, 200, 500, 1000)], []
        for case, (powers, claimed, at_claim) in zip(cases, pool.map(power, cases, [runs] * len(cases)), strict=True):
            cells = [" / ".join(f"{share:.0%}" for share in shares) for shares in powers]
            rows.append([*(f"{count:,}" for count in case), *cells, f"{claimed:.2f}, caught in {at_claim:.0%}"])
        table(["Gates", "Samples", "2 points", "5 points", "10 points", "Stated as detectable"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
