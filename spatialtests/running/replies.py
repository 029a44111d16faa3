"""The two sources of a task's replies: a live model behind the cache, and a recording."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Protocol

from spatialtests.answers.sample import Question, Sample
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import NoReply, Receipt, Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.models.replay.recording import Recording
from spatialtests.running.dispatcher import Dispatcher
from spatialtests.running.lazy_model import Host
from spatialtests.running.reply_cache import ReplyCache
from spatialtests.running.task import Task
from spatialtests.running.units import Job

Replies = Sequence[Reply | NoReply]
"""The reply to each question of each of a task's samples, in their order."""

TaskSamples = Sequence[tuple[Task, Sequence[Sample]]]
"""Some samples of some tasks."""


class ReplySource(Protocol):
    """Where a run's replies come from."""

    def unanswered(self, task: Task, samples: Sequence[Sample]) -> list[Question]:
        """The questions that the model would have to be asked."""

    def plan(self, task: Task, samples: Sequence[Sample], ids: Collection[str]) -> None:
        """Called for every task of the run before any `collect`. `ids` has those beyond a limit too."""

    def count_cached(self) -> tuple[int, int]:
        """How many planned requests are answered already, and how many are left to ask."""

    def collect(self, tasks: Sequence[Task]) -> Mapping[str, Replies]:
        """The replies by task name."""

    def in_order(self, steps: Sequence[TaskSamples]) -> Generator[list[Replies], None, None]:
        """Each step's replies in turn, in place of `collect`. Little is asked ahead, and nothing once it is closed."""

    def do_spare_work(self) -> None:
        """Do whatever work of the run is free."""

    def finish(self) -> None:
        """Return once all of the run's requests are settled, and no process has the model in memory."""


class LiveReplies:
    """Replies from the cache, or else from the model, with a dispatcher for each set of arguments."""

    def __init__(self, host: Host, *, cache: ReplyCache, run_dir: RunDir, should_stop: Callable[[], bool]) -> None:
        self._host, self._cache, self._run_dir, self._should_stop = host, cache, run_dir, should_stop
        self._dispatchers: dict[str, Dispatcher] = {}
        self._keys: dict[str, list[str]] = {}
        """The requests of each task that has yet to be collected."""
        self._collected: dict[str, Replies] = {}

    def unanswered(self, task: Task, samples: Sequence[Sample]) -> list[Question]:
        is_cached, caps = self._dispatcher(task).is_cached, task.caps(self._host.backend)
        return [question for sample in samples for question in sample.questions if not is_cached(question, *caps)]

    def plan(self, task: Task, samples: Sequence[Sample], ids: Collection[str]) -> None:
        self._keys[task.name] = self._enter(task, samples)

    def count_cached(self) -> tuple[int, int]:
        counts = [dispatcher.count_cached() for dispatcher in self._dispatchers.values()]
        return sum(cached for cached, _ in counts), sum(missing for _, missing in counts)

    def looked_up(self) -> list[tuple[Job, bool]]:
        """Each distinct request that is planned, and whether it is cached."""
        found = {job.key: (job, cached) for one in self._dispatchers.values() for job, cached in one.looked_up()}
        return list(found.values())

    def collect(self, tasks: Sequence[Task]) -> Mapping[str, Replies]:
        waiting = {task.name: task for task in tasks if task.name not in self._collected}
        for dispatcher in self._dispatchers.values():
            dispatcher.complete(set(waiting))
        for name, task in waiting.items():
            self._collected[name] = self._replies(task, self._keys.pop(name))
        if not self._keys:
            self._dispatchers.clear()  # Scoring can use the memory of their jobs.
        return {task.name: self._collected[task.name] for task in tasks}

    def in_order(self, steps: Sequence[TaskSamples]) -> Generator[list[Replies], None, None]:
        entered = [[(task, self._enter(task, samples)) for task, samples in step] for step in steps]
        *others, last = self._dispatchers.values()
        for dispatcher in others:  # Other arguments mean another model, which is not loaded anew for every step.
            dispatcher.complete({task.name for step in steps for task, _ in step})
        with closing(last.settle_in_order()) as work:
            for step in entered:
                awaited = [key for task, keys in step if self._dispatcher(task) is last for key in keys]
                while not last.has_settled(awaited):
                    next(work)
                yield [self._replies(task, keys) for task, keys in step]

    def do_spare_work(self) -> None:
        for dispatcher in self._dispatchers.values():
            dispatcher.do_spare_work()

    def finish(self) -> None:
        with self._run_dir.locks.lock("model in memory", shared=True):
            for dispatcher in self._dispatchers.values():
                dispatcher.complete(set(self._keys))
            self._host.unload()
        with self._run_dir.locks.lock("model in memory"):
            return

    def _enter(self, task: Task, samples: Sequence[Sample]) -> list[str]:
        enter, caps = partial(self._dispatcher(task).enter, task.name), task.caps(self._host.backend)
        return [enter(question, *caps) for sample in samples for question in sample.questions]

    def _replies(self, task: Task, keys: Sequence[str]) -> Replies:
        dispatcher = self._dispatcher(task)
        # Another task may share a request with this one, and only that one may want second tries.
        last = list(map(dispatcher.last_try, keys)) if task.caps(self._host.backend).spare_thinking_budget else keys
        again = (key for first, key in zip(keys, last, strict=True) if key != first)
        self._run_dir.used.add(key for key in chain(keys, again) if isinstance(dispatcher.reply(key), Reply))
        replies = zip(keys, last, map(dispatcher.reply, last), strict=True)
        return [reply if key == first else _as_second_try(reply) for first, key, reply in replies]

    def _dispatcher(self, task: Task) -> Dispatcher:
        arguments = task.settings.model_arg
        name = digest_of(dict(arguments))
        if name not in self._dispatchers:
            self._dispatchers[name] = Dispatcher(
                self._host,
                arguments,
                cache=self._cache,
                run_dir=self._run_dir,
                should_stop=self._should_stop,
                timeout=task.settings.model_timeout,
            )
        return self._dispatchers[name]


def _as_second_try(reply: Reply | NoReply) -> Reply | NoReply:
    if isinstance(reply, NoReply):
        return NoReply(f"asked again with room to think, which --thinking-budget sets: {reply.reason}")
    return replace(reply, receipt=replace(reply.receipt or Receipt(), is_second_try=True))


class RecordedReplies:
    """Replies that are looked up in a recording."""

    def __init__(self, recording: Recording, *, run_dir: RunDir) -> None:
        self._recording, self._run_dir = recording, run_dir
        self._samples: dict[str, Sequence[Sample]] = {}

    def unanswered(self, task: Task, samples: Sequence[Sample]) -> list[Question]:
        return []

    def plan(self, task: Task, samples: Sequence[Sample], ids: Collection[str]) -> None:
        self._samples[task.name] = samples
        self._recording.expect(task.name, ids)

    def count_cached(self) -> tuple[int, int]:
        return 0, 0

    def collect(self, tasks: Sequence[Task]) -> Mapping[str, Replies]:
        return {task.name: self._looked_up(task, self._samples[task.name]) for task in tasks}

    def in_order(self, steps: Sequence[TaskSamples]) -> Generator[list[Replies], None, None]:
        for step in steps:
            yield [self._looked_up(task, samples) for task, samples in step]

    def _looked_up(self, task: Task, samples: Sequence[Sample]) -> Replies:
        look_up = partial(self._recording.replies, task.name, depth=task.settings.depth)
        protocol, version = task.protocol.name if task.protocol else None, task.benchmark.prompt_version
        asked = ((sample.id, number) for sample in samples for number in range(len(sample.questions)))
        self._run_dir.asked.add(digest_of(task.name, *request)[:16] for request in asked)
        return [reply for sample in samples for reply in look_up(sample, protocol=protocol, prompt_version=version)]

    def do_spare_work(self) -> None:
        """Looking a reply up is no work to share."""

    def finish(self) -> None:
        """It holds no model."""
