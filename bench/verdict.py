"""Simulates releases under a calibrated thresholds file, and prints how many exit 0 beside the design's targets.

    python -m bench.verdict [RUNS]

The simulated runs go through the product's own margins, floors, alarm levels and decisions, on arrays, since building
every sample would take days. BLINK's 342 real pairs also go through `calibrate` and the whole verdict, and the two ways
must agree. It exits 1 if they do not, or if a figure is off its target by more than the tolerance.
"""

import contextlib
import io
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spatialtests.cli import main as command
from spatialtests.gating.calibration import DEFAULT_FLIP_RATE, Calibration
from spatialtests.gating.paired import Drop
from spatialtests.gating.passing import fell_to_guessing
from spatialtests.gating.pools import alarm_level
from spatialtests.gating.statistics import ROUNDING, rounded_down, rounded_up
from tests.support.blink_models import EVERY_SUBSET, OPTIONS, published_results, recording, write_stand_ins
from tests.support.reports import write_report

FALSE_ALARM_RATE = 0.05
TOLERANCE = 2
CHURNS = (0.03, 0.1, 0.3)
FIFTY = [list(np.geomspace(77, 1000, 50).round().astype(int)[first::5]) for first in range(5)]

BLINK_DROPS = [(0, False), (0.02, False), (0.05, False), (0.05, True), (0.1, True), (0.2, True)]
"""Each drop, and whether it is on one subset alone."""
BLINK_TARGETS = {
    0.03: (98, 0, 0, 64, 10, 0),
    0.15: (98, 6, 0, 80, 30, 1),
    0.35: (98, 27, 0, 86, 45, 3),
    1: (96, 59, 2, 89, 63, 14),
}
"""By the share of samples on which one copy of a model takes its nearest neighbour's result."""
SYNTHETIC_DROPS = (0, 0.02, 0.05, 0.1)
SYNTHETIC = {
    "One gate of 77": ([[77]], [0.24], [(99, 97, 96), (90, 90, 91), (60, 75, 79), (18, 40, 51)]),
    "One of 200": ([[200]], [0.14], [(97, 96, 96), (70, 83, 87), (19, 47, 63), (1, 6, 18)]),
    "One of 1,000": ([[1000]], [0.07], [(96, 96, 96), (13, 47, 75), (0, 1, 18), (0, 0, 0)]),
    "Three of 96": ([[96] * 3], [0.13], [(98, 97, 96), (71, 83, 90), (14, 41, 66), (0, 3, 16)]),
    "50 gates": (FIFTY, [0.06, 0.03], [(98, 97, 96), (0, 0, 13)]),
}
"""The sizes of each benchmark's subsets, the target margins, and for each drop the targets at the three churns."""


class Photos(NamedTuple):
    """A gate's photos: the weighted scores of the baseline and of the model, and the weights."""

    old: np.ndarray
    new: np.ndarray
    weights: np.ndarray
    chance: float

    @classmethod
    def of(cls, old, new, chance, photos=None):
        photos = np.arange(len(old)) if photos is None else photos
        return cls(*(np.bincount(photos, one) / len(old) for one in (old, new, np.ones(len(old)))), chance)

    @classmethod
    def pooled(cls, parts):
        *columns, chances = zip(*parts, strict=True)
        return cls(*(np.concatenate(column) / len(parts) for column in columns), np.mean(chances))

    @property
    def drop(self):
        return Drop(self.old - self.new, self.weights)


def gated(benchmarks):
    """Whether the model passes the file that is calibrated on its baseline, without budgets; and the pools' margins."""
    subsets = [subset for benchmark in benchmarks for subset in benchmark]
    pools = list(map(Photos.pooled, benchmarks))
    pools += [Photos.pooled(pools)] if len(pools) > 1 else []
    is_lone = len(subsets) == 1
    rules = Calibration.of(
        false_alarm_rate=FALSE_ALARM_RATE, flip_rate=DEFAULT_FLIP_RATE, pools=len(pools), subsets=len(subsets)
    )
    level = alarm_level(FALSE_ALARM_RATE, sharing=len(subsets), lone_gate=is_lone)
    blocked, passed, margins = False, False, []
    for subset in subsets:
        drop = subset.drop
        floor = rules.subset_floor(subset.old.sum(), subset.chance, drop)
        blocked |= drop.is_proven_above(0, level=level) or subset.new.sum() < (floor or 0) - ROUNDING
        passed |= floor is not None
    for pool in pools:
        drop = pool.drop
        margins.append(margin := rounded_up(rules.margin(drop)))
        floor = 0 if is_lone else rounded_down(pool.old.sum() - margin)
        blocked |= drop.against_margin(margin) != "pass" or drop.is_proven_above(0, level=rules.pool_level)
        blocked |= pool.new.sum() < floor - ROUNDING
        passed |= not fell_to_guessing(pool.new.sum(), pool.chance, drop)
    return passed and not blocked, margins


def blink_file(old, new):
    return [[Photos.of(old[subset], new[subset], 1 / count) for subset, count in OPTIONS.items()]]


def blink_models():
    results = published_results(Path(os.environ["SPATIALTESTS_TEST_DATA"]))
    return {
        name: {subset: np.array(marks, float) for subset, marks in model.items()} for name, model in results.items()
    }


def blink_cell(mixed, drop, on_one, runs):
    rng, models = (
        np.random.default_rng([1, round(100 * mixed), round(100 * drop), on_one]),
        list(blink_models().values()),
    )

    def flips(one, other):
        return sum(abs(one[subset] - other[subset]).sum() for subset in one)

    neighbours = [
        min((one for one in models if one is not model), key=lambda one: flips(model, one)) for model in models
    ]
    passes = 0
    for number in rng.integers(len(models), size=runs):
        old, new, hit = {}, {}, rng.choice(list(OPTIONS))
        for subset, own in models[number].items():
            swapped, coin = rng.random(len(own)) < mixed, rng.random(len(own)) < 0.5
            old[subset], new[subset] = (
                np.where(swapped & side, neighbours[number][subset], own) for side in (coin, ~coin)
            )
            if subset == hit or not on_one:
                new[subset] = new[subset] * (rng.random(len(own)) >= drop / max(new[subset].mean(), 1e-9))
        passes += gated(blink_file(old, new))[0]
    return 100 * passes / runs


def synthetic_subset(rng, size, churn, drop, *, orders=1, shared_photos=False):
    """The baseline is right with chance 0.65. A graded score is the mean of several orders."""
    photos = np.repeat(np.arange(size), rng.integers(1, 5, size))[:size] if shared_photos else np.arange(size)

    def luck():
        own = rng.random((orders, size))
        shared = (rng.random(size) < 0.5)[photos] if shared_photos else False
        return np.where(shared, rng.random((orders, size))[:, photos], own)

    old = luck() < 0.65
    new = old ^ (luck() < np.where(old, (churn / 2 + drop) / 0.65, churn / 2 / 0.35))
    return Photos.of(old.mean(axis=0), new.mean(axis=0), 0.25, photos)


def synthetic_cell(sizes, churn, drop, runs, only_size=None, options=None):
    rng, passes = np.random.default_rng([2, sizes[0][0], round(100 * churn), round(100 * drop)]), 0
    for _ in range(runs):
        drawn = [
            [synthetic_subset(rng, n, churn, drop * (only_size in (None, n)), **options or {}) for n in benchmark]
            for benchmark in sizes
        ]
        passed, margins = gated(drawn)
        passes += passed
    return 100 * passes / runs, list(dict.fromkeys(margins))


def exit_codes_against(baseline, folder):
    """Of `compare` for each other model, under the file that `calibrate` writes from the baseline's report."""
    thresholds = folder / f"{baseline}.toml"
    thresholds.write_text(EVERY_SUBSET)

    def run(*arguments):
        with contextlib.redirect_stdout(io.StringIO()):
            return command([*map(str, arguments), f"--thresholds={thresholds}"])

    assert run("calibrate", folder / baseline) == 0
    return {name: run("compare", folder / baseline, folder / name) for name in blink_models() if name != baseline}


class Figures:
    """Prints each figure beside its target, and counts those that are too far off."""

    def __init__(self):
        self.misses = 0

    def beside(self, found, target, tolerance=TOLERANCE):
        self.misses += (is_off := abs(round(found) - target) > tolerance)
        return f"{found:.0f} ({target}{', OFF' if is_off else ''})"

    def expect(self, label, found, target):
        self.misses += found != target
        print(f"{label}: {found}{'' if found == target else f', OFF: the target is {target}'}", flush=True)


def blink_table(pool, figures, runs):
    print("BLINK: equal; all -2 and -5; one subset -5, -10 and -20. Targets are in brackets.")
    for mixed, targets in BLINK_TARGETS.items():
        cells = [cell.result() for cell in [pool.submit(blink_cell, mixed, *case, runs) for case in BLINK_DROPS]]
        # At the edge of the tolerance, this simulation's own noise of half a point would decide.
        cells = [
            cell if abs(round(cell) - target) < TOLERANCE else blink_cell(mixed, *case, 4 * runs)
            for cell, case, target in zip(cells, BLINK_DROPS, targets, strict=True)
        ]
        print(f"| {mixed} |", " | ".join(map(figures.beside, cells, targets)), "|", flush=True)


def real_pairs(pool, figures):
    models = blink_models()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_stand_ins(folder / "data")
        (folder / "thresholds.toml").write_text(EVERY_SUBSET)
        for name, results in models.items():
            write_report(folder, name, recording(folder / "replies.jsonl", results))
        codes = dict(zip(models, pool.map(exit_codes_against, models, [folder] * len(models)), strict=True))
    pairs = list(permutations(models, 2))
    score = {name: np.mean([marks.mean() for marks in model.values()]) for name, model in models.items()}
    on_arrays = {(old, new): gated(blink_file(models[old], models[new])) for old, new in pairs}
    figures.expect("BLINK's margin", {margin for _, (margin,) in on_arrays.values()}, {0.05})
    figures.expect("Pairs on which the ways differ", sum(on_arrays[a, b][0] != (codes[a][b] == 0) for a, b in pairs), 0)
    for label, sign, target in (("gain", 1, 76), ("lose", -1, 0)):
        chosen = [codes[old][new] == 0 for old, new in pairs if sign * (score[new] - score[old]) >= 0.05]
        figures.expect(f"Pairs that {label} 5 points, passing and all", (sum(chosen), len(chosen)), (target, 80))
    fixed = [("GPT4V", "GPT4Turbo"), ("GPT4V", "GPT4o"), ("GPT4Turbo", "GPT4o")]
    figures.expect("GPT4V to GPT4Turbo, and either to GPT4o", [codes[old][new] for old, new in fixed], [0, 0, 0])


def synthetic_table(pool, figures, runs):
    print("Synthetic: equal; all -2, -5 and -10. Each at 3% / 10% / 30% churn.")
    for name, (sizes, margins, targets) in SYNTHETIC.items():
        cases = product(SYNTHETIC_DROPS[: len(targets)], CHURNS)
        found = [
            cell.result() for cell in [pool.submit(synthetic_cell, sizes, c, d, runs // len(sizes)) for d, c in cases]
        ]
        cells = list(map(figures.beside, (share for share, _ in found), np.ravel(targets)))
        print(f"| {name} |", " | ".join(" / ".join(cells[first : first + 3]) for first in range(0, len(cells), 3)), "|")
        figures.expect("  its margins", found[0][1], margins)
    further = [
        *(
            (f"-10 on the largest, {c:.0%} churn", t, c, 0.1, 1000, None)
            for c, t in zip(CHURNS, (0, 0, 3), strict=True)
        ),
        *(
            (f"-10 on the smallest, {c:.0%} churn", t, c, 0.1, 77, None)
            for c, t in zip(CHURNS, (75, 87, 92), strict=True)
        ),
        ("equal, 40% churn", 95, 0.4, 0, None, None),
        ("equal, graded scores, 30% churn", None, 0.3, 0, None, {"orders": 3}),
        ("equal, shared photos, 30% churn", None, 0.3, 0, None, {"shared_photos": True}),
    ]
    cells = [
        pool.submit(synthetic_cell, FIFTY, churn, drop, runs // len(FIFTY), *rest)
        for _, _, churn, drop, *rest in further
    ]
    for (label, target, *_), cell in zip(further, cells, strict=True):
        share = cell.result()[0]  # Without a target, it is to be at least 96.
        print(
            f"50 gates, {label}:",
            figures.beside(share, max(round(share), 96) if target is None else target),
            flush=True,
        )


def main(runs=10_000):
    figures = Figures()
    with ProcessPoolExecutor() as pool:
        blink_table(pool, figures, int(runs))
        real_pairs(pool, figures)
        synthetic_table(pool, figures, int(runs))
    print(f"{figures.misses} figures are off.")
    return bool(figures.misses)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
