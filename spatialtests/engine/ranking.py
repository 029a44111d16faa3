"""Finds the best of several models on some gates, asking each only until it is proven worse than another."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import numpy as np

from spatialtests.answers.sample import Score
from spatialtests.core.errors import RunError, UsageError
from spatialtests.engine.run import Run, unanswered
from spatialtests.engine.setup import RunSetup, set_up
from spatialtests.engine.steps import OrderedSamples
from spatialtests.gating.baselines.folder import BaselineFolder
from spatialtests.gating.gate import SAMPLES, SUITE, Gate, members_of
from spatialtests.gating.pools import pool_of, pooled_scores
from spatialtests.gating.sequential.betting import Floats
from spatialtests.gating.sequential.checks import paired_losses
from spatialtests.gating.sequential.race import Race, Standing, stages_of
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.gating.verdict import why_unscored
from spatialtests.reporting.result_store import ResultStore

_SEED = "rank"
"""The same for every race, so that one more checkpoint finds the others' replies in the cache."""


@dataclass(frozen=True)
class Ranking:
    """The end of a race."""

    gates: Sequence[str]
    standings: Sequence[Standing]
    errors: Mapping[str, str]
    """Why a model has no standing."""
    photos: int
    """How many the gates have."""
    asked: int
    reused: int


class _Entrant:
    """One model in a race."""

    def __init__(self, setup: RunSetup, gates: Sequence[Gate]) -> None:
        self.pool = _pool(gates, setup)
        setup.check([self.pool])
        self.run, self.store = Run(setup, [self.pool], lambda: False), ResultStore(setup.run_dir)
        if problems := self.run.plan.problems(self.pool):
            raise RunError("\n".join(problems))
        self._samples = OrderedSamples(self.run.plan, [self.pool], seed=_SEED)
        nothing = {task.name: unanswered(self.run.plan.data[task.name].samples) for task in self.pool.tasks}
        self._losses = paired_losses(self.pool.definition.metrics["accuracy"], self._pooled(nothing))
        # A photo of which no sample counts has no place in the race.
        counted = {self._samples.order[self._losses.photos[place]] for place in self._losses.weights}
        self._ranks = sorted(counted)
        self.weights = self._by_photo(self._losses.weights)

    def ask(self, race: Race, model: str, photos: int) -> None:
        """Take the model on to that many photos, or until the race has no more need of it."""
        steps = self._samples.steps([self.pool], range(self._ranks[race.photos(model)], self._ranks[photos - 1] + 1))
        with closing(self.run.scores_in_order(list(steps.values()))) as scored:
            for stop, by_task in zip(steps, scored, strict=True):
                if problem := why_unscored(by_task):
                    raise RunError(problem)
                parts, weights = self._pooled(by_task).items(), self._losses.weights
                values = {(task, score.sample.id): score.value or 0 for task, part in parts for score in part}
                weighted = {place: value * weights[place] for place, value in values.items() if place in weights}
                race.record(model, self._by_photo(weighted)[race.photos(model) : np.searchsorted(self._ranks, stop)])
                if not race.wants(model):
                    return

    def _pooled(self, by_task: Mapping[str, Sequence[Score]]) -> Mapping[str, Sequence[Score]]:
        members = self.pool.members
        return pooled_scores(
            self.pool, [{one.subset: by_task.get(one.name, ()) for one in own.tasks} for own in members]
        )

    def _by_photo(self, values: Mapping[tuple[str, str], float]) -> Floats:
        ranks = [self._samples.order[self._losses.photos[place]] for place in values]
        return np.bincount(np.searchsorted(self._ranks, ranks), list(values.values()), len(self._ranks)).astype(float)


def rank_models(
    runs: Mapping[str, tuple[ThresholdsFile, Sequence[Gate]]], *, on_stage: Callable[[int, int], None]
) -> Ranking:
    """Race the models, each given by its name with its settings and gates. `on_stage` gets its models and photos."""
    with ExitStack() as stack:
        # Every model is found before any data is read, so that a mistyped one costs no time.
        setups = {model: stack.enter_context(set_up(thresholds)) for model, (thresholds, _) in runs.items()}
        entrants = {model: _Entrant(_without_baseline(setups[model]), gates) for model, (_, gates) in runs.items()}
        first = next(iter(entrants.values()))
        race, errors = Race(list(entrants), first.weights), {}
        for photos in stages_of(len(first.weights)):
            if race.next_to_ask(photos):
                on_stage(len(race.survivors), photos)
            while model := race.next_to_ask(photos):
                try:
                    entrants[model].ask(race, model, photos)
                except RunError as error:
                    errors[model] = str(error)
                    race.withdraw(model)
                finally:
                    entrants[model].run.host.unload()
        usages = [entrant.store.usage for entrant in entrants.values()]
    asked, reused = sum(usage.asked for usage in usages), sum(usage.reused for usage in usages)
    return Ranking(
        [gate.name for gate in first.pool.members], race.standings(), errors, len(first.weights), asked, reused
    )


def _without_baseline(setup: RunSetup) -> RunSetup:
    return replace(setup, baselines=BaselineFolder(setup.run_dir.folder / "no baseline"))


def _pool(gates: Sequence[Gate], setup: RunSetup) -> Gate:
    """The mean of the gates, as `[suite.pooled]` takes it, without their thresholds and probes."""
    bare = (
        replace(gate, thresholds=tuple(one for one in gate.thresholds if one.figure == SAMPLES), probes=())
        for gate in members_of(gates)
    )
    pool = pool_of(SUITE, [gate for gate in bare if not gate.helpers], setup.settings)
    if pool is None:
        raise UsageError(
            "none of those gates can rank models. Variants, fresh scenes and gates that need a judge or an encoder "
            "cannot. Name another with --gate."
        )
    return pool
