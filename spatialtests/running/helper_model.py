"""A model that helps with a run, such as a judge: any back end, asked through the reply cache."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from spatialtests.answers.sample import Question
from spatialtests.core.errors import SpatialTestsError
from spatialtests.core.hashing import digest_of
from spatialtests.core.options import DEFAULT_MODEL_TIMEOUT
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.models.registry import from_json, resolve, to_json
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.dispatcher import Dispatcher
from spatialtests.running.hosting import host_for, on_cluster
from spatialtests.running.lazy_model import Host
from spatialtests.running.reply_cache import ReplyCache


class HelperModel:
    """A judge, planner or painter. `role` is the name of its option."""

    def __init__(
        self,
        role: str,
        spec: str,
        *,
        arguments: Mapping[str, Any],
        version: str | None,
        cache: Path,
        run_dir: RunDir,
        should_stop: Callable[[], bool] = lambda: False,
        cluster: Cluster | None = None,
        timeout: int = DEFAULT_MODEL_TIMEOUT,
    ) -> None:
        """Find the model and check its arguments, without loading it."""
        self._role, self._run_dir, self._arguments = role, run_dir.section(role), arguments
        self._cluster, self._timeout = cluster, timeout

        def find() -> str:
            found = resolve(spec, version=version, cache=cache, argument_sets=[arguments])
            return to_json(on_cluster(found, cluster, [arguments]))

        try:
            self.model = from_json(self._run_dir.found_models.once(find, digest_of(spec, version, dict(arguments))))
            self.settings = self.model.settings(arguments)
        except SpatialTestsError as error:
            raise type(error)(self._reworded(str(error))) from error.__cause__
        self._cache, self._should_stop = ReplyCache(cache), should_stop

    def replies_to(
        self,
        questions: Iterable[tuple[str, Question]],
        max_new_tokens: int,
        *,
        until_readable: bool = False,
        counted: bool = True,
    ) -> list[Reply | NoReply]:
        """Ask the questions, each given with its task's name. The model stays in memory until `unload`."""
        run_dir = self._run_dir if counted else self._run_dir.section("uncounted")
        dispatcher = Dispatcher(
            self._host,
            self._arguments,
            cache=self._cache,
            run_dir=run_dir,
            should_stop=self._should_stop,
            until_readable=until_readable,
            timeout=self._timeout,
        )
        questions = list(questions)
        keys = [dispatcher.enter(name, question, max_new_tokens) for name, question in questions]
        run_dir.planned.add(keys)
        dispatcher.complete({name for name, _ in questions})
        run_dir.used.add(key for key in keys if isinstance(dispatcher.reply(key), Reply))
        replies = map(dispatcher.reply, keys)
        return [NoReply(self._reworded(reply.reason)) if isinstance(reply, NoReply) else reply for reply in replies]

    def unload(self) -> None:
        self._host.unload()

    @cached_property
    def _host(self) -> Host:
        return host_for(self.model.as_helper(), self._run_dir, self._cluster, timeout=self._timeout)

    def _reworded(self, message: str) -> str:
        """The message with this helper's options, since the back ends name those of the model under test."""
        return re.sub("--model(?!-timeout)", f"--{self._role}", message)
