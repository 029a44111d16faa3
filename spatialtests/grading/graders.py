"""Gives each gate the judge and the encoder that its metrics and pictures need, and no other."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from spatialtests.board import Board
from spatialtests.encoders.checkpoint import shared_encoder
from spatialtests.errors import RunError, UsageError
from spatialtests.gate import Gate
from spatialtests.grading import self_check
from spatialtests.grading.clip import ClipScorer
from spatialtests.grading.judge import Judge
from spatialtests.grading.rubrics import rubric_for
from spatialtests.hashing import digest_of
from spatialtests.models import Recording
from spatialtests.provenance import Provenance
from spatialtests.records import NoReply, Question, Reply, Score
from spatialtests.scoring.metrics import Scores
from spatialtests.settings import OFF
from spatialtests.task import Task

SUGGESTED_JUDGE = "Qwen/Qwen2.5-14B-Instruct-1M"
_SUGGESTED_READER = "Qwen/Qwen3-VL-8B-Instruct"


class Graders:
    def __init__(self, *, cache: Path, board: Board, should_stop: Callable[[], bool] = lambda: False) -> None:
        self._cache, self._board, self._should_stop = cache, board, should_stop
        self._judges: dict[str, Judge] = {}

    def check(self, gates: Sequence[Gate]) -> None:
        """Refuse settings that do not fit, before anything loads."""
        for gate in gates:
            for task in gate.tasks_needing("judge"):
                _judge_spec(task, gate)
        for gate in gates:
            with suppress(RunError):  # An outage is the error of that gate alone, when its turn comes.
                self.find(gate)

    def find(self, gate: Gate) -> None:
        """Have the gate's further models at hand, or raise. None is loaded."""
        for task in gate.tasks_needing("judge"):
            if not self._judge(task).sees_images and task.is_read_by_a_judge:
                raise UsageError(
                    f"--judge={task.settings.judge} takes no images, and {task.name} has pictures to read."
                )
        for task in gate.tasks_needing("clip"):
            self._clip(task)

    def ask_judges(self, work: Iterable[tuple[Gate, Scores]]) -> None:
        """All of a run's answers at once, so that each judge is loaded once. Every process is given the same."""
        parts: dict[Judge, list[tuple[Task, Sequence[Score]]]] = defaultdict(list)
        for gate, scores in work:
            for task in gate.tasks_needing("judge"):
                parts[self._judge(task)].append((task, scores.get(task.part, ())))
        for judge, its_parts in parts.items():
            trusted: list[tuple[str, Question]] = []
            for task, part in its_parts:
                questions = [one for score in part for one in _questions_on(score, task)]
                is_checked = questions and task.settings.judge_check != OFF
                if is_checked and (reason := judge.why_untrusted(_self_check(task, part[0]))):
                    judge.withhold(questions, reason)
                else:
                    trusted += [(task.name, question) for question in questions]
            judge.ask(trusted)

    def graded(self, gate: Gate, scores: Scores, *, from_baseline: bool = False) -> Scores:
        """Call after `ask_judges`."""
        graded = dict(scores)
        for task in gate.tasks if "clip" in gate.metric_aids else ():
            graded[task.subset] = self._clip(task).scored(graded[task.subset])
        for task in (task for task in gate.tasks_needing("judge") if task.part in scores):
            grade = partial(_read if task.draws else _judged, self._judge(task), task, from_baseline)
            graded[task.part] = [one if one.value is None else grade(one) for one in graded[task.part]]
        return graded

    def sign(self, provenance: Provenance, gate: Gate, task: Task, scores: Sequence[Score]) -> Provenance:
        """With the further models that the scores rest on."""
        if task.is_read_by_a_judge:
            from spatialtests.pictures.fallback import TEMPLATE

            provenance.judge = self._judge(task).identity(TEMPLATE)
        elif "judge" in gate.aids_of(task):
            provenance.judge = self._judge(task).identity(rubric_for(scores[0], task.settings.judge_prompt))
        if provenance.judge and task.settings.judge_check == OFF:
            provenance.notes.append("The judge was trusted without its self-check.")
        if "clip" in gate.aids_of(task):
            provenance.clip_model, provenance.clip_weights = task.settings.clip_model, self._clip(task).encoder.digest
        return provenance

    def _judge(self, task: Task) -> Judge:
        spec, settings = _judge_spec(task, task), task.settings
        if (
            name := digest_of(spec, settings.judge_version, dict(settings.judge_arg), settings.judge_check)
        ) not in self._judges:
            self._judges[name] = Judge(spec, settings, board=self._board, should_stop=self._should_stop)
        return self._judges[name]

    def _clip(self, task: Task) -> ClipScorer:
        return ClipScorer(shared_encoder(task.settings.clip_model, self._cache, self._board), cache=self._cache)


def _judge_spec(task: Task, gate: Task) -> str:
    if not task.settings.judge:
        job, example = (
            (f" to read the pictures of {task.subset}", _SUGGESTED_READER) if task.draws else ("", SUGGESTED_JUDGE)
        )
        raise UsageError(
            f"{gate.name} needs a judge{job}, and has none. Pass --judge=SPEC, such as --judge={example}, "
            "set judge under [settings], or leave this gate out with -k."
        )
    return task.settings.judge


def _self_check(task: Task, score: Score) -> self_check.SelfCheck:
    if task.protocol and task.protocol.fallback:
        return self_check.for_pictures(task.protocol.fallback)
    return self_check.for_rubric(rubric_for(score, task.settings.judge_prompt))


def _questions_on(score: Score, task: Task) -> list[Question]:
    if task.draws:
        from spatialtests.grading.picture_reading import questions_on

        return [question for _, _, question in questions_on(score)]
    question = rubric_for(score, task.settings.judge_prompt).question_on(score)
    return [question] if question else []


def _read(judge: Judge, task: Task, from_baseline: bool, score: Score) -> Score:
    from spatialtests.grading.picture_reading import read_by

    def ask(order: int, question: Question) -> Reply | NoReply:
        if not isinstance(judge.model, Recording):
            return judge.reply_to(question)
        reply, is_the_model = score.readings[order].reply, task.settings.judge == task.settings.model
        assert isinstance(reply, Reply)
        return judge.model.verdict(task.name, score.sample, reply, of_model=is_the_model, order=order)

    # A recording speaks of today's pictures, and the snapshot's own verdicts are applied already.
    return score if from_baseline and isinstance(judge.model, Recording) else read_by(ask, score)


def _judged(judge: Judge, task: Task, from_baseline: bool, score: Score) -> Score:
    rubric = rubric_for(score, task.settings.judge_prompt)
    if (question := rubric.question_on(score)) is None:
        return rubric.applied_to(score, None)
    if not isinstance(judge.model, Recording):
        return rubric.applied_to(score, judge.reply_to(question))
    if from_baseline:  # A recording is found by id, and speaks of today's reply.
        return rubric.applied_to(
            score, score.judge_reply or NoReply("the snapshot holds no verdict. Use a live judge.")
        )
    reply, is_the_model = score.readings[0].reply, task.settings.judge == task.settings.model
    assert isinstance(reply, Reply)
    return rubric.applied_to(score, judge.model.verdict(task.name, score.sample, reply, of_model=is_the_model))
