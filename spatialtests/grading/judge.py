"""A judge: any back end, asked until its replies can be read."""

from collections.abc import Callable, Iterable

from spatialtests.board import Board
from spatialtests.grading.rubrics import MAX_NEW_TOKENS, Rubric
from spatialtests.grading.self_check import SelfCheck
from spatialtests.hashing import digest_of
from spatialtests.models import Recording, facts_of
from spatialtests.provenance import JudgeIdentity
from spatialtests.records import NoReply, Question, Reply
from spatialtests.running.cluster import Cluster
from spatialtests.running.consultant import Consultant
from spatialtests.settings import Settings

SECTION = "judge"
"""Of the board. A judge's requests are not counted among the model's."""


class Judge(Consultant):
    def __init__(
        self, spec: str, settings: Settings, *, board: Board, should_stop: Callable[[], bool] = lambda: False
    ) -> None:
        super().__init__(
            SECTION,
            spec,
            arguments=settings.judge_arg,
            version=settings.judge_version,
            cache=settings.answers,
            board=board,
            should_stop=should_stop,
            cluster=Cluster.of(settings),
            timeout=settings.model_timeout,
        )
        self._replies: dict[str, Reply | NoReply] = {}

    def identity(self, rubric: Rubric | str) -> JudgeIdentity:
        """Under a rubric, or under a prompt of another kind."""
        prompt = digest_of(rubric if isinstance(rubric, str) else rubric.template)[:12]
        return JudgeIdentity.model_validate({**facts_of(self.model), "settings": self.settings, "prompt_hash": prompt})

    def why_untrusted(self, check: SelfCheck) -> str | None:
        """None if it passes, or is a recording, which cannot be asked. It stays in memory for `ask`."""
        if isinstance(self.model, Recording):
            return None
        questions = (("self-check", question) for question in check.questions)
        return check.failure(self.replies_to(questions, MAX_NEW_TOKENS, insistent=True, counted=False))

    def withhold(self, questions: Iterable[Question], reason: str) -> None:
        """Settle these as errors, without asking."""
        self._replies |= dict.fromkeys(map(_key, questions), NoReply(reason))

    def ask(self, questions: Iterable[tuple[str, Question]]) -> None:
        """Settle these, each with the name of who waits for it, and then let go of the judge's memory."""
        if isinstance(self.model, Recording):
            return
        questions = list(questions)
        try:
            replies = self.replies_to(questions, MAX_NEW_TOKENS, insistent=True)
        finally:
            self.unload()
        self._replies |= {_key(question): reply for (_, question), reply in zip(questions, replies, strict=True)}

    def reply_to(self, question: Question) -> Reply | NoReply:
        return self._replies[_key(question)]


def _key(question: Question) -> str:
    return digest_of(question.prompt, [image.digest for image in question.images])
