"""Has the judge and the encoder grade the tasks that need them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from spatialtests.answers.metrics import Helper
from spatialtests.answers.sample import Question, Score
from spatialtests.answers.scene.similarity import with_clip_scores
from spatialtests.answers.text.rubric import rubric_for
from spatialtests.core.errors import UsageError
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import OFF
from spatialtests.models.saved import SavedFolder
from spatialtests.running.encoders.embeddings import Embeddings, shared_encoder
from spatialtests.running.judging import self_check
from spatialtests.running.judging.judge import Judge
from spatialtests.running.provenance import Provenance
from spatialtests.running.task import Task

SUGGESTED_JUDGE = "Qwen/Qwen2.5-14B-Instruct-1M"

_SUGGESTED_READER = "Qwen/Qwen3-VL-8B-Instruct"


class Graders:
    """The run's judges and encoders. None is loaded until it has something to grade."""

    def __init__(self, *, cache: Path, run_dir: RunDir, should_stop: Callable[[], bool] = lambda: False) -> None:
        self._cache, self._run_dir, self._should_stop = cache, run_dir, should_stop
        self._judges: dict[str, Judge] = {}

    def find(self, task: Task, helpers: Collection[Helper]) -> None:
        """Have those helpers of the task at hand, or raise."""
        if "judge" in helpers and not self._judge(task).model.takes_images and task.is_read_by_a_judge:
            raise UsageError(f"--judge={task.settings.judge} takes no images, and {task.name} has pictures to read.")
        if "clip" in helpers:
            self._encoder(task)

    def ask_judges(self, work: Iterable[tuple[Task, Sequence[Score]]]) -> None:
        """Grade all of a run's answers at once, so that each judge loads once. Every process gets the same work."""
        parts: dict[Judge, list[tuple[Task, Sequence[Score]]]] = defaultdict(list)
        for task, scores in work:
            parts[self._judge(task)].append((task, scores))
        for judge, its_parts in parts.items():
            trusted: list[tuple[str, Question]] = []
            for task, part in its_parts:
                questions = [question for score in part for question in _questions_on(score, task)]
                is_checked = questions and task.settings.judge_check != OFF
                reason = judge.why_untrusted(_self_check(task, part[0])) if is_checked else None
                if reason:
                    judge.withhold(questions, reason)
                else:
                    trusted += [(task.name, question) for question in questions]
            judge.ask(trusted)

    def judged(self, task: Task, scores: Sequence[Score], *, from_baseline: bool = False) -> list[Score]:
        """The scores with the judge's verdicts applied. Call after `ask_judges`."""
        grade = partial(_judged_picture if task.draws else _judged_text, self._judge(task), task, from_baseline)
        return [score if score.value is None else grade(score) for score in scores]

    def with_clip_scores(self, task: Task, scores: Sequence[Score]) -> list[Score]:
        return with_clip_scores(scores, Embeddings(partial(self._encoder, task), cache=self._cache).texts)

    def noted_in(self, provenance: Provenance, task: Task, helpers: Collection[Helper], first: Score) -> Provenance:
        """The provenance with the helpers that the task's scores rest on. `first` is one of those scores."""
        noted: dict[str, object] = {}
        if task.is_read_by_a_judge:
            from spatialtests.answers.drawn.fallback import TEMPLATE

            noted["judge"] = self._judge(task).identity(TEMPLATE)
        elif "judge" in helpers:
            noted["judge"] = self._judge(task).identity(rubric_for(first, task.settings.judge_prompt))
        if noted and task.settings.judge_check == OFF:
            noted["notes"] = [*provenance.notes, "The judge was trusted without its self-check."]
        if "clip" in helpers:
            noted |= {"clip_model": task.settings.clip_model, "clip_weights": self._encoder(task).digest}
        return provenance.model_copy(update=noted)

    def _judge(self, task: Task) -> Judge:
        spec, settings = judge_spec(task, task.name), task.settings
        name = digest_of(spec, settings.judge_version, dict(settings.judge_arg), settings.judge_check)
        if name not in self._judges:
            self._judges[name] = Judge(spec, settings, run_dir=self._run_dir, should_stop=self._should_stop)
        return self._judges[name]

    def _encoder(self, task: Task) -> SavedFolder:
        return shared_encoder(task.settings.clip_model, self._cache, self._run_dir)


def judge_spec(task: Task, gate: str) -> str:
    """The task's judge, or a usage error if it has none. `gate` is the name of the gate that needs one."""
    if not task.settings.judge:
        job = f" to read the pictures of {task.subset}" if task.draws else ""
        example = _SUGGESTED_READER if task.draws else SUGGESTED_JUDGE
        raise UsageError(
            f"{gate} needs a judge{job}, and has none. Pass --judge=SPEC, such as --judge={example}, "
            "set judge under [settings], or leave this gate out with -k."
        )
    return task.settings.judge


def _self_check(task: Task, score: Score) -> self_check.SelfCheck:
    if task.protocol and task.protocol.fallback:
        return self_check.for_pictures(task.protocol.fallback)
    return self_check.for_rubric(rubric_for(score, task.settings.judge_prompt))


def _questions_on(score: Score, task: Task) -> list[Question]:
    if task.draws:
        from spatialtests.answers.drawn.fallback import questions_on

        return [question for _, _, question in questions_on(score)]
    question = rubric_for(score, task.settings.judge_prompt).question_on(score)
    return [question] if question else []


def _judged_picture(judge: Judge, task: Task, from_baseline: bool, score: Score) -> Score:
    from spatialtests.answers.drawn.fallback import read_by

    # A recording speaks of today's pictures, and the snapshot's own verdicts are applied already.
    return score if from_baseline and judge.model.is_recorded else read_by(partial(_verdict, judge, task, score), score)


def _judged_text(judge: Judge, task: Task, from_baseline: bool, score: Score) -> Score:
    rubric = rubric_for(score, task.settings.judge_prompt)
    question = rubric.question_on(score)
    if question is None:
        return rubric.applied_to(score, None)
    if from_baseline and judge.model.recording:  # A recording is found by id, and speaks of today's reply.
        stored = score.judge_reply or NoReply("the snapshot holds no verdict. Use a live judge.")
        return rubric.applied_to(score, stored)
    return rubric.applied_to(score, _verdict(judge, task, score, 0, question))


def _verdict(judge: Judge, task: Task, score: Score, order: int, question: Question) -> Reply | NoReply:
    if judge.model.recording is None:
        return judge.reply_to(question)
    reply, is_the_model = score.readings[order].reply, task.settings.judge == task.settings.model
    assert isinstance(reply, Reply)
    return judge.model.recording.verdict(task.name, score.sample, reply, of_model=is_the_model, order=order)
