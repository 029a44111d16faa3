"""Works through the units of one model set-up, beside any number of processes that do the same.

Each takes a unit's lock, looks again at what is missing, asks the model and stores the replies.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from spatialtests.board import Board
from spatialtests.errors import RunError
from spatialtests.hashing import digest_of
from spatialtests.models import Checkpoint, Service
from spatialtests.models.interface import Appetite
from spatialtests.overlap import ahead
from spatialtests.reading import verdicts
from spatialtests.records import NoReply, Question, Reply
from spatialtests.running import insisting
from spatialtests.running.asking import Asker
from spatialtests.running.cache import ReplyCache
from spatialtests.running.lazy_model import MAX_ATTEMPTS, WORKERS_DIED, Host
from spatialtests.running.supplies import Supplies
from spatialtests.running.units import MAX_UNIT, Job, Unit, form_units, form_units_of_images, request_key
from spatialtests.watchdog import HUNG

_IMAGES_ON_A_GPU, _IMAGES_ON_A_CPU = 32, 16
"""A unit's replies are stored as it ends, which should not take long."""


class StoppedError(Exception):
    """The run was told to stop, by -x or Ctrl-C, or its controller is gone."""


class Dispatcher:
    def __init__(
        self,
        model: Host,
        arguments: Mapping[str, Any],
        *,
        cache: ReplyCache,
        board: Board,
        should_stop: Callable[[], bool],
        insistent: bool = False,
    ) -> None:
        """An `insistent` one takes only a reply that can be read."""
        identity = model.source.identity(arguments)
        self._identity = identity or digest_of(dict(arguments))
        if insistent:
            self._identity = digest_of(
                self._identity, None if identity else model.source.spec, insisting.VERSION, verdicts.VERSION
            )
        # The replies of a model with no identity go when the board does.
        name = " ".join(filter(None, [model.source.spec, model.source.version]))
        self._cache = ReplyCache(cache.folder if identity else board.folder, model=name)
        self._model, self._arguments = model, arguments
        self._board, self._should_stop = board, should_stop
        self._jobs: dict[str, Job] = {}
        self._asker = Asker(arguments, cache=self._cache, board=board, insistent=insistent)

    def enter(self, task: str, question: Question, max_new_tokens: int, thinking_budget: int = 0) -> str:
        """Add a question to the plan and return its key. All must be entered before any work starts."""
        job = self._job(question, max_new_tokens, thinking_budget)
        self._jobs.setdefault(job.key, job).tasks.add(task)
        return job.key

    def is_cached(self, question: Question, max_new_tokens: int, thinking_budget: int = 0) -> bool:
        return self._cache.get(self._job(question, max_new_tokens, thinking_budget).key) is not None

    def _job(self, question: Question, max_new_tokens: int, thinking_budget: int) -> Job:
        """Only a server's reply depends on which part of the cap is for reasoning."""
        is_served = isinstance(self._model.source, Service)
        budget = thinking_budget if is_served else 0
        key = request_key(self._identity, question, max_new_tokens, budget)
        return Job(key, question, max_new_tokens, thinking_budget=budget, is_served=is_served)

    def count_cached(self) -> tuple[int, int]:
        """How many of the planned requests have a reply already, and how many do not."""
        missing = len(self._asker.unsettled(self._jobs.values()))
        return len(self._jobs) - missing, missing

    def complete(self, tasks: set[str]) -> None:
        """Return once every request of these tasks is settled, here or by another process."""
        units = [unit for unit in self._units if unit.tasks & tasks]
        if not any(self._asker.unsettled(unit.jobs) for unit in units):
            return
        if lanes := self._model.lanes(self._arguments):
            lanes.finish(self._errands(units), then=self._errands(self._units))
        for unit in self._work_on_the_free(units):
            self._work(unit, wait=True)

    def help(self) -> None:
        """Do any unit that is free."""
        self._work_on_the_free(self._units)

    def reply(self, key: str) -> Reply | NoReply:
        return self._asker.settled[key]

    @cached_property
    def _units(self) -> list[Unit]:
        source, jobs = self._model.source, list(self._jobs.values())
        if isinstance(source, Service):  # A unit's requests are all that a server can be sent at once.
            return form_units(jobs, size=max(2 * source.concurrency(self._arguments), MAX_UNIT))
        if isinstance(source, Checkpoint) and source.may_take_the_fast_path(self._arguments):
            most = _IMAGES_ON_A_CPU if source.is_slow(self._arguments) else _IMAGES_ON_A_GPU
            return form_units_of_images(jobs, most=most)
        return form_units(jobs)

    def _errands(self, units: Sequence[Unit]) -> dict[str, Callable[[], object]]:
        return {unit.name: partial(self._work, unit, wait=True) for unit in units}

    def _work_on_the_free(self, units: Sequence[Unit]) -> list[Unit]:
        """Returns those whose replies this process may have yet to wait for, or to read.

        The next unit's images load meanwhile. Its claim only keeps others from loading them too: a process that
        runs out of units takes it all the same.
        """
        with ahead(_with_supplies, self._claimed(units)) as ready:
            for unit, supplies in ready:
                self._work(unit, wait=False, supplies=supplies)
        left = []
        for unit in units:
            if self._board.note("done", unit.name) or not self._work(unit, wait=False):
                left.append(unit)
        return left

    def _claimed(self, units: Sequence[Unit]) -> Iterator[tuple[Unit, list[Job]]]:
        for unit in units:
            self._stop_if_told()
            if self._board.claim(unit.name) and (jobs := self._asker.unsettled(unit.jobs)):
                yield unit, jobs

    def _work(self, unit: Unit, *, wait: bool, supplies: Supplies | None = None) -> bool:
        """Settle a unit, unless another process has it. Returns whether it is settled."""
        if all(job.key in self._asker.settled for job in unit.jobs):
            return True
        self._stop_if_told()
        with self._board.lock(unit.name, wait=wait) as held:
            if held and (jobs := self._asker.unsettled(unit.jobs)):
                self._attempt(unit, jobs, supplies or Supplies(jobs))
                self._board.post("done", unit.name, True)
            return held

    def _attempt(self, unit: Unit, jobs: list[Job], supplies: Supplies) -> None:
        self._stop_if_told()
        # An attempt that ends in an exception settles its jobs, so only a death leads to another.
        deaths = self._board.note("attempts", unit.name) or 0
        reason = WORKERS_DIED if deaths >= MAX_ATTEMPTS else self._board.note("abandoned", self._identity)
        if reason := reason or self._board.note(HUNG):
            self._asker.fail(jobs, reason)
            return
        self._board.post("attempts", unit.name, deaths + 1)
        try:
            model = self._model.with_arguments(self._arguments)
            size = Appetite.of(model).batch_size or len(jobs)
            for start in range(0, len(jobs), size):
                self._stop_if_told()
                self._asker.ask(model, jobs[start : start + size], supplies)
        except RunError as error:
            # The model does not load, its server is gone or the cache takes nothing: no process need try again.
            self._board.post("abandoned", self._identity, str(error))
            self._asker.fail(self._asker.unsettled(jobs), str(error))

    def _stop_if_told(self) -> None:
        if self._should_stop():
            raise StoppedError


def _with_supplies(claimed: tuple[Unit, list[Job]]) -> tuple[Unit, Supplies]:
    unit, jobs = claimed
    return unit, Supplies(jobs).loaded()
