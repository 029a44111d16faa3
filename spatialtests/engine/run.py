"""Carries a plan out: gets each reply from the cache or the model, reads it, scores it, and has it graded."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

from spatialtests.answers.chance import with_chance
from spatialtests.answers.form import Reading, read_reply
from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Sample, Score, score_sample
from spatialtests.core.records import Reply
from spatialtests.engine.extension import extended
from spatialtests.engine.plan import RunPlan, TaskData, make_plan, tasks_of
from spatialtests.engine.setup import RunSetup
from spatialtests.gating.baselines.folder import StoredBaseline
from spatialtests.gating.gate import Gate, members_of
from spatialtests.gating.verdict import why_unscored
from spatialtests.reporting.result_store import ResultStore, Workload
from spatialtests.running.cluster.config import Cluster
from spatialtests.running.dispatcher import StoppedError
from spatialtests.running.hosting import host_for
from spatialtests.running.judging.graders import Graders
from spatialtests.running.provenance import Provenance
from spatialtests.running.replies import LiveReplies, RecordedReplies, Replies, ReplySource, TaskSamples
from spatialtests.running.reply_cache import ReplyCache
from spatialtests.running.task import Task
from spatialtests.running.task_provenance import provenance_of

_READINGS_REMEMBERED = 1024


@dataclass(frozen=True)
class GateScores:
    """All that a gate is evaluated on. A pool is evaluated on those of its members."""

    gate: Gate
    parts: Scores
    """Each task's scores with their chance, and each probe's."""
    provenance: Mapping[str, Provenance]
    """By task name."""
    baseline: StoredBaseline


class Run:
    """One process's part in a run. Processes with the same setup and gates share the work."""

    def __init__(self, setup: RunSetup, gates: Sequence[Gate], should_stop: Callable[[], bool]) -> None:
        self._setup, self._gates, self._should_stop = setup, gates, should_stop
        settings, model, run_dir = setup.settings, setup.model, setup.run_dir
        self.host = host_for(model, run_dir, Cluster.of(settings), timeout=settings.model_timeout)
        self._replies = self._reply_source()
        self._prompts = setup.prompt_builder()
        self._graders = Graders(cache=settings.answers, run_dir=run_dir, should_stop=should_stop)
        self._pooled = {member.name for gate in gates if gate.is_pooled for member in gate.members}
        self._kept: dict[str, GateScores] = {}
        self._before_judging: Mapping[str, Scores] | None = None

    @cached_property
    def plan(self) -> RunPlan:
        """The plan, made for all gates at once, since units of work span subsets."""
        try:
            plan = make_plan(
                self._setup, self._gates, prompts=self._prompts, graders=self._graders, prepare=self._prepare
            )
        finally:
            self._prompts.depth.unload()
        # The cached replies are counted once, by the first process, before any worker adds more.
        errors = {**plan.task_errors, **plan.gate_errors}
        ResultStore(self._setup.run_dir).workload.once(lambda: Workload(*self._replies.count_cached(), errors))
        return plan

    def scores(self, gate: Gate) -> GateScores:
        """The scores of a gate that is no pool. A pool's members' are kept, so that each is scored once."""
        if gate.name in self._kept:
            return self._kept[gate.name]
        parts = self._graded(gate, self._ask_judges_once().get(gate.name) or self._ungraded(gate))
        parts = {**parts, **{task.part: with_chance(parts[task.part]) for task in gate.tasks}}
        baseline = self.plan.baselines[gate.name]
        if gate.helpers and not why_unscored(parts):
            baseline = baseline.regraded(partial(self._graded, gate, from_baseline=True))
        scores = self._with_provenance(gate, parts, baseline)
        if gate.name in self._pooled:
            self._kept[gate.name] = scores
        return scores

    def scores_in_order(self, steps: Sequence[TaskSamples]) -> Generator[dict[str, list[Score]], None, None]:
        """Each step's scores by task name, ungraded. Little is asked ahead, and nothing once it is closed."""
        if not steps:
            return
        with closing(self._reply_source().in_order(steps)) as answered:
            for step, replies in zip(steps, answered, strict=True):
                by_task: dict[str, list[Score]] = defaultdict(list)
                for (task, samples), own in zip(step, replies, strict=True):
                    by_task[task.name] += _scored(samples, own)
                yield by_task

    def scores_so_far(self, gate: Gate, by_task: Mapping[str, Sequence[Score]]) -> GateScores:
        """Like `scores`, for some of the gate's samples that `scores_in_order` has scored."""
        parts = {task.part: by_task[task.name] for task in gate.all_tasks}
        parts |= {task.part: with_chance(parts[task.part]) for task in gate.tasks}
        baseline, ids = self.plan.baselines[gate.name], {part: {one.sample.id for one in parts[part]} for part in parts}
        if before := baseline.scores:
            beside = {part: [one for one in before[part] if one.sample.id in ids[part]] for part in before}
            baseline = replace(baseline, scores=beside)
        return self._with_provenance(gate, parts, baseline)

    def go_on_with(self, gates: Sequence[Gate]) -> None:
        """Leave the plan's other gates unasked."""
        data = self.plan.data
        self._gates, self._replies = gates, self._reply_source()
        for task in tasks_of(gates):
            self._replies.plan(task, data[task.name].samples, data[task.name].ids)

    def do_spare_work(self) -> None:
        """Do any work of the run that no other process has taken."""
        self._ask_judges_once()
        self._replies.do_spare_work()

    def _reply_source(self) -> ReplySource:
        model, run_dir, cache = self._setup.model, self._setup.run_dir, ReplyCache(self._setup.settings.answers)
        if model.recording:
            return RecordedReplies(model.recording, run_dir=run_dir)
        return LiveReplies(self.host, cache=cache, run_dir=run_dir, should_stop=self._should_stop)

    def _prepare(self, task: Task, data: TaskData) -> None:
        if task.has_depth:
            self._prompts.depth.prepare(task, self._replies.unanswered(task, data.to_ask), self._stop_if_told)
        self._replies.plan(task, data.to_ask, data.ids)

    def _stop_if_told(self) -> None:
        if self._should_stop():
            raise StoppedError

    def _ungraded(self, gate: Gate) -> Scores:
        data, replies = self.plan.data, self._replies.collect(gate.all_tasks)
        asked = {task.part: list(_scored(data[task.name].to_ask, replies[task.name])) for task in gate.all_tasks}
        if reused := self.plan.baselines[gate.name].reused:
            return extended(reused, asked, {task.part: data[task.name].samples for task in gate.all_tasks})
        return asked

    def _ask_judges_once(self) -> Mapping[str, Scores]:
        """Have the judges reply, the first time. Returns the scores that they are to grade, by gate.

        A run that has such a gate asks the model everything first, so that it and a judge never share the memory.
        """
        if self._before_judging is not None:
            return self._before_judging
        runnable = [gate for gate in self._gates if not self.plan.problems(gate)]
        judged = (gate for gate in members_of(runnable) if "judge" in gate.helpers)
        gates = sorted(judged, key=lambda gate: gate.name)
        if gates:
            self._replies.finish()
        ungraded = {gate.name: self._ungraded(gate) for gate in gates}
        work = []
        for gate in gates:
            baseline = self.plan.baselines[gate.name]
            for scores in filter(None, (ungraded[gate.name], baseline.scores, baseline.unchanged)):
                work += [(task, scores.get(task.part, ())) for task in gate.tasks_needing("judge")]
        self._graders.ask_judges(work)
        self._before_judging = ungraded
        return ungraded

    def _graded(self, gate: Gate, scores: Scores, *, from_baseline: bool = False) -> Scores:
        graded = dict(scores)
        for task in gate.tasks if "clip" in gate.metric_helpers else ():
            graded[task.part] = self._graders.with_clip_scores(task, graded[task.part])
        for task in gate.tasks_needing("judge"):
            if task.part in graded:
                graded[task.part] = self._graders.judged(task, graded[task.part], from_baseline=from_baseline)
        return graded

    def _with_provenance(self, gate: Gate, parts: Scores, baseline: StoredBaseline) -> GateScores:
        provenance = {task.name: self._provenance(gate, task, parts[task.part]) for task in gate.all_tasks}
        return GateScores(gate, parts, provenance, baseline)

    def _provenance(self, gate: Gate, task: Task, scores: Sequence[Score]) -> Provenance:
        data = self.plan.data[task.name]
        provenance = provenance_of(task, data.rows, scores, model=self._setup.model, asking=data.asking)
        return self._graders.noted_in(provenance, task, gate.helpers_of(task), scores[0])


def unanswered(samples: Sequence[Sample]) -> list[Score]:
    """What the samples score if every reply is empty."""
    return list(_scored(samples, [Reply("")] * sum(len(sample.questions) for sample in samples)))


def _scored(samples: Sequence[Sample], replies: Replies) -> Iterator[Score]:
    """Each sample's score. Samples that have the very same replies and forms share their readings."""
    in_turn = iter(replies)
    recent: dict[tuple[tuple[int, int], ...], tuple[Reading, ...]] = {}
    for sample in samples:
        forms = [question.form for question in sample.questions]
        pairs = list(zip(islice(in_turn, len(forms)), forms, strict=True))
        alike = tuple((id(reply), id(form)) for reply, form in pairs)
        if alike not in recent:
            if len(recent) >= _READINGS_REMEMBERED:
                recent.clear()
            recent[alike] = tuple(read_reply(reply, form) for reply, form in pairs)
        yield score_sample(sample, recent[alike])
