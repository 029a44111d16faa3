"""What a run would ask, reuse and download. It makes the run's own plan, and loads, asks and downloads nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from spatialtests.core.errors import DownloadError, NotFetchedError, RunError
from spatialtests.core.offline import offline
from spatialtests.core.settings import DATASET_DEPTH
from spatialtests.engine.plan import RunPlan, TaskData, make_plan, tasks_of
from spatialtests.engine.setup import RunSetup, resolve_model, set_up
from spatialtests.gating.gate import Gate, members_of
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.models.registry import resolve
from spatialtests.running.depth.checkpoint import DepthCheckpoint
from spatialtests.running.encoders.embeddings import find_encoder
from spatialtests.running.judging.graders import Graders
from spatialtests.running.lazy_model import LazyModel
from spatialtests.running.probes import PROBES
from spatialtests.running.replies import LiveReplies
from spatialtests.running.reply_cache import ReplyCache
from spatialtests.running.task import Task


@dataclass
class Requests:
    """One task's requests. One that several tasks share counts for the first of them."""

    asked: int | None = 0
    """None where not even the size of the data is known."""
    reused: int | None = 0
    """None where the cache cannot be searched. Then `asked` has all the requests, and is an estimate."""
    most_tokens: int = 0
    """The sum of the caps on the replies to those that are asked."""


class Download(NamedTuple):
    """A model or a benchmark's data that is not on this machine yet."""

    name: str
    megabytes: int | None = None
    """For a benchmark, of all its subsets."""


@dataclass
class Forecast:
    """What a run would do."""

    requests: dict[str, Requests] = field(default_factory=dict)
    """By task."""
    downloads: list[Download] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    """Why a gate would end in an error, by its name."""
    keeps_replies: bool = True
    is_recorded: bool = False


def forecast(thresholds: ThresholdsFile, gates: Sequence[Gate], **updating: bool) -> Forecast:
    """Raises what the run would be refused with. `updating` is as for `set_up`."""
    with offline():
        absent = _absent_models(thresholds, gates)
        found = Forecast(downloads=list(map(Download, absent)))
        waiting = {gate.name: gate for its_gates in absent.values() for gate in its_gates}
        if thresholds.settings.model is None:
            waiting = {gate.name: gate for gate in gates}
        if ready := [gate for gate in gates if gate.name not in waiting]:
            with set_up(thresholds, **updating) as setup:
                setup.check(ready)
                plan = _count(setup, ready, found)
            for gate in (gate for gate in ready if plan.problems(gate)):
                if any(_needs_a_download(task) for task in tasks_of([gate]) if task.name in plan.task_errors):
                    waiting[gate.name] = gate
                else:
                    found.errors[gate.name] = "\n".join(plan.problems(gate))
        for task in tasks_of(list(waiting.values())):
            if task.name not in found.requests:
                _estimate(task, found)
    return found


def _absent_models(thresholds: ThresholdsFile, gates: Sequence[Gate]) -> dict[str, list[Gate]]:
    """The hub models that have yet to be downloaded, each with the gates that need it."""
    finders: dict[str, Callable[[], object]] = {}
    needed_by = defaultdict(list)
    if model := thresholds.settings.model:
        finders[model], needed_by[model] = partial(resolve_model, thresholds), list(gates)
    for gate in gates:
        for spec, find in _helper_models(gate):
            finders.setdefault(spec, find)
            needed_by[spec].append(gate)
    absent = {}
    for spec, find in finders.items():
        try:
            find()
        except NotFetchedError:
            absent[spec] = needed_by[spec]
    return absent


def _helper_models(gate: Gate) -> Iterator[tuple[str, Callable[[], object]]]:
    cache = gate.settings.answers
    for member in gate.members:
        for settings in (task.settings for task in member.tasks_needing("judge")):
            if judge := settings.judge:
                yield judge, partial(resolve, judge, version=None, cache=cache, argument_sets=[settings.judge_arg])
        for encoder in (task.settings.clip_model for task in member.tasks_needing("clip")):
            yield encoder, partial(find_encoder, encoder, cache=cache)
        for depth in {task.settings.depth for task in member.tasks if task.has_depth} - {DATASET_DEPTH}:
            yield depth, partial(DepthCheckpoint.find, depth, cache=cache)


def _count(setup: RunSetup, gates: Sequence[Gate], found: Forecast) -> RunPlan:
    """Enter the requests of the gates that can run, as the run does, and look each up in the cache."""
    model, cache, run_dir = setup.model, setup.settings.answers, setup.run_dir
    replies = LiveReplies(LazyModel(model), cache=ReplyCache(cache), run_dir=run_dir, should_stop=lambda: False)

    def enter(task: Task, data: TaskData) -> None:
        if model.is_recorded:
            found.requests[task.name] = Requests(asked=sum(len(sample.questions) for sample in data.samples))
        else:
            replies.plan(task, data.samples, data.ids)
            found.requests[task.name] = Requests()

    graders = Graders(cache=cache, run_dir=run_dir)
    plan = make_plan(setup, gates, prompts=setup.prompt_builder(), graders=graders, prepare=enter)
    for job, is_cached in replies.looked_up():
        requests = found.requests[job.counts_for]
        if is_cached:
            requests.reused = (requests.reused or 0) + 1
        else:
            requests.asked = (requests.asked or 0) + 1
            requests.most_tokens += job.max_new_tokens
    found.is_recorded = model.is_recorded
    found.keeps_replies = all(model.identity(gate.settings.model_arg) for gate in members_of(gates))
    return plan


def _needs_a_download(task: Task) -> bool:
    try:
        task.benchmark.load(task.subset, task.source)
    except Exception as error:  # Any other is in the plan already.
        return isinstance(error, DownloadError)
    return False


def _estimate(task: Task, found: Forecast) -> None:
    """Count a task's questions without the cache, or else take the published size of its data."""
    try:
        samples = task.rows_among(task.benchmark.load(task.subset, task.source)).samples
        asked = map(PROBES[task.probe].apply, samples) if task.probe else samples
        count: int | None = sum(len(sample.questions) for sample in asked)
    except DownloadError:
        download = Download(task.benchmark.name, task.benchmark.download_megabytes)
        found.downloads += [download] if download not in found.downloads else []
        count = min(filter(None, (task.definition.size, task.settings.limit)), default=None)
    except RunError as error:
        found.errors[task.name] = str(error)
        return
    found.requests[task.name] = Requests(asked=count, reused=None)
