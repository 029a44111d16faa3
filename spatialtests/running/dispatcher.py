"""Works through the units of one model set-up, beside any number of processes that do the same.

Each takes a unit's lock, looks again at what is missing, asks the model and stores the replies.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from spatialtests.depth.maps import depths_of
from spatialtests.errors import DataError, ModelError, RunError
from spatialtests.hashing import digest_of
from spatialtests.models import Model, Service
from spatialtests.models.interface import ask_each
from spatialtests.reading import READER_VERSION
from spatialtests.records import NoReply, Question, Receipt, Reply, Request
from spatialtests.running import insisting
from spatialtests.running.board import Board
from spatialtests.running.cache import ReplyCache
from spatialtests.running.lazy_model import LazyModel, explain
from spatialtests.running.units import MAX_UNIT, Job, Unit, form_units, request_key

MAX_ATTEMPTS = 3
_DIED = f"{MAX_ATTEMPTS} workers in turn died on the unit of work that holds this sample."


class StoppedError(Exception):
    """The run was told to stop, by -x or Ctrl-C, or its controller is gone."""


class Dispatcher:
    def __init__(
        self,
        model: LazyModel,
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
                self._identity, None if identity else model.source.spec, insisting.VERSION, READER_VERSION
            )
        self._insistent = insistent
        # The replies of a model with no identity go when the board does.
        self._cache = cache if identity else ReplyCache(board.folder)
        self._model, self._arguments = model, arguments
        self._board, self._should_stop = board, should_stop
        self._jobs: dict[str, Job] = {}
        self._settled: dict[str, Reply | NoReply] = {}

    def enter(self, task: str, question: Question, max_new_tokens: int) -> str:
        """Add a question to the plan and return its key. All must be entered before any work starts."""
        key = request_key(self._identity, question, max_new_tokens)
        self._jobs.setdefault(key, Job(key, question, max_new_tokens)).tasks.add(task)
        return key

    def is_cached(self, question: Question, max_new_tokens: int) -> bool:
        return self._cache.get(request_key(self._identity, question, max_new_tokens)) is not None

    def count_cached(self) -> tuple[int, int]:
        """How many of the planned requests have a reply already, and how many do not."""
        missing = len(self._unsettled(self._jobs.values()))
        return len(self._jobs) - missing, missing

    def complete(self, tasks: set[str]) -> None:
        """Return once every request of these tasks is settled, here or by another process."""
        taken = [unit for unit in self._units if unit.tasks & tasks and not self._work(unit, wait=False)]
        for unit in taken:
            self._work(unit, wait=True)

    def help(self) -> None:
        """Do any unit that is free."""
        for unit in self._units:
            self._work(unit, wait=False)

    def reply(self, key: str) -> Reply | NoReply:
        return self._settled[key]

    @cached_property
    def _units(self) -> list[Unit]:
        # A unit's requests are all that a server can be sent at once.
        source = self._model.source
        size = max(2 * source.concurrency(self._arguments), MAX_UNIT) if isinstance(source, Service) else None
        return form_units(list(self._jobs.values()), size=size)

    def _unsettled(self, jobs: Iterable[Job]) -> list[Job]:
        """The jobs for which no process has stored a reply or a failure."""
        waiting = []
        for job in (job for job in jobs if job.key not in self._settled):
            if reply := self._cache.get(job.key):
                self._settled[job.key] = reply
            elif reason := self._board.note("failed", job.key):
                self._settled[job.key] = NoReply(reason)
            else:
                waiting.append(job)
        return waiting

    def _work(self, unit: Unit, *, wait: bool) -> bool:
        """Settle a unit, unless another process has it. Returns whether it is settled."""
        if not self._unsettled(unit.jobs):
            return True
        self._stop_if_told()
        with self._board.lock(unit.name, wait=wait) as held:
            if held and (jobs := self._unsettled(unit.jobs)):
                self._attempt(unit, jobs)
            return held

    def _attempt(self, unit: Unit, jobs: list[Job]) -> None:
        self._stop_if_told()
        # An attempt that ends in an exception settles its jobs, so only a death leads to another.
        deaths = self._board.note("attempts", unit.name) or 0
        reason = _DIED if deaths >= MAX_ATTEMPTS else self._board.note("abandoned", self._identity)
        if reason:
            self._fail(jobs, reason)
            return
        self._board.post("attempts", unit.name, deaths + 1)
        try:
            model = self._model.with_arguments(self._arguments)
            size = getattr(model, "batch_size", None)
            size = size if isinstance(size, int) and size > 0 else len(jobs)
            for start in range(0, len(jobs), size):
                self._stop_if_told()
                self._ask(model, self._requests(jobs[start : start + size]))
        except RunError as error:
            # The model does not load, its server is gone or the cache takes nothing: no process need try again.
            self._board.post("abandoned", self._identity, str(error))
            self._fail(self._unsettled(jobs), str(error))

    def _requests(self, jobs: Sequence[Job]) -> list[tuple[Job, Request]]:
        """Decode each image once. One that cannot be decoded fails only its own jobs."""
        decoded, depths = {}, {}
        requests = []
        for job in jobs:
            try:
                for image in job.question.images:
                    if image.digest not in decoded:
                        decoded[image.digest] = image.decode()
                for depth in job.question.depths:
                    if depth.digest not in depths:
                        depths[depth.digest] = depths_of(depth)
            except DataError as error:
                self._fail([job], str(error))
                continue
            # Copies, since a model may resize or draw on what it is given.
            images = [decoded[image.digest].copy() for image in job.question.images]
            arrays = [depths[depth.digest].copy() for depth in job.question.depths]
            unit = job.question.depths[0].unit if arrays else None
            requests.append((job, Request(job.question.prompt, images, job.max_new_tokens, arrays, unit)))
        return requests

    def _ask(self, model: Model, batch: Sequence[tuple[Job, Request]]) -> None:
        if not batch:
            return
        jobs = [job for job, _ in batch]
        self._board.log("asked", (job.key for job in jobs))
        try:
            if self._insistent:
                replies = insisting.insist(model, [(job.question, request) for job, request in batch])
            else:
                replies = ask_each(model, [request for _, request in batch])
        except (Exception, SystemExit) as error:
            reason = f"the model failed on its batch: {explain(error, self._arguments)}"
        else:
            self._store(jobs, replies)
            return
        # Out here the exception has let go of the batch's memory.
        self._retry_apart(model, jobs, reason)

    def _retry_apart(self, model: Model, jobs: Sequence[Job], reason: str) -> None:
        """One gate's bad request must not cost the other gates in its batch their verdicts."""
        by_tasks = defaultdict(list)
        for job in jobs:
            by_tasks[frozenset(job.tasks)].append(job)
        if len(by_tasks) == 1:
            self._fail(jobs, reason)
        else:
            for part in by_tasks.values():
                self._ask(model, self._requests(part))

    def _store(self, jobs: Sequence[Job], replies: Sequence[Reply | NoReply]) -> None:
        for job, reply in zip(jobs, replies, strict=True):
            if isinstance(reply, NoReply):
                self._fail([job], reply.reason)
            else:
                self._settled[job.key] = self._cache.put(job.key, reply)
        self._board.log("settled", (job.key for job in jobs))
        receipts = {job.key: one.receipt for job, one in zip(jobs, replies, strict=True) if isinstance(one, Reply)}
        self._board.log("tokens", (_spent(key, receipt) for key, receipt in receipts.items() if receipt))
        if fatal := next((reply for reply in replies if isinstance(reply, NoReply) and reply.fatal), None):
            raise ModelError(fatal.reason)

    def _fail(self, jobs: Sequence[Job], reason: str) -> None:
        for job in jobs:
            self._board.post("failed", job.key, reason)
            self._settled[job.key] = NoReply(reason)
        self._board.log("settled", (job.key for job in jobs))

    def _stop_if_told(self) -> None:
        if self._should_stop():
            raise StoppedError


def _spent(key: str, receipt: Receipt) -> str:
    return f"{key}:{receipt.prompt_tokens or 0}:{receipt.completion_tokens or 0}"
