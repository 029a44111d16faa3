"""Settles jobs: asks the model, and stores each reply or failure where every process finds it."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from spatialtests.core.errors import ClusterError, DataError, DeviceError, HungError, ModelError, RunError
from spatialtests.core.records import NoReply, Receipt, Reply, Request
from spatialtests.core.run_dir import RunDir
from spatialtests.core.sharing import shared
from spatialtests.models.model import Batching, Model, ask_each
from spatialtests.running.costs import note_batch
from spatialtests.running.device_faults import DeviceFaults, spoilt_every_time
from spatialtests.running.lazy_model import MAX_ATTEMPTS, explain
from spatialtests.running.reply_cache import ReplyCache
from spatialtests.running.requests import RequestBuilder, in_calls
from spatialtests.running.retry import ask_until_readable
from spatialtests.running.units import Job

_SHORT_REPLY = 100


class Asker:
    """Sends jobs to a loaded model. A job is settled once its reply or its failure is stored."""

    def __init__(
        self,
        arguments: Mapping[str, Any],
        *,
        cache: ReplyCache,
        run_dir: RunDir,
        faults: DeviceFaults,
        until_readable: bool,
    ) -> None:
        self._arguments, self._cache, self._run_dir, self._until_readable = arguments, cache, run_dir, until_readable
        self._faults = faults
        self.settled: dict[str, Reply | NoReply] = {}

    def unsettled(self, jobs: Iterable[Job]) -> list[Job]:
        """The jobs for which no process has stored a reply or a failure."""
        waiting, unknown = [], [job for job in jobs if job.key not in self.settled]
        any_failed = bool(unknown) and self._run_dir.any_failed.is_set()
        for job in unknown:
            if reply := self._cache.get(job.key):
                self.settled[job.key] = _shared(reply)
            elif any_failed and (reason := self._run_dir.failures.get(job.key)):
                self.settled[job.key] = NoReply(reason)
            else:
                waiting.append(job)
        return waiting

    def ask(self, model: Model, jobs: Sequence[Job], builder: RequestBuilder) -> None:
        """Ask the model and store the outcomes. An image that cannot be decoded fails only its own jobs."""
        for part in self._suspects_apart(jobs) if self._faults.have_occurred else [jobs]:
            for call in in_calls(part, shared=Batching.of(model).shares_images):
                self._ask_together(model, call, builder)

    def _ask_together(self, model: Model, jobs: Sequence[Job], builder: RequestBuilder) -> None:
        batch: list[tuple[Job, Request]] = []
        _, shares, takes_files = Batching.of(model)
        for job in jobs:
            try:
                batch.append((job, builder.packed(job) if takes_files else builder.request(job, shared=shares)))
            except DataError as error:
                self.fail([job], str(error))
        if batch:
            self._ask_batch(model, batch)

    def fail(self, jobs: Sequence[Job], reason: str) -> None:
        self._run_dir.any_failed.set()
        for job in jobs:
            self._run_dir.failures.put(reason, job.key)
            self.settled[job.key] = NoReply(reason)
        self._run_dir.settled.add(job.key for job in jobs)

    def _suspects_apart(self, jobs: Sequence[Job]) -> Sequence[Sequence[Job]]:
        """A batch that spoilt a GPU's context is asked as it was. The last attempt is apart, to find the culprit."""
        together, alone = [], []
        for job in jobs:
            causes = self._faults.causes(job.key)
            if len(causes) >= MAX_ATTEMPTS:
                self.fail([job], spoilt_every_time(causes[-1]))
            elif len(causes) == MAX_ATTEMPTS - 1:
                alone.append([job])
            else:
                together.append(job)
        return [*alone, together]

    def _ask_batch(self, model: Model, batch: Sequence[tuple[Job, Request]]) -> None:
        jobs = [job for job, _ in batch]
        self._run_dir.asked.add(job.key for job in jobs)
        began = time.time()
        try:
            with self._faults.noting([job.key for job in jobs]):
                if self._until_readable:
                    replies = ask_until_readable(model, [(job.question, request) for job, request in batch])
                else:
                    replies = ask_each(model, [request for _, request in batch])
        except (ClusterError, DeviceError, HungError):
            raise
        except (Exception, SystemExit) as error:
            reason = f"the model failed on its batch: {explain(error, self._arguments)}"
        else:
            self._store(jobs, replies)
            note_batch(self._run_dir, jobs, replies, began=began)
            return
        # Out here the exception has let go of the batch's memory.
        self._retry_apart(model, jobs, reason)

    def _retry_apart(self, model: Model, jobs: Sequence[Job], reason: str) -> None:
        """Retry a failed batch in parts, so that one bad request costs neither other gates nor a whole unit."""
        by_images = Batching.of(model).shares_images and len({job.images for job in jobs}) > 1
        parts: dict[Hashable, list[Job]] = defaultdict(list)
        for job in jobs:
            parts[job.images if by_images else job.tasks].append(job)
        if len(parts) == 1:
            self.fail(jobs, reason)
        else:
            for part in parts.values():
                self.ask(model, part, RequestBuilder(part))

    def _store(self, jobs: Sequence[Job], replies: Sequence[Reply | NoReply]) -> None:
        receipts = {}
        for job, reply in zip(jobs, replies, strict=True):
            if isinstance(reply, NoReply):
                self.fail([job], reply.reason)
            else:
                self.settled[job.key] = _shared(self._cached(job, reply))
                receipts[job.key] = reply.receipt
        final = (job for job in jobs if job.key in receipts and not job.needs_a_second_try(self.settled[job.key]))
        self._run_dir.settled.add(job.key for job in final)
        self._run_dir.tokens.add(_spent(key, receipt) for key, receipt in receipts.items() if receipt)
        if fatal := next((reply for reply in replies if isinstance(reply, NoReply) and reply.fatal), None):
            raise ModelError(fatal.reason)

    def _cached(self, job: Job, reply: Reply) -> Reply:
        try:
            return self._cache.put(job.key, reply)
        except RunError:
            self._run_dir.note_failed_write()
            raise


def _shared(reply: Reply) -> Reply:
    """One object for all short replies that are alike. Replies are equal whatever their receipts."""
    return shared((reply, reply.receipt))[0] if len(reply.text) <= _SHORT_REPLY and not reply.picture else reply


def _spent(key: str, receipt: Receipt) -> str:
    return f"{key}:{receipt.prompt_tokens or 0}:{receipt.completion_tokens or 0}"
