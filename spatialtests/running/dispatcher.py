"""Works through the units of one model set-up, beside any number of processes that do the same.

Each takes a unit's lock, looks again at what is missing, asks the model and stores the replies. Other runs on
the same cache may have other units, so they are kept off by locks on the requests themselves.
"""

import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from spatialtests.answers.sample import Question
from spatialtests.answers.text.verdicts import VERDICT_READER_VERSION
from spatialtests.core.errors import DeviceError, RunError
from spatialtests.core.hashing import digest_of
from spatialtests.core.options import DEFAULT_MODEL_TIMEOUT
from spatialtests.core.prefetch import prefetched
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.core.sharing import shared
from spatialtests.models.model import Batching
from spatialtests.running.asking import Asker
from spatialtests.running.device_faults import DeviceFaults
from spatialtests.running.lazy_model import MAX_ATTEMPTS, WORKERS_DIED, Host
from spatialtests.running.reply_cache import ReplyCache
from spatialtests.running.request_locks import RequestLocks
from spatialtests.running.requests import RequestBuilder
from spatialtests.running.retry import RETRY_VERSION
from spatialtests.running.units import Job, WorkUnit, form_units, form_units_of_images, request_key

_POLL_SECONDS = 0.1


class StoppedError(Exception):
    """The run was told to stop, by -x or Ctrl-C, or its controller is gone."""


class Dispatcher:
    """Gets each distinct request answered once. With `until_readable`, only a reply that can be read counts."""

    def __init__(
        self,
        host: Host,
        arguments: Mapping[str, Any],
        *,
        cache: ReplyCache,
        run_dir: RunDir,
        should_stop: Callable[[], bool],
        until_readable: bool = False,
        timeout: int = DEFAULT_MODEL_TIMEOUT,
    ) -> None:
        identity = host.backend.identity(arguments)
        self._identity = identity or digest_of(dict(arguments))
        if until_readable:
            spec = None if identity else host.backend.spec
            self._identity = digest_of(self._identity, spec, RETRY_VERSION, VERDICT_READER_VERSION)
        # The replies of a model with no identity go when the run's folder does.
        name = " ".join(filter(None, [host.backend.spec, host.backend.version]))
        self._cache = ReplyCache(cache.folder if identity else run_dir.folder, model=name)
        self._host, self._arguments = host, arguments
        self._run_dir, self._should_stop = run_dir, should_stop
        self._jobs: dict[str, Job] = {}
        self._second_tries: dict[str, Job] = {}
        """By the key of the first."""
        self._locks = RequestLocks(self._cache.folder, timeout=timeout)
        self._faults = DeviceFaults(run_dir, arguments, is_remote=host.backend.is_remote)
        self._asker = Asker(
            arguments, cache=self._cache, run_dir=run_dir, faults=self._faults, until_readable=until_readable
        )

    def enter(self, task: str, question: Question, max_new_tokens: int, budget: int = 0, spare_budget: int = 0) -> str:
        """Add a question, under its `Caps`, to the plan and return its key. All must be entered before any work."""
        job = self._job(question, max_new_tokens, budget)
        job = self._jobs.setdefault(job.key, job)
        job.tasks = shared(job.tasks | {task})
        job.spare_thinking_budget = job.spare_thinking_budget or spare_budget
        return job.key

    def is_cached(self, question: Question, max_new_tokens: int, budget: int = 0, spare_budget: int = 0) -> bool:
        job = replace(self._job(question, max_new_tokens, budget), spare_thinking_budget=spare_budget)
        reply = self._cache.get(job.key)
        return (self._cache.get(self._with_room(job).key) if job.needs_a_second_try(reply) else reply) is not None

    def _job(self, question: Question, max_new_tokens: int, thinking_budget: int) -> Job:
        # Only a server's reply depends on which part of the cap is for reasoning.
        is_served = self._host.backend.is_remote
        budget = thinking_budget if is_served else 0
        key = request_key(self._identity, question, max_new_tokens, budget)
        return Job(key, question, max_new_tokens, thinking_budget=budget, is_served=is_served)

    def _with_room(self, job: Job) -> Job:
        """The job as `--thinking-budget` would have asked it."""
        spare = job.spare_thinking_budget
        return replace(self._job(job.question, job.max_new_tokens + spare, spare), tasks=job.tasks)

    def _unsettled(self, jobs: Collection[Job]) -> list[Job]:
        """What is to be asked next. Second tries wait for all the first, so that they form the same batches."""
        return self._asker.unsettled(jobs) or self._unsettled_second_tries(jobs)

    def _unsettled_second_tries(self, jobs: Collection[Job]) -> list[Job]:
        settled = self._asker.settled
        tries = {job.key: self._with_room(job) for job in jobs if job.needs_a_second_try(settled.get(job.key))}
        self._second_tries |= tries
        return self._asker.unsettled(tries.values())

    def count_cached(self) -> tuple[int, int]:
        """How many of the planned requests have a reply already, and how many do not. Call before any work starts."""
        jobs = self._jobs.values()
        missing = len(self._asker.unsettled(jobs)) + len(self._unsettled_second_tries(jobs))
        return len(self._jobs) - missing, missing

    def looked_up(self) -> list[tuple[Job, bool]]:
        """Each request and whether it is cached, with the second tries that cached replies call for. It asks none."""
        self.count_cached()
        return [(job, job.key in self._asker.settled) for job in (*self._jobs.values(), *self._second_tries.values())]

    def complete(self, tasks: set[str]) -> None:
        """Return once every request of these tasks is settled, here or by another process."""
        units = [unit for unit in self._units if unit.tasks & tasks]
        if not any(self._unsettled(unit.jobs) for unit in units):
            return
        if call_threads := self._host.call_threads(self._arguments):
            call_threads.finish(self._calls(units), then=self._calls(self._units))
        for unit in self._work_on_free_units(units):
            self._work(unit, wait=True)

    def settle_in_order(self) -> Generator[None, None, None]:
        """Settle the requests in the order in which they were entered, and yield after each unit. Close it to stop."""
        units = self._units_of(list(self._jobs.values()), in_order=True)
        if call_threads := self._host.call_threads(self._arguments):
            try:
                for number, unit in enumerate(units):
                    call_threads.finish(self._calls([unit]), then=self._calls(units[number + 1 :]))
                    yield
            finally:
                call_threads.finish({}, then={})
        with prefetched(_with_images_loaded, self._claimed(units)) as ready:
            for unit, builder in ready:
                self._work(unit, wait=False, builder=builder)
                yield
        for unit in units:
            self._work(unit, wait=True)
            yield

    def has_settled(self, keys: Iterable[str]) -> bool:
        """Whether any process has settled these requests. It goes with `settle_in_order`."""
        return not self._unsettled([self._jobs[key] for key in keys])

    def do_spare_work(self) -> None:
        """Do any unit that is free."""
        self._work_on_free_units(self._units)

    def reply(self, key: str) -> Reply | NoReply:
        return self._asker.settled[key]

    def last_try(self, key: str) -> str:
        """The key of a settled request's second try if it had one, and else its own."""
        return self._second_tries[key].key if key in self._second_tries else key

    @cached_property
    def _units(self) -> list[WorkUnit]:
        jobs = list(self._jobs.values())
        self._jobs.clear()  # From now on, the units have them.
        return self._units_of(jobs)

    def _units_of(self, jobs: Sequence[Job], *, in_order: bool = False) -> list[WorkUnit]:
        size = self._host.backend.unit_size(self._arguments)
        if size.images:
            return form_units_of_images(jobs, most=size.images)
        return form_units(jobs, size=size.requests, in_order=in_order)

    def _calls(self, units: Sequence[WorkUnit]) -> dict[str, Callable[[], object]]:
        return {unit.name: partial(self._work, unit, wait=False) for unit in units}

    def _work_on_free_units(self, units: Sequence[WorkUnit]) -> list[WorkUnit]:
        """Do the free units, and return those whose replies this process may have yet to wait for, or to read.

        The next unit's images load meanwhile. Its claim only keeps others from loading them too: a process that
        runs out of units takes it all the same.
        """
        with prefetched(_with_images_loaded, self._claimed(units)) as ready:
            for unit, builder in ready:
                self._work(unit, wait=False, builder=builder)
        left = []
        for unit in units:
            if self._run_dir.done.is_set(unit.name) or not self._work(unit, wait=False):
                left.append(unit)
        return left

    def _claimed(self, units: Sequence[WorkUnit]) -> Iterator[tuple[WorkUnit, list[Job]]]:
        for unit in units:
            self._stop_if_told()
            jobs = self._unsettled(unit.jobs) if self._run_dir.claimed.set(unit.name) else []
            if jobs:
                yield unit, jobs

    def _work(self, unit: WorkUnit, *, wait: bool, builder: RequestBuilder | None = None) -> bool:
        """Settle a unit, unless another process has it. Returns whether it is settled."""
        if all(job.key in self._asker.settled for job in unit.jobs) and not self._unsettled(unit.jobs):
            return True
        self._stop_if_told()
        with self._run_dir.locks.lock(unit.name, wait=wait) as held:
            if not held:
                return False
            while jobs := self._unsettled(unit.jobs):
                if self._locks.are_free([job.key for job in jobs]):
                    self._attempt(unit, jobs, builder or RequestBuilder(jobs))
                    builder = None
                elif wait:
                    time.sleep(_POLL_SECONDS)
                    self._stop_if_told()
                else:
                    return False
            self._run_dir.done.set(unit.name)
            return True

    def _attempt(self, unit: WorkUnit, jobs: list[Job], builder: RequestBuilder) -> None:
        self._stop_if_told()
        deaths = self._run_dir.deaths.get(unit.name) or 0
        reason = WORKERS_DIED if deaths >= MAX_ATTEMPTS else self._run_dir.abandoned.get(self._identity)
        reason = reason or self._run_dir.hung.get() or self._run_dir.spoilt.get()
        if reason:
            self._asker.fail(jobs, reason)
            return
        try:
            with self._counting_a_death(unit, deaths):
                self._ask(jobs, builder)
        except DeviceError as error:
            reason = self._faults.end_worker(error)
            self._asker.fail(self._asker.unsettled(jobs), reason)
        except RunError as error:
            # The model does not load, its server is gone or the cache takes nothing: no process need try again.
            self._run_dir.abandoned.put(str(error), self._identity)
            self._asker.fail(self._asker.unsettled(jobs), str(error))

    @contextmanager
    def _counting_a_death(self, unit: WorkUnit, deaths: int) -> Iterator[None]:
        """A process that dies cannot say so. So its death is counted first, and taken back if it lives."""
        self._run_dir.deaths.put(deaths + 1, unit.name)
        try:
            yield
        finally:
            if deaths:
                self._run_dir.deaths.put(deaths, unit.name)
            else:
                self._run_dir.deaths.clear(unit.name)

    def _ask(self, jobs: list[Job], builder: RequestBuilder) -> None:
        """Ask for the jobs, unless another run has taken some of them by the time that the model is loaded."""
        with self._faults.noting():
            model = self._host.with_arguments(self._arguments)  # Before locking: it may wait for that run's GPUs.
        size = Batching.of(model).batch_size or len(jobs)
        with self._locks.holding([job.key for job in jobs]) as held:
            jobs = self._asker.unsettled(jobs) if held else []
            for start in range(0, len(jobs), size):
                self._stop_if_told()
                self._asker.ask(model, jobs[start : start + size], builder)

    def _stop_if_told(self) -> None:
        if self._should_stop():
            raise StoppedError


def _with_images_loaded(claimed: tuple[WorkUnit, list[Job]]) -> tuple[WorkUnit, RequestBuilder]:
    unit, jobs = claimed
    return unit, RequestBuilder(jobs).loaded()
