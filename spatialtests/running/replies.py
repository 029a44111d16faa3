"""The two sources of a task's replies: a live model behind the cache, and a recording."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Protocol

from spatialtests.board import Board
from spatialtests.hashing import digest_of
from spatialtests.models import Recording
from spatialtests.records import NoReply, Question, Reply, Sample
from spatialtests.running.cache import ReplyCache
from spatialtests.running.dispatcher import Dispatcher
from spatialtests.running.lazy_model import Host
from spatialtests.task import Task

Replies = Sequence[Sequence[Reply | NoReply]]
"""Per sample, per question."""


class ReplySource(Protocol):
    def unanswered(self, task: Task, samples: Sequence[Sample]) -> list[Question]:
        """The questions that the model would have to be asked."""

    def plan(self, task: Task, samples: Sequence[Sample], ids: Collection[str]) -> None:
        """Called for every task of the run before any `collect`. `ids` has those beyond a limit too."""

    def count_cached(self) -> tuple[int, int]:
        """How many planned requests are answered already, and how many are left to ask."""

    def collect(self, tasks: Sequence[Task]) -> Mapping[str, Replies]:
        """The replies by task name."""

    def help(self) -> None:
        """Do whatever work of the run is free."""

    def finish(self) -> None:
        """Return once all of the run's requests are settled, and no process has the model in memory."""


class LiveReplies:
    def __init__(self, model: Host, *, cache: ReplyCache, board: Board, should_stop: Callable[[], bool]) -> None:
        self._model, self._cache, self._board, self._should_stop = model, cache, board, should_stop
        self._dispatchers: dict[str, Dispatcher] = {}
        self._keys: dict[str, list[list[str]]] = {}

    def unanswered(self, task: Task, samples: Sequence[Sample]) -> list[Question]:
        is_cached = self._dispatcher(task).is_cached
        return [
            one
            for sample in samples
            for one in sample.questions
            if not is_cached(one, task.max_new_tokens, task.settings.thinking_budget)
        ]

    def plan(self, task: Task, samples: Sequence[Sample], ids: Collection[str]) -> None:
        enter = self._dispatcher(task).enter
        self._keys[task.name] = [
            [
                enter(task.name, question, task.max_new_tokens, task.settings.thinking_budget)
                for question in sample.questions
            ]
            for sample in samples
        ]

    def count_cached(self) -> tuple[int, int]:
        counts = [dispatcher.count_cached() for dispatcher in self._dispatchers.values()]
        return sum(cached for cached, _ in counts), sum(missing for _, missing in counts)

    def collect(self, tasks: Sequence[Task]) -> Mapping[str, Replies]:
        for dispatcher in self._dispatchers.values():
            dispatcher.complete({task.name for task in tasks})
        replies = {}
        for task in tasks:
            reply, keys = self._dispatcher(task).reply, self._keys[task.name]
            replies[task.name] = [list(map(reply, orders)) for orders in keys]
            self._board.log("used", (key for orders in keys for key in orders if isinstance(reply(key), Reply)))
        return replies

    def help(self) -> None:
        for dispatcher in self._dispatchers.values():
            dispatcher.help()

    def finish(self) -> None:
        with self._board.lock("model in memory", shared=True):
            for dispatcher in self._dispatchers.values():
                dispatcher.complete(set(self._keys))
            self._model.unload()
        with self._board.lock("model in memory"):
            return

    def _dispatcher(self, task: Task) -> Dispatcher:
        arguments = task.settings.model_arg
        if (name := digest_of(dict(arguments))) not in self._dispatchers:
            self._dispatchers[name] = Dispatcher(
                self._model, arguments, cache=self._cache, board=self._board, should_stop=self._should_stop
            )
        return self._dispatchers[name]


class RecordedReplies:
    def __init__(self, recording: Recording, *, board: Board) -> None:
        self._recording, self._board = recording, board
        self._samples: dict[str, Sequence[Sample]] = {}

    def unanswered(self, task: Task, samples: Sequence[Sample]) -> list[Question]:
        return []

    def plan(self, task: Task, samples: Sequence[Sample], ids: Collection[str]) -> None:
        self._samples[task.name] = samples
        self._recording.expect(task.name, ids)

    def count_cached(self) -> tuple[int, int]:
        return 0, 0

    def collect(self, tasks: Sequence[Task]) -> Mapping[str, Replies]:
        replies = {}
        for task in tasks:
            samples = self._samples[task.name]
            look_up = partial(self._recording.replies, task.name, depth=task.settings.depth)
            protocol = task.protocol.name if task.protocol else None
            replies[task.name] = [
                look_up(sample, protocol=protocol, prompt_version=task.benchmark.prompt_version) for sample in samples
            ]
            requests = sum(len(sample.questions) for sample in samples)
            self._board.log("asked", (f"{task.name}:{number}" for number in range(requests)))
        return replies

    def help(self) -> None:
        """Looking a reply up is no work to share."""

    def finish(self) -> None:
        """It holds no model."""
