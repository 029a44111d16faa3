"""`--early-stop`: asks a run's photos in a random order, until the gates' verdicts are settled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from spatialtests.answers.chance import with_chance
from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Score
from spatialtests.core.hashing import digest_of, digest_of_file
from spatialtests.engine.conclude import Evidence, conclude, samples_in
from spatialtests.engine.run import Run, unanswered
from spatialtests.engine.steps import OrderedSamples
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import Gate, members_of
from spatialtests.gating.pools import pooled_scores
from spatialtests.gating.results import EarlyStop, GateResult
from spatialtests.gating.sequential.checks import NotSequentialError, paired_losses, sequential_checks
from spatialtests.gating.sequential.monitor import Monitor, MonitoredGate, rounds_of
from spatialtests.gating.sequential.result import is_in_doubt, settled_checks, stopped_result
from spatialtests.gating.verdict import evaluate, why_unscored


class StoppedRun:
    """The part of a run that is asked in order. Every process makes one, and all reach the same end."""

    def __init__(self, run: Run) -> None:
        self._run, self._plan = run, run.plan
        self._references: dict[str, GateResult] = {}
        monitored = list(self._monitored())
        if not any(check.to_pass for one in monitored for check in one.checks):  # Nothing would say when to stop.
            monitored = []
        self._gates = [one.gate for one in monitored]
        self._samples = OrderedSamples(self._plan, self._gates, seed=self._seed)
        self._monitor = Monitor(monitored, self._samples.order)
        self._scores: dict[str, list[Score]] = defaultdict(list)
        self._ask()
        self._results = {gate.name: found for gate in self._plan.runnable if (found := self._stopped(gate))}
        if not self._monitor.is_blocked:  # A gate whose samples are all asked for another gains nothing by stopping.
            whole = self._tasks_in_full
            for gate in self._gates:
                if _task_names([gate]) <= whole and not gate.has_unlimited_scenes:
                    self._results.pop(gate.name, None)
        run.go_on_with([gate for gate in self._plan.runnable if gate.name not in self._results])

    def result_of(self, gate: Gate) -> tuple[GateResult, Sequence[Evidence]] | None:
        """A stopped gate's result with its members' evidence. None if the gate takes the ordinary verdict."""
        return self._results.get(gate.name)

    @property
    def saving(self) -> EarlyStop:
        whole = self._tasks_in_full
        full = {name: self._plan.data[name].samples for name in _task_names(self._plan.runnable)}
        used = (full[name] if name in whole else [score.sample for score in self._so_far(name)] for name in full)
        asked, in_all = (sum(len(one.questions) for part in parts for one in part) for parts in (used, full.values()))
        return EarlyStop(seed=self._seed, requests=asked, of=in_all)

    @property
    def _tasks_in_full(self) -> set[str]:
        return _task_names([gate for gate in self._plan.runnable if gate.name not in self._results])

    @property
    def _seed(self) -> str:
        """It is not the user's to choose, or another seed would be a second chance."""
        model, arguments = self._plan.setup.model, self._plan.setup.settings.model_arg
        identity = digest_of_file(model.recording.path) if model.recording else model.identity(arguments)
        return digest_of(identity or [model.spec, dict(arguments)])[:16]

    def _monitored(self) -> Iterator[MonitoredGate]:
        gates = list(filter(self._can_stop, self._plan.runnable))
        references = {member.name: self._reference(member) for member in members_of(gates)}
        for gate in gates:
            scores = _joined(gate, references)
            has_baseline = all(self._plan.baselines[member.name].scores for member in gate.members)
            baseline = Baseline("", scores) if has_baseline else None
            self._references[gate.name] = result = evaluate(
                gate, scores, total=0, baseline=baseline, excluded=self._plan.places_of_excluded(gate)
            )
            with suppress(NotSequentialError):
                checks = sequential_checks(gate, scores, result, baseline)
                yield MonitoredGate(gate, checks, paired_losses(gate.definition.metrics["accuracy"], scores))

    def _can_stop(self, gate: Gate) -> bool:
        """A judge or an encoder loads once the model has gone, and what a waiver covers must not end the run."""
        if gate.is_waived or gate.waived_tasks or any(member.helpers for member in gate.members):
            return False
        return not any(map(self._has_new_rows, gate.members))

    def _has_new_rows(self, member: Gate) -> bool:
        before = self._plan.baselines[member.name].scores or {}
        held = ((len(before[task.part]), task.name) for task in member.tasks if task.part in before)
        return any(count < len(self._plan.data[name].samples) for count, name in held)

    def _reference(self, member: Gate) -> Scores:
        """Scores that tell each sample's weight and chance before any is asked: the baseline's, or else no answer's."""
        parts = self._plan.baselines[member.name].scores or {
            task.part: unanswered(self._plan.data[task.name].samples) for task in member.all_tasks
        }
        return {subset: with_chance(part) for subset, part in member.with_probes(parts).items()}

    def _ask(self) -> None:
        for ranks in rounds_of(len(self._samples.order)):
            gates = self._monitor.gates_fed_by(self._monitor.wanted_tasks())
            members, steps = members_of(gates), self._samples.steps(gates, ranks)
            with closing(self._run.scores_in_order(list(steps.values()))) as scored:
                for photos, by_task in zip(steps, scored, strict=True):
                    for name, scores in by_task.items():
                        self._scores[name] += scores
                    by_member = {member.name: _own_scores(member, by_task) for member in members}
                    for gate in gates:
                        self._monitor.record(gate, _joined(gate, by_member))
                    if self._monitor.advance(gates, photos):
                        return

    def _so_far(self, task: str) -> list[Score]:
        """Only the photos up to the one that ended the run count, whatever else was asked or cached meanwhile."""
        return self._samples.among_the_first(self._monitor.photos, task, self._scores[task])

    def _stopped(self, gate: Gate) -> tuple[GateResult, Sequence[Evidence]] | None:
        monitor, plan = self._monitor, self._plan
        is_monitored = gate.name in monitor.progress
        by_task = {name: self._so_far(name) for name in _task_names([gate])}
        is_complete = all(len(scores) == len(plan.data[name].samples) for name, scores in by_task.items())
        if is_complete and not (is_monitored and gate.has_unlimited_scenes):
            return None
        if not monitor.is_blocked and (not is_monitored or monitor.needs_all(gate.name)):
            return None
        size, total = sum(len(by_task[task.name]) for task in gate.tasks), samples_in(plan, gate)
        if problem := why_unscored(by_task):
            return GateResult.of_error(gate.name, problem, n=size, total=total), ()
        if not (is_monitored and monitor.can_be_shown(gate.name) and all(by_task.values())):
            return GateResult(name=gate.name, verdict="unsettled", total=total, stopped=True, waivers=gate.waivers), ()

        has_passed = monitor.has_passed(gate.name)
        findings = settled_checks(monitor.findings(gate.name), has_passed=has_passed)
        members = [Evidence.of(plan, self._run.scores_so_far(member, by_task)) for member in gate.members]
        settled = tuple(check.threshold for check, _ in findings if check.threshold)
        so_far = conclude(plan, replace(gate, thresholds=settled), members)
        if has_passed and is_in_doubt(so_far):
            if not monitor.is_blocked:
                return None
            has_passed = False
        if so_far.error:
            return so_far, ()
        return stopped_result(gate, so_far, self._references[gate.name], findings, has_passed=has_passed), members


def _task_names(gates: Sequence[Gate]) -> set[str]:
    return {task.name for member in members_of(gates) for task in member.all_tasks}


def _own_scores(member: Gate, by_task: Mapping[str, Sequence[Score]]) -> Scores:
    parts = {task.part: by_task.get(task.name, ()) for task in member.all_tasks}
    return parts if why_unscored(parts) else member.with_probes(parts)


def _joined(gate: Gate, by_member: Mapping[str, Scores]) -> Scores:
    return (
        pooled_scores(gate, [by_member[one.name] for one in gate.members]) if gate.is_pooled else by_member[gate.name]
    )
