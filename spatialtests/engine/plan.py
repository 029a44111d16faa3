"""A run's plan: its samples and baselines, loaded and checked first, so that bad data costs no inference."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType

from spatialtests.answers.metrics import Group, Metric, Scores, UndefinedMetricError
from spatialtests.answers.sample import Sample, Score
from spatialtests.benchmarks.definition import Rows, slice_values
from spatialtests.core.errors import BaselineError, DataError, describe, unknown
from spatialtests.core.printable import printable
from spatialtests.core.settings import Settings
from spatialtests.engine.extension import check_same_model, unanswered_by
from spatialtests.engine.setup import RunSetup
from spatialtests.gating.baselines.folder import BaselineFolder, PlannedSamples, StoredBaseline
from spatialtests.gating.exclusions import check_exclusions
from spatialtests.gating.gate import SAMPLES, Gate, members_of, slice_name
from spatialtests.gating.pools import pooled_scores
from spatialtests.gating.regression import check_margins
from spatialtests.running.dispatcher import StoppedError
from spatialtests.running.judging.graders import Graders
from spatialtests.running.probes import PROBES
from spatialtests.running.prompts import PromptBuilder
from spatialtests.running.provenance import AskSettings
from spatialtests.running.task import Task
from spatialtests.running.task_provenance import ask_settings_of


@dataclass(frozen=True)
class TaskData:
    """A task's data."""

    rows: Rows
    """The rows within the limit that are not excluded."""
    samples: list[Sample]
    """Their samples, as they are put to this model."""
    ids: Sequence[str]
    """The ids of all rows, the others too, in the order in which a limit draws them."""
    asking: AskSettings
    labels: Mapping[str, object]
    """What a replay must know to read its replies as this run does."""
    to_ask: list[Sample]
    """All of its `samples`, unless the run only extends the baseline."""

    @property
    def planned(self) -> PlannedSamples:
        return PlannedSamples(self.samples, self.ids, self.asking, self.rows.excluded)


@dataclass(frozen=True)
class RunPlan:
    """All that a run is going to ask and compare with. Every process makes the same."""

    setup: RunSetup
    gates: tuple[Gate, ...]
    data: Mapping[str, TaskData]
    """By task name."""
    baselines: Mapping[str, StoredBaseline]
    """By gate name."""
    task_errors: Mapping[str, str]
    gate_errors: Mapping[str, str]

    def problems(self, gate: Gate) -> list[str]:
        """Why the gate cannot run. A pool cannot if one of its members cannot."""
        found = [self.task_errors.get(task.name) for member in gate.members for task in member.all_tasks]
        found += [self.gate_errors.get(one.name) for one in (*gate.members, gate)]
        return list(dict.fromkeys(filter(None, found)))

    def places_of_excluded(self, gate: Gate) -> int:
        """How many more samples the gate would have, had none been excluded."""
        rows = ((task, self.data[task.name].rows) for task in gate.tasks)
        return sum(task.places_of_excluded(excluded=len(one.excluded), asked=len(one.samples)) for task, one in rows)

    @property
    def runnable(self) -> list[Gate]:
        return [gate for gate in self.gates if not self.problems(gate)]


def make_plan(
    setup: RunSetup,
    gates: Sequence[Gate],
    *,
    prompts: PromptBuilder,
    graders: Graders,
    prepare: Callable[[Task, TaskData], None],
) -> RunPlan:
    """Load and check the gates' data and baselines, and call `prepare` on each task that can run.

    What is wrong with one gate is that gate's error. A margin that cannot be met, an excluded id that matches
    nothing and an extension by another model raise UsageError.
    """
    data: dict[str, TaskData] = {}
    baselines: dict[str, StoredBaseline] = {}
    task_errors: dict[str, str] = {}
    gate_errors: dict[str, str] = {}
    # The plan has read-only views of these, so `plan.runnable` shrinks as each step adds its errors.
    plan = RunPlan(setup, tuple(gates), *map(MappingProxyType, (data, baselines, task_errors, gate_errors)))  # type: ignore[arg-type]

    for task in tasks_of(gates):
        with _noting_errors(task_errors, task.name):
            data[task.name] = _load(task, prompts, plan)
    for gate in (gate for gate in members_of(gates) if not plan.problems(gate)):
        with _noting_errors(gate_errors, gate.name):
            baselines[gate.name] = _check_and_load_baseline(gate, prompts, graders, plan)
    whole = [task for gate in members_of(gates) if not plan.problems(gate) for task in gate.tasks]
    check_excluded_ids(setup.settings, whole, {task.name: data[task.name].ids for task in whole})
    for gate in plan.runnable:
        with _noting_errors(gate_errors, gate.name):
            require_baselines(setup, gate, [baselines[member.name] for member in gate.members])
    for gate in plan.runnable:
        is_compared = gate.needs_baseline and all(baselines[member.name].scores for member in gate.members)
        if is_compared and not setup.baselines.forcing:
            check_margins(gate, _placeholder_scores(gate, plan))
    if setup.baselines.extending:
        data |= _only_new_rows(plan)
    for task in tasks_of(plan.runnable):
        with _noting_errors(task_errors, task.name):
            prepare(task, data[task.name])
    return plan


def require_baselines(setup: RunSetup, gate: Gate, of_members: Sequence[StoredBaseline]) -> None:
    """Raise if the gate has thresholds against a baseline that cannot be used, or would replace one unchecked."""
    for member, baseline in zip(gate.members, of_members, strict=True):
        if not setup.baselines.updating and gate.needs_baseline:
            baseline.require(member.settings.changed)
        elif setup.baselines.updating and baseline.why_unusable and not setup.baselines.forcing:
            raise BaselineError(f"{baseline.why_unusable}\nTo replace it without a comparison, add --force-update.")


def check_excluded_ids(settings: Settings, tasks: Sequence[Task], ids: Mapping[str, Collection[str]]) -> None:
    """Refuse an excluded id that is neither among the `ids` of a task's data, nor in its baseline."""
    known = {task.name: set(ids[task.name]) for task in tasks if task.exclusions}
    for task in (task for task in tasks if task.exclusions):
        if gone := task.excluded_among(known[task.name]).keys() - known[task.name]:
            known[task.name] |= gone & BaselineFolder.of(settings).ids_of(task)
    check_exclusions(tasks, known)


def _only_new_rows(plan: RunPlan) -> dict[str, TaskData]:
    """The data of a run that extends the baseline. A task may be in two snapshots: its own gate's, and `overall`'s."""
    gates = members_of(plan.runnable)
    for gate in gates:
        check_same_model(gate, plan.baselines[gate.name], plan.setup.model)
    narrowed = {}
    for task in tasks_of(gates):
        stored = [plan.baselines[gate.name] for gate in gates if any(one.name == task.name for one in gate.all_tasks)]
        data = plan.data[task.name]
        narrowed[task.name] = replace(data, to_ask=unanswered_by(stored, task, data.samples))
    return narrowed


def _load(task: Task, prompts: PromptBuilder, plan: RunPlan) -> TaskData:
    if task.probe:  # The task that it probes has a shorter name, and so was loaded before it.
        name = replace(task, probe=None).name
        if name in plan.task_errors:
            raise DataError(plan.task_errors[name])
        plain = plan.data[name]
        rows, ids = replace(plain.rows, samples=list(map(PROBES[task.probe].apply, plain.rows.samples))), plain.ids
    else:
        whole = task.benchmark.load(task.subset, task.source)
        rows, ids = task.rows_among(whole), whole.draw
        rows = rows if task.benchmark.generated else rows.with_targets_checked()
    asking = ask_settings_of(task, rows.samples, model=plan.setup.model, depth_weights=prompts.depth.weights(task))
    samples = prompts.build(task, rows.samples)
    return TaskData(rows, samples, ids, asking, prompts.labels(task), to_ask=samples)


def _check_and_load_baseline(gate: Gate, prompts: PromptBuilder, graders: Graders, plan: RunPlan) -> StoredBaseline:
    """Check a gate's data, and find its judge and its baseline."""
    data = {task.part: plan.data[task.name] for task in gate.all_tasks}
    check_rows(gate, {task.subset: data[task.part].planned.rows for task in gate.tasks})
    check_samples(gate, {task.subset: data[task.part].samples for task in gate.tasks})
    for task in gate.all_tasks:
        graders.find(task, gate.helpers_of(task))
    asked = {part: one.planned for part, one in data.items()}
    drawn = partial(prompts.drawing.form, clip_model=gate.settings.clip_model)
    return plan.setup.baselines.open(gate, asked, backend=type(plan.setup.model), drawn=drawn)


def _placeholder_scores(gate: Gate, plan: RunPlan) -> Scores:
    """The gate's samples as scores of 0, from which their weights can be worked out."""
    by_member = [
        {task.subset: [Score(sample, (), 0.0) for sample in plan.data[task.name].samples] for task in member.tasks}
        for member in gate.members
    ]
    return pooled_scores(gate, by_member) if gate.is_pooled else by_member[0]


def check_rows(gate: Gate, rows: Mapping[str, int]) -> None:
    """Refuse data that was cut short. `rows` has its length, by subset."""
    for task in gate.tasks:
        if not gate.accepts_rows(rows, task, expected=task.definition.size):
            raise DataError(
                f"{task.name} has {rows[task.subset]} rows, and {task.definition.size} were published. Fetch the data "
                f"again. To gate on these rows alone, set min_samples = {rows[task.subset]} in [{task.benchmark.name}."
                f"{task.subset}], or pass --limit={rows[task.subset]}."
            )


def check_samples(gate: Gate, by_subset: Mapping[str, Sequence[Sample]]) -> None:
    """Refuse data that lacks a slice which the gate's thresholds, or its own average, need."""
    samples = [sample for part in by_subset.values() for sample in part]
    for key, value in (pair for threshold in gate.thresholds for pair in threshold.where.items()):
        if not gate.definition.slices.get(key, True) and value not in (values := slice_values(samples, key)):
            raise DataError(f"{gate.name} has no sample in the slice {key}={value}: {unknown('value', value, values)}")
    accuracy = Metric(gate.definition.metrics["accuracy"].average)
    scores = accuracy.counted(
        {subset: [Score(sample, (), 0.0) for sample in part] for subset, part in by_subset.items()}
    )
    try:
        accuracy.terms(scores)
    except UndefinedMetricError as error:
        raise DataError(f"accuracy cannot be checked: {error}. {error.fix}.") from None
    for threshold in gate.thresholds:
        if threshold.figure != SAMPLES and not any(Group(where=threshold.where).select(scores).values()):
            raise DataError(
                f"{threshold.figure} cannot be checked: no sample lies in {slice_name(threshold.where)}. "
                "Run more of the data, or remove the threshold."
            )


def tasks_of(gates: Sequence[Gate]) -> list[Task]:
    """The gates' tasks by name, so that the units do not depend on the order in which the gates run."""
    by_name = {task.name: task for gate in members_of(gates) for task in gate.all_tasks}
    return [by_name[name] for name in sorted(by_name)]


@contextmanager
def _noting_errors(reasons: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except StoppedError:
        raise
    except Exception as error:  # Whatever one subset's data does, the other gates go on.
        reasons[name] = printable(describe(error))
