"""A model that helps with a run, such as a judge: any back end, asked through the reply cache."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from spatialtests.board import Board
from spatialtests.errors import SpatialTestsError
from spatialtests.hashing import digest_of
from spatialtests.models import Checkpoint, Recording, handed_over, resolve
from spatialtests.options import DEFAULT_MODEL_TIMEOUT
from spatialtests.records import NoReply, Question, Reply
from spatialtests.running.cache import ReplyCache
from spatialtests.running.cluster import Cluster
from spatialtests.running.dispatcher import Dispatcher
from spatialtests.running.hosting import host_for
from spatialtests.running.lazy_model import Host


class Consultant:
    def __init__(
        self,
        role: str,
        spec: str,
        *,
        arguments: Mapping[str, Any],
        version: str | None,
        cache: Path,
        board: Board,
        should_stop: Callable[[], bool] = lambda: False,
        cluster: Cluster | None = None,
        timeout: int = DEFAULT_MODEL_TIMEOUT,
    ) -> None:
        """Finds it and checks its arguments, without loading it. `role` is the name of its option."""
        self._role, self._board, self._arguments = role, board.section(role), arguments
        self._cluster, self._timeout = cluster, timeout

        def find() -> str:
            found = resolve(spec, version=version, cache=cache, set_ups=[arguments])
            return (cluster.adopted(found, [arguments]) if cluster else found).model_dump_json()

        with self._naming_its_options():
            self.model = handed_over(self._board.once("model", digest_of(spec, version, dict(arguments)), find))
            self.settings = self.model.settings(arguments)
        self._cache, self._should_stop = ReplyCache(cache), should_stop

    @property
    def sees_images(self) -> bool:
        return not isinstance(self.model, Checkpoint) or self.model.has_image_processor

    def replies_to(
        self,
        questions: Iterable[tuple[str, Question]],
        max_new_tokens: int,
        *,
        insistent: bool = False,
        counted: bool = True,
    ) -> list[Reply | NoReply]:
        """Each comes with the name of who waits for it. The model stays in memory until `unload`."""
        board = self._board if counted else self._board.section("uncounted")
        dispatcher = Dispatcher(
            self._lazy,
            self._arguments,
            cache=self._cache,
            board=board,
            should_stop=self._should_stop,
            insistent=insistent,
        )
        questions = list(questions)
        keys = [dispatcher.enter(name, question, max_new_tokens) for name, question in questions]
        board.log("planned", keys)
        dispatcher.complete({name for name, _ in questions})
        board.log("used", (key for key in keys if isinstance(dispatcher.reply(key), Reply)))
        replies = map(dispatcher.reply, keys)
        return [NoReply(self._own(one.reason)) if isinstance(one, NoReply) else one for one in replies]

    def unload(self) -> None:
        if not isinstance(self.model, Recording):
            self._lazy.unload()

    @cached_property
    def _lazy(self) -> Host:
        model = self.model
        assert not isinstance(model, Recording), "a recording is looked up by id"
        if isinstance(model, Checkpoint):
            model = model.model_copy(update={"may_be_text_only": True})
        return host_for(model, self._board, self._cluster, timeout=self._timeout)

    def _own(self, message: str) -> str:
        """The back ends name the options of the model under test."""
        return re.sub("--model(?!-timeout)", f"--{self._role}", message)

    @contextmanager
    def _naming_its_options(self) -> Iterator[None]:
        try:
            yield
        except SpatialTestsError as error:
            raise type(error)(self._own(str(error))) from error.__cause__
