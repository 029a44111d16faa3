"""Gives each gate the judge and the text encoder that its metrics need, and no other."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from spatialtests.errors import RunError, UsageError
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import Provenance
from spatialtests.grading.clip import ClipScorer, find_encoder
from spatialtests.grading.judge import Judge
from spatialtests.grading.rubrics import rubric_for
from spatialtests.hashing import digest_of
from spatialtests.models import Recording
from spatialtests.models.saved import SavedFolder
from spatialtests.records import NoReply, Question, Reply, Score
from spatialtests.running.board import Board
from spatialtests.running.task import Task
from spatialtests.scoring.metrics import Scores

SUGGESTED_JUDGE = "Qwen/Qwen2.5-14B-Instruct-1M"


class Graders:
    def __init__(self, *, cache: Path, board: Board, should_stop: Callable[[], bool] = lambda: False) -> None:
        self._cache, self._board, self._should_stop = cache, board, should_stop
        self._judges: dict[str, Judge] = {}

    def check(self, gates: Sequence[Gate]) -> None:
        """Refuse settings that do not fit, before anything loads."""
        for gate in (gate for gate in gates if "judge" in gate.aids):
            for task in gate.tasks:
                _judge_spec(task, gate)
        for gate in gates:
            with suppress(RunError):  # An outage is the error of that gate alone, when its turn comes.
                self.find(gate)

    def find(self, gate: Gate) -> None:
        """Have the gate's further models at hand, or raise. None is loaded."""
        for task in gate.tasks:
            if "judge" in gate.aids:
                self._judge(task)
            if "clip" in gate.aids:
                self._clip(task)

    def ask_judges(self, work: Iterable[tuple[Gate, Scores]]) -> None:
        """All of a run's answers at once, so that each judge is loaded once. Every process is given the same."""
        cases: dict[Judge, list[tuple[str, Question]]] = defaultdict(list)
        for gate, scores in work:
            for task in gate.tasks:
                questions = (
                    rubric_for(one, task.settings.judge_prompt).question_on(one) for one in scores[task.subset]
                )
                cases[self._judge(task)] += [(task.name, question) for question in questions if question]
        for judge, asked in cases.items():
            judge.ask(asked)

    def graded(self, gate: Gate, scores: Scores, *, from_baseline: bool = False) -> Scores:
        """Call after `ask_judges`."""
        graded = dict(scores)
        for task in gate.tasks:
            if "clip" in gate.aids:
                graded[task.subset] = self._clip(task).scored(graded[task.subset])
            if "judge" in gate.aids:
                judge = self._judge(task)
                graded[task.subset] = [_judged(judge, task, one, from_baseline) for one in graded[task.subset]]
        return graded

    def sign(self, provenance: Provenance, gate: Gate, task: Task, scores: Sequence[Score]) -> Provenance:
        """With the further models that the scores rest on."""
        if "judge" in gate.aids:
            provenance.judge = self._judge(task).identity(rubric_for(scores[0], task.settings.judge_prompt))
        if "clip" in gate.aids:
            provenance.clip_model, provenance.clip_weights = task.settings.clip_model, self._clip(task).encoder.digest
        return provenance

    def _judge(self, task: Task) -> Judge:
        spec, settings = _judge_spec(task, task), task.settings
        if (name := digest_of(spec, settings.judge_version, dict(settings.judge_arg))) not in self._judges:
            self._judges[name] = Judge(spec, settings, board=self._board, should_stop=self._should_stop)
        return self._judges[name]

    def _clip(self, task: Task) -> ClipScorer:
        find = partial(find_encoder, spec := task.settings.clip_model, cache=self._cache)
        found = self._board.once("clip-model", spec, lambda: find().model_dump(mode="json"))
        return ClipScorer(SavedFolder.model_validate(found), cache=self._cache)


def _judge_spec(task: Task, gate: Task) -> str:
    if not task.settings.judge:
        raise UsageError(
            f"{gate.name} needs a judge, and has none. Pass --judge=SPEC, such as --judge={SUGGESTED_JUDGE}, "
            "set judge under [settings], or leave this gate out with -k."
        )
    return task.settings.judge


def _judged(judge: Judge, task: Task, score: Score, from_baseline: bool) -> Score:
    if score.value is None:
        return score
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
