"""A judge: any back end, asked through the reply cache until its replies can be read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from spatialtests.errors import SpatialTestsError
from spatialtests.gating.results import JudgeIdentity
from spatialtests.grading.rubrics import MAX_NEW_TOKENS, Rubric
from spatialtests.hashing import digest_of
from spatialtests.models import Checkpoint, Recording, Service, facts_of, handed_over, resolve
from spatialtests.records import NoReply, Question, Reply
from spatialtests.running.board import Board
from spatialtests.running.cache import ReplyCache
from spatialtests.running.dispatcher import Dispatcher
from spatialtests.running.lazy_model import LazyModel
from spatialtests.settings import Settings

SECTION = "judge"
"""Of the board. A judge's requests are not counted among the model's."""


class Judge:
    def __init__(
        self, spec: str, settings: Settings, *, board: Board, should_stop: Callable[[], bool] = lambda: False
    ) -> None:
        """Finds it and checks its arguments, without loading it."""
        self._board, self._arguments = board.section(SECTION), settings.judge_arg
        with _naming_the_judges_options():
            find = partial(resolve, spec, version=settings.judge_version, cache=settings.answers)
            found = self._board.once("model", digest_of(spec, settings.judge_version), lambda: find().model_dump_json())
            self.model = handed_over(found)
            self._settings = self.model.settings(self._arguments)
        self._cache, self._should_stop = ReplyCache(settings.answers), should_stop
        self._replies: dict[str, Reply | NoReply] = {}

    def identity(self, rubric: Rubric) -> JudgeIdentity:
        prompt = digest_of(rubric.template)[:12]
        return JudgeIdentity.model_validate({**facts_of(self.model), "settings": self._settings, "prompt_hash": prompt})

    def ask(self, questions: Iterable[tuple[str, Question]]) -> None:
        """Settle these, each with the name of who waits for it, and then let go of the judge's memory."""
        if isinstance(model := self.model, Recording):
            return
        if isinstance(model, Checkpoint):
            model = model.model_copy(update={"may_be_text_only": True})
        lazy = LazyModel(model.sharing(self._board.folder) if isinstance(model, Service) else model)
        dispatcher = Dispatcher(
            lazy, self._arguments, cache=self._cache, board=self._board, should_stop=self._should_stop, insistent=True
        )
        questions = list(questions)
        keys = {question.prompt: dispatcher.enter(name, question, MAX_NEW_TOKENS) for name, question in questions}
        self._board.log("planned", keys.values())
        try:
            dispatcher.complete({name for name, _ in questions})
        finally:
            lazy.unload()
        self._replies |= {prompt: dispatcher.reply(key) for prompt, key in keys.items()}
        self._board.log("used", (key for key in keys.values() if isinstance(dispatcher.reply(key), Reply)))

    def reply_to(self, question: Question) -> Reply | NoReply:
        reply = self._replies[question.prompt]
        return NoReply(_for_the_judge(reply.reason)) if isinstance(reply, NoReply) else reply


def _for_the_judge(message: str) -> str:
    """The back ends name the options of the model under test."""
    return message.replace("--model", "--judge")


@contextmanager
def _naming_the_judges_options() -> Iterator[None]:
    try:
        yield
    except SpatialTestsError as error:
        raise type(error)(_for_the_judge(str(error))) from error.__cause__
