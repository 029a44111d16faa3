"""Finds the first of several models that blocks on a gate, asking few of them, and those no further than needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from spatialtests.core.errors import RunError
from spatialtests.engine.conclude import Evidence, conclude
from spatialtests.engine.early_stop import StoppedRun
from spatialtests.engine.run import Run
from spatialtests.engine.setup import RunSetup, set_up
from spatialtests.gating.changes import Baseline, change_of
from spatialtests.gating.gate import Gate
from spatialtests.gating.misses import departure
from spatialtests.gating.results import GateResult, Miss
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.reporting.result_store import ResultStore


@dataclass(frozen=True)
class Bisection:
    """The end of a search."""

    results: Mapping[str, GateResult | None]
    """Each model's, in their order. None if it was not tried."""
    blocking: str | None
    """The first that was found to block."""
    before: str | None
    """The last model before that one to have a score."""
    broke: Sequence[Miss]
    """The samples on which it scores less than that model, or else than the baseline. Each `subset` names a task."""
    asked: int
    reused: int

    @property
    def untried_earlier(self) -> list[str]:
        """The models that are only assumed not to block."""
        return [model for model, result in self._earlier() if result is None]

    @property
    def broken_earlier(self) -> list[str]:
        """The models that have no verdict, and so may be the first to block."""
        return [model for model, result in self._earlier() if result and result.error]

    @property
    def first_bad(self) -> str | None:
        return None if self.broken_earlier else self.blocking

    def _earlier(self) -> Iterator[tuple[str, GateResult | None]]:
        for model, result in self.results.items():
            if model == self.blocking:
                return
            yield model, result


class _Candidate:
    """One model on the gate. Once asked, it stays in memory until it is unloaded."""

    def __init__(self, name: str, setup: RunSetup, gate: Gate) -> None:
        setup.check([gate])
        self.name, self._gate = name, gate
        self.run, self.store = Run(setup, [gate], lambda: False), ResultStore(setup.run_dir)
        self.result: GateResult | None = None
        self.evidence: Sequence[Evidence] = ()
        self.was_looked_up = False
        """Whether it was tried only because it had all of its replies already."""

    @property
    def blocks(self) -> bool:
        return bool(self.result and self.result.blocks)

    @property
    def is_cleared(self) -> bool:
        """Whether it has a verdict that does not block."""
        return bool(self.result and not (self.result.blocks or self.result.error))

    def has_all_replies(self) -> bool:
        """Whether trying it would load no model."""
        self._check_the_plan()
        workload = self.store.workload.get()
        return bool(workload and not workload.to_ask and not self._gate.helpers)

    def ask(self, *, in_full: bool) -> GateResult:
        self._check_the_plan()
        try:
            self.result, self.evidence = (None if in_full else self._until_settled()) or self._on_all_samples()
        except RunError as error:
            self.result, self.evidence = GateResult.of_error(self._gate.name, str(error)), ()
        return self.result

    @property
    def requests(self) -> tuple[int, int]:
        """How many were asked, and how many reused. A recording counts as asked where a model would have been."""
        usage = self.store.usage
        return (0, usage.asked + usage.reused) if self.was_looked_up else (usage.asked, usage.reused)

    def _check_the_plan(self) -> None:
        """Raise if the data or the baseline is at fault, which no other model would mend."""
        if problems := self.run.plan.problems(self._gate):
            raise RunError("\n".join(problems))

    def _until_settled(self) -> tuple[GateResult, Sequence[Evidence]] | None:
        found = StoppedRun(self.run).result_of(self._gate)
        return found if found and found[0].verdict != "unsettled" else None

    def _on_all_samples(self) -> tuple[GateResult, Sequence[Evidence]]:
        self.run.go_on_with([self._gate])
        members = [Evidence.of(self.run.plan, self.run.scores(member)) for member in self._gate.members]
        return conclude(self.run.plan, self._gate, members), members


class _Search:
    """Decides which model to ask next. Only one is in memory at a time."""

    def __init__(self, candidates: Sequence[_Candidate], on_result: Callable[[str, GateResult], None]) -> None:
        self._candidates, self._on_result = candidates, on_result
        self._loaded: _Candidate | None = None

    def try_all(self) -> None:
        for candidate in self._candidates:
            self._ask(candidate, in_full=True)

    def try_few(self) -> None:
        while True:
            if candidate := self._next_to_try():
                self._ask(candidate, in_full=False)
            elif candidate := self._next_to_confirm():
                self._ask(candidate, in_full=True)
            elif candidate := self._next_to_look_up():
                candidate.was_looked_up = True
                self._ask(candidate, in_full=True)
            else:
                return

    def unload(self) -> None:
        if self._loaded:
            self._loaded.run.host.unload()
            self._loaded = None

    @property
    def blocking(self) -> _Candidate | None:
        return next((one for one in self._candidates if one.blocks), None)

    @property
    def before(self) -> _Candidate | None:
        return next((one for one in reversed(self._earlier) if one.is_cleared), None) if self.blocking else None

    @property
    def _earlier(self) -> Sequence[_Candidate]:
        """The models before the first that is known to block, or all of them."""
        return self._candidates[: self._candidates.index(self.blocking) if self.blocking else None]

    def _next_to_try(self) -> _Candidate | None:
        """The first and the last, and then the middle of what is in doubt. A model that breaks is passed over."""
        usable = [one for one in self._earlier if one.is_cleared or not one.result]
        untried = [one for one in usable if not one.result]
        if not untried:
            return None
        if not self.blocking:
            return usable[-1] if usable[0].result and not usable[-1].result else untried[0]
        # Halving assumes that all models after a bad one are bad too. Here that is known to be false.
        if any(one.is_cleared for one in self._candidates[len(self._earlier) :]):
            return untried[0]
        in_doubt = usable[usable.index(self.before) + 1 :] if self.before else usable
        return in_doubt[len(in_doubt) // 2] if in_doubt else None

    def _next_to_confirm(self) -> _Candidate | None:
        """The answer and the model before it are asked in full: a stopped run may err, and lacks most samples."""
        stopped = [one for one in (self.blocking, self.before) if one and one.result and one.result.stopped]
        return self._loaded if self._loaded in stopped else next(iter(stopped), None)

    def _next_to_look_up(self) -> _Candidate | None:
        """Nothing is assumed of a model whose replies are at hand."""
        self.unload()
        return next((one for one in self._earlier if not one.result and one.has_all_replies()), None)

    def _ask(self, candidate: _Candidate, *, in_full: bool) -> None:
        if candidate is not self._loaded:
            self.unload()
        self._loaded = candidate
        self._on_result(candidate.name, candidate.ask(in_full=in_full))


def bisect_models(
    runs: Mapping[str, tuple[ThresholdsFile, Gate]], *, try_all: bool, on_result: Callable[[str, GateResult], None]
) -> Bisection:
    """Search the models, each given by its name with its settings and its gate. `on_result` gets each verdict."""
    with ExitStack() as stack:
        # Every model is found before any is asked, so that a mistyped one costs no time.
        candidates = [
            _Candidate(model, stack.enter_context(set_up(thresholds)), gate)
            for model, (thresholds, gate) in runs.items()
        ]
        search = _Search(candidates, on_result)
        stack.callback(search.unload)
        if try_all:
            search.try_all()
        else:
            search.try_few()
        asked, reused = map(sum, zip(*(one.requests for one in candidates), strict=True))
        blocking, before = search.blocking, search.before
        return Bisection(
            results={one.name: one.result for one in candidates},
            blocking=blocking.name if blocking else None,
            before=before.name if before else None,
            broke=list(_broke(blocking, before)) if blocking else [],
            asked=asked,
            reused=reused,
        )


def _broke(blocking: _Candidate, before: _Candidate | None) -> Iterator[Miss]:
    for number, member in enumerate(blocking.evidence):
        earlier = Baseline(before.name, before.evidence[number].scores) if before else member.baseline
        tasks = {task.subset: task.name for task in member.gate_scores.gate.tasks}
        for subset, old, new in earlier.pairs(member.scores) if earlier else ():
            if change_of(old, new) == "broke":
                yield departure(tasks[subset], old, new).model_copy(update={"id": new.sample.id})
