"""Simulates runs with --early-stop and races, and prints the share of the samples that they ask beside the targets.

    python -m bench.early_stop [stopping] [calibrated] [on_the_line] [unlimited] [racing] [--runs N]

Gates, checks, rounds and races are the product's own. Only the replies are left out: each run's scores go straight
into the checks as arrays. `calibrated` also takes real recordings through `calibrate` and `run_gates`.
"""

import argparse
import contextlib
import io
import os
import tempfile
from collections import Counter
from dataclasses import replace
from math import ceil
from pathlib import Path

import numpy as np

from spatialtests.answers.choice import Choice
from spatialtests.answers.form import read_reply
from spatialtests.answers.sample import Question, Sample, Score
from spatialtests.benchmarks.definition import Benchmark, Subset
from spatialtests.cli import main as command
from spatialtests.core.records import Reply
from spatialtests.core.settings import Settings
from spatialtests.engine import run_gates
from spatialtests.gating.calibration import DEFAULT_FLIP_RATE, Calibration
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import ALARM, Gate, Threshold
from spatialtests.gating.paired import Drop
from spatialtests.gating.pools import pool_of, pooled_scores, with_alarm_levels
from spatialtests.gating.sequential.checks import paired_losses, sequential_checks
from spatialtests.gating.sequential.monitor import Monitor, MonitoredGate, rounds_of
from spatialtests.gating.sequential.race import Race, stages_of
from spatialtests.gating.statistics import rounded_up
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.verdict import evaluate
from spatialtests.running.task import Task
from tests.support.blink_models import EVERY_SUBSET, published_results, recording, write_stand_ins
from tests.support.reports import write_report

DROPS = (-0.05, 0, 0.05, 0.1, 0.2)
TARGETS = {
    "BLINK, calibrated": [(58, 62), (92, 89), (32, 77), (12, 30), (5, 8)],
    "2,600, calibrated": [(39, 50), (88, 86), (41, 76), (13, 30), (5, 9)],
    "10,000, calibrated": [(19, 30), (88, 89), (11, 27), (3, 7), (1, 2)],
    "2,600, max_drop alone": [(9, 20), (25, 55), (86, 86), (21, 33), (5, 9)],
    "10,000, max_drop alone": [(2, 5), (6, 18), (86, 87), (7, 14), (1, 2)],
}
FORM = Choice(("yes", "no"), lettered=False)


class Suite:
    """A benchmark with subsets of these sizes, a photo to a sample, and its gates without floors or budgets."""

    def __init__(self, sizes, *, margin=None, unlimited=False):
        self.sizes, self.size = sizes, sum(sizes)
        self.subset_of = np.repeat(range(len(sizes)), sizes)
        self.weights = 1 / (len(sizes) * np.array(sizes)[self.subset_of])
        subsets = {f"s{number}": Subset(size) for number, size in enumerate(sizes)}
        benchmark = Benchmark("toy", subsets, Subset(), None, max_new_tokens=1, generated=unlimited)
        settings = Settings(tabletop_scenes=self.size if unlimited else None)
        alarms = () if margin and not unlimited else (Threshold("accuracy", ALARM, 0),)
        gates = [
            Gate(benchmark, name, settings=settings, thresholds=alarms, tasks=(Task(benchmark, name, "", settings),))
            for name in subsets
        ]
        rules = Calibration.of(false_alarm_rate=0.05, flip_rate=DEFAULT_FLIP_RATE, pools=1, subsets=len(sizes))
        margin = margin or rounded_up(rules.margin(Drop(0 * self.weights, self.weights)))
        whole = pool_of("toy", gates, settings) if len(gates) > 1 else gates.pop()
        gates.append(replace(whole, thresholds=(Threshold("accuracy", "max_drop", margin), *alarms)))
        self.gates = list(map(self._monitored, with_alarm_levels({one.name: one for one in gates}, 0.05).values()))

    def _monitored(self, gate):
        readings, questions = (read_reply(Reply("yes"), FORM),), (Question("?", (), FORM),)

        def scores_of(member):
            photos = np.flatnonzero(self.subset_of == int(member.subset[1:]))
            return {member.subset: [Score(Sample(str(one), questions, 0, str(one)), readings, 1) for one in photos]}

        scores = pooled_scores(gate, list(map(scores_of, gate.members))) if gate.is_pooled else scores_of(gate)
        baseline = Baseline("", scores)
        checks = sequential_checks(gate, scores, evaluate(gate, scores, total=0, baseline=baseline), baseline)
        return MonitoredGate(gate, checks, paired_losses(gate.definition.metrics["accuracy"], scores))

    def stopped(self, losses, rng):
        """Whether a run with these losses blocks, and the share of the samples that it asks."""
        photos = rng.permutation(self.size)
        monitor = Monitor(self.gates, dict(zip(map(str, photos.tolist()), range(self.size), strict=True)))
        for gate, *_ in self.gates:
            for progress in monitor.progress[gate.name]:
                own = photos[progress.ranks]
                progress.losses[:] = losses[own] * self.weights[own] / self.weights[own].sum()
        asked = np.zeros(self.size, bool)
        for ranks in rounds_of(self.size):
            tasks = monitor.wanted_tasks()
            wanted = [int(name.removeprefix("toy/s")) for name in tasks]
            asked[ranks] = np.isin(self.subset_of[photos[ranks]], wanted)
            if monitor.advance(monitor.gates_fed_by(tasks), ranks.stop):
                break
        # The gates that were asked in full take the ordinary verdict.
        asked[monitor.photos :] = False
        complete = set(range(len(self.sizes))) - set(self.subset_of[photos[~asked]])
        is_unlimited = self.gates[0].gate.has_unlimited_scenes
        return monitor.is_blocked or (not is_unlimited and self.blocks(losses, complete)), asked.mean()

    def blocks(self, losses, complete=None):
        """The ordinary verdict, of the gates whose subsets are all `complete`."""
        for gate, *_ in self.gates:
            subsets = {int(task.subset[1:]) for task in gate.tasks}
            own = np.isin(self.subset_of, list(subsets))
            weights = self.weights[own] / self.weights[own].sum()
            drop = Drop(losses[own] * weights, weights)
            for one in gate.thresholds if complete is None or subsets <= complete else ():
                if one.kind == ALARM and drop.is_proven_above(one.bound, level=gate.alarm_level):
                    return True
                if one.kind != ALARM and drop.against_margin(one.bound) != "pass":
                    return True
        return False


def synthetic(size, churn, drop, rng):
    """Each sample's loss, for a baseline that is right with the chance 0.65."""
    broken, fixed = churn / 2 + max(drop, 0), churn / 2 + max(-drop, 0)
    return rng.choice([1, -1, 0], size, p=[broken, fixed, 1 - broken - fixed])


class Blink:
    """Two copies of a real model, which share the results of its nearest neighbour on some samples."""

    def __init__(self):
        self.results = published_results(Path(os.environ["SPATIALTESTS_TEST_DATA"]))
        self.sizes = list(map(len, next(iter(self.results.values())).values()))
        self.marks = np.array([np.concatenate(list(own.values())) for own in self.results.values()]).astype(int)
        self.subset_of = np.repeat(range(len(self.sizes)), self.sizes)

    def pair(self, share, drop, rng):
        number = rng.integers(len(self.marks))
        flips = (self.marks != self.marks[number]).sum(axis=1)
        model, neighbour = self.marks[number], self.marks[np.argsort(flips)[1]]
        takes = np.where(rng.random(len(model)) < share, rng.integers(1, 3, len(model)), 0)
        old, new = (np.where(takes == side, neighbour, model) for side in (1, 2))
        turned = new == (drop > 0)
        chance = abs(drop) / (np.bincount(self.subset_of, turned) / self.sizes)[self.subset_of]
        return old, np.where(turned & (rng.random(len(new)) < chance), 1 - new, new)

    def by_subset(self, marks):
        names = next(iter(self.results.values()))
        return {name: list(map(bool, marks[self.subset_of == number])) for number, name in enumerate(names)}


def stopping(runs, rng):
    blink, tally = Blink(), Counter()
    print(f"per cent of the samples asked, at a drop of {DROPS}; each cell has a low and a high churn")
    for name, targets in TARGETS.items():
        size, margin = 2600 if "2,600" in name else 10_000, 0.05 if "alone" in name else None
        suite, cells = Suite(blink.sizes if "BLINK" in name else [size // 4] * 4, margin=margin), []
        for drop, target in zip(DROPS, targets, strict=True):
            means = []
            for share, churn in ((0.15, 0.1), (1, 0.3)):
                shares = []
                for _ in range(runs):
                    is_blink = "BLINK" in name
                    losses = (
                        np.subtract(*blink.pair(share, drop, rng)) if is_blink else synthetic(size, churn, drop, rng)
                    )
                    blocks, asked = suite.stopped(losses, rng)
                    tally[blocks, suite.blocks(losses)] += 1
                    shares.append(asked)
                means.append(100 * np.mean(shares))
            cells.append(f"{means[0]:.1f} / {means[1]:.1f} ({target[0]} / {target[1]})")
        print(f"  {name:24}", " | ".join(cells), flush=True)
    print(f"of {tally.total()} runs, {tally[False, True]} passed and {tally[True, False]} blocked unlike the full run")


def calibrated(runs, rng):
    """With the floors and budgets that `calibrate` writes, through whole runs. They are slow, so there are fewer."""
    blink = Blink()
    for drop in (-0.2, -0.1, -0.05, 0.1):
        shares, agreeing = [], 0
        for _ in range(ceil(runs / 30)):
            with tempfile.TemporaryDirectory() as name:
                stopped, full = whole_runs(Path(name), *map(blink.by_subset, blink.pair(0.15, drop, rng)))
            shares.append(sum(one.n for one in stopped.values() if len(one.provenance) == 1) / len(blink.subset_of))
            agreeing += any(one.blocks for one in stopped.values()) == any(one.blocks for one in full.values())
        print(
            f"whole runs at a drop of {drop}: {np.mean(shares):.0%} asked, {agreeing} of {len(shares)} agree",
            flush=True,
        )


def whole_runs(folder, old, new):
    write_stand_ins(folder / "data")
    (path := folder / "thresholds.toml").write_text(EVERY_SUBSET)
    old, new = recording(folder / "old.jsonl", old), recording(folder / "new.jsonl", new)
    options = {"data": {"blink": folder / "data"}, "answers": folder / "cache"}
    run_gates(load_thresholds(path, {**options, "model": old}), update_baseline=True)
    with contextlib.redirect_stdout(io.StringIO()):
        assert command(["calibrate", str(write_report(folder, "report", old)), f"--thresholds={path}"]) == 0
    return [run_gates(load_thresholds(path, {**options, "model": new, "early_stop": stop})) for stop in (True, False)]


def on_the_line(runs, rng):
    """The hardest case: one sample decides the full run's verdict."""
    for name, suite in {"max_drop": Suite([1000], margin=0.05), "the alarm": Suite([1000])}.items():
        losses = np.repeat([1.0, -1.0, 0.0], [50, 50, 900])
        for number in range(100, 1000):
            losses[number] = 1
            if suite.blocks(losses):
                break
        for blocks in (True, False):
            losses[number] = blocks
            wrong = sum(suite.stopped(losses, rng)[0] != blocks for _ in range(5 * runs))
            side = "passed" if blocks else "blocked"
            print(f"one sample from the line of {name}: {wrong} of {5 * runs} orders {side} wrongly", flush=True)


def unlimited(runs, rng):
    suite = Suite([8000], margin=0.05, unlimited=True)
    for drop in (0, 0.025, 0.05, 0.1):
        for churn in (0.1, 0.3):
            blocks, asked = np.mean(
                [suite.stopped(synthetic(8000, churn, drop, rng), rng) for _ in range(runs)], axis=0
            )
            print(f"unlimited, drop {drop}, churn {churn}: {1 - blocks:.1%} pass, after {8000 * asked:.0f} scenes")


def raced(marks, weights, rng):
    """Whether the best won, the share of the samples asked, and the loads for each model."""
    order = rng.permutation(len(weights))
    scores = {str(number): (own * weights)[order] for number, own in enumerate(marks)}
    race, loads = Race(list(scores), weights[order]), 0
    for photos in stages_of(len(weights)):
        while model := race.next_to_ask(photos):
            loads, step = loads + 1, max((photos - race.photos(model)) // 32, 1)
            while race.wants(model) and (start := race.photos(model)) < photos:
                race.record(model, scores[model][start : min(start + step, photos)])
    won = scores[race.standings()[0].model].sum() >= max(own.sum() for own in scores.values()) - 1e-9
    return won, sum(map(race.photos, scores)) / marks.size, loads / len(marks)


def racing(runs, rng):
    blink, runs = Blink(), ceil(runs / 2)
    weights = 1 / (len(blink.sizes) * np.array(blink.sizes)[blink.subset_of])
    others = blink.marks[["GPT" not in name for name in blink.results]]

    def spread(size, points):
        base = rng.random(size) < 0.65
        # Each model departs from the base on 5% of the samples, so two differ on about 10%.
        breaks, fixes = (0.025 + np.linspace(0, points / 100, 12)[:, None]) / 0.65, 0.025 / 0.35
        return rng.permutation(base ^ (rng.random((12, size)) < np.where(base, breaks, fixes))), np.full(size, 1 / size)

    cases = {
        "BLINK (18)": lambda: (rng.permutation(blink.marks)[:12], weights),
        "BLINK without the GPTs (49)": lambda: (rng.permutation(others)[:12], weights),
    }
    for points, targets in {10: (32, 17), 3: (65, 44), 0: (86, 86)}.items():
        for size, target in zip((2600, 10_000), targets, strict=True):
            cases[f"{size}, over {points} points ({target})"] = lambda size=size, points=points: spread(size, points)
    for name, draw in cases.items():
        won, asked, loads = np.mean([raced(*draw(), rng) for _ in range(runs)], axis=0)
        print(f"12 models, {name}: {asked:.0%} asked, {loads:.1f} loads each, the best won {won:.1%}", flush=True)


if __name__ == "__main__":
    measures = {one.__name__: one for one in (stopping, calibrated, on_the_line, unlimited, racing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=measures)
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    for measure in given.measures:
        measures[measure](given.runs, np.random.default_rng(0))
