"""A judge: any back end, asked until its replies can be read."""

from collections.abc import Callable, Iterable

from spatialtests.answers.sample import Question
from spatialtests.answers.text.rubric import MAX_NEW_TOKENS, Rubric
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import Settings
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.helper_model import HelperModel
from spatialtests.running.judging.self_check import SelfCheck
from spatialtests.running.provenance import JudgeIdentity

JUDGE = "judge"
"""The judge's section of the run's folder, so that its requests are not counted among the model's."""

_MOST_THINKING = 2048
"""A verdict takes less thought than an answer, and a judge that is cut off is asked again with a larger cap."""


class Judge(HelperModel):
    """A helper model that grades. It keeps its replies, for `reply_to`."""

    def __init__(
        self, spec: str, settings: Settings, *, run_dir: RunDir, should_stop: Callable[[], bool] = lambda: False
    ) -> None:
        super().__init__(
            JUDGE,
            spec,
            arguments=settings.judge_arg,
            version=settings.judge_version,
            cache=settings.answers,
            run_dir=run_dir,
            should_stop=should_stop,
            cluster=Cluster.of(settings),
            timeout=settings.model_timeout,
        )
        self._cap = MAX_NEW_TOKENS + min(self.model.default_thinking_budget(settings.judge_arg), _MOST_THINKING)
        self._replies: dict[str, Reply | NoReply] = {}

    def identity(self, rubric: Rubric | str) -> JudgeIdentity:
        """What identifies the judge under a rubric, or under a prompt of another kind."""
        prompt = digest_of(rubric if isinstance(rubric, str) else rubric.template)[:12]
        return JudgeIdentity.model_validate({**self.model.facts, "settings": self.settings, "prompt_hash": prompt})

    def why_untrusted(self, check: SelfCheck) -> str | None:
        """Why the judge fails the check, or None. A recording cannot be asked. The model stays loaded for `ask`."""
        if self.model.is_recorded:
            return None
        questions = (("self-check", question) for question in check.questions)
        return check.failure(self.replies_to(questions, self._cap, until_readable=True, counted=False))

    def withhold(self, questions: Iterable[Question], reason: str) -> None:
        """Settle these questions as errors, without asking."""
        self._replies |= dict.fromkeys(map(_key, questions), NoReply(reason))

    def ask(self, questions: Iterable[tuple[str, Question]]) -> None:
        """Ask the questions, each given with its task's name, and then unload the judge."""
        if self.model.is_recorded:
            return
        questions = list(questions)
        try:
            replies = self.replies_to(questions, self._cap, until_readable=True)
        finally:
            self.unload()
        self._replies |= {_key(question): reply for (_, question), reply in zip(questions, replies, strict=True)}

    def reply_to(self, question: Question) -> Reply | NoReply:
        return self._replies[_key(question)]


def _key(question: Question) -> str:
    return digest_of(question.prompt, [image.digest for image in question.images])
