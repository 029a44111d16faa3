"""Takes gates from rows to verdicts: benchmark, request, model, cache, reader, scorer, gate."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from spatialtests.benchmarks import Rows
from spatialtests.errors import ModelError, UsageError, describe
from spatialtests.gating.depth_gain import add_depth_gains
from spatialtests.gating.diagnosis import better_frame
from spatialtests.gating.gate import Gate
from spatialtests.gating.provenance import provenance_of
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.gating.verdict import judge
from spatialtests.models import Recording, ResolvedModel, Service, resolve
from spatialtests.models.interface import ask
from spatialtests.posing.convention import convention_for
from spatialtests.posing.poser import Poser
from spatialtests.printable import printable
from spatialtests.reading import read_reply
from spatialtests.records import Reply, Request, Sample, Score
from spatialtests.reporting.ledger import Ledger, Plan
from spatialtests.running.board import Board
from spatialtests.running.cache import ReplyCache
from spatialtests.running.dispatcher import StoppedError
from spatialtests.running.lazy_model import LazyModel
from spatialtests.running.replies import LiveReplies, RecordedReplies, Replies, ReplySource
from spatialtests.running.task import Task
from spatialtests.scoring.samples import score_sample
from spatialtests.settings import Settings


def run_gates(thresholds: ThresholdsFile) -> dict[str, GateResult]:
    """Judge every gate in this process, without pytest."""
    if not thresholds.gates:
        raise UsageError(f"{thresholds.path} lists no gate. Add one, such as [tabletop.size_easy].")
    model, board = resolve_model(thresholds), Board.create()
    try:
        gates, settings = thresholds.gates, thresholds.settings
        Poser(model, cache=settings.answers, board=board).check(task for gate in gates.values() for task in gate.tasks)
        under_test = ModelUnderTest(model, gates.values(), settings=settings, board=board)
        results = {name: under_test.judge(gate) for name, gate in gates.items()}
        add_depth_gains(results, gates, Ledger(board).scores_of)
        return results
    finally:
        board.remove()


def resolve_model(thresholds: ThresholdsFile) -> ResolvedModel:
    """Find the model and check every gate's arguments for it, without loading it."""
    settings = thresholds.settings
    if settings.model is None:
        raise UsageError("no model to gate. Pass --model=SPEC, or set model under [settings].")
    model = resolve(settings.model, version=settings.model_version, cache=settings.answers)
    for arguments in (settings.model_arg, *(gate.settings.model_arg for gate in thresholds.gates.values())):
        model.settings(arguments)
    for task in (task for gate in thresholds.gates.values() for task in gate.tasks):
        convention_for(task, model)
    return model


class ModelUnderTest:
    """A model, and the gates that it faces in one run. Nothing is loaded until it is needed.

    Processes that are given the same gates and the same board share the work.
    """

    def __init__(
        self,
        model: ResolvedModel,
        gates: Iterable[Gate],
        *,
        settings: Settings,
        board: Board,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self._model, self._settings, self._ledger = model, settings, Ledger(board)
        self._poser, self._should_stop = Poser(model, cache=settings.answers, board=board), should_stop
        # Sorted, so that the units do not depend on the order in which the gates run.
        self._tasks = dict(sorted({task.name: task for gate in gates for task in gate.tasks}.items()))
        self._rows: dict[str, Rows] = {}
        self._samples: dict[str, list[Sample]] = {}
        """As they are posed to this model."""
        self._available: dict[str, int] = {}
        self._unloadable: dict[str, str] = {}
        self._planned = False
        self._lazy: LazyModel | None = None
        self._source: ReplySource
        if isinstance(model, Recording):
            self._source = RecordedReplies(model, board=board)
        else:
            self._lazy = LazyModel(model.sharing(board.folder) if isinstance(model, Service) else model)
            cache = ReplyCache(settings.answers)
            self._source = LiveReplies(self._lazy, cache=cache, board=board, should_stop=should_stop)

    def judge(self, gate: Gate) -> GateResult:
        """Ask what the gate needs, score it, and enter the result in the run's ledger."""
        self._plan()
        problems = [self._unloadable[task.name] for task in gate.tasks if task.name in self._unloadable]
        if problems:
            result = GateResult(name=gate.name, verdict="error", error="\n".join(dict.fromkeys(problems)))
        else:
            result = self._measure(gate)
        self._ledger.enter_result(result)
        return result

    def help(self) -> None:
        """Do any work of the run that no other process has taken."""
        with suppress(StoppedError):
            self._plan()
            self._source.help()

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask the model directly, past the cache."""
        if self._lazy is None:
            raise ModelError(f"{self._model.spec} holds only the gates' replies, and cannot be asked.")
        return ask(self._lazy.with_arguments(self._settings.model_arg), requests)

    def _plan(self) -> None:
        """Ready every task first: units span subsets, and bad data should show before a model loads."""
        if self._planned:
            return
        try:
            for name, task in self._tasks.items():
                if name not in self._samples and name not in self._unloadable:
                    self._plan_task(task)
        finally:
            self._poser.depth.unload()
        self._ledger.enter_plan(lambda: Plan(*self._source.count_cached(), self._unloadable))
        self._planned = True

    def _plan_task(self, task: Task) -> None:
        try:
            whole = task.benchmark.load(task.subset, task.source)
            rows = whole.limited(task.settings.limit)
            if not task.benchmark.generated:
                rows = rows.with_targets_checked()
            samples = self._poser.pose(task, rows.samples)
            if task.has_depth:
                self._poser.depth.prepare(task, self._source.unanswered(task, samples), self._stop_if_told)
        except StoppedError:
            raise
        except Exception as error:  # Whatever one subset's data does, the other gates go on.
            self._unloadable[task.name] = printable(describe(error))
            return
        self._available[task.name], self._rows[task.name], self._samples[task.name] = len(whole.samples), rows, samples
        self._source.plan(task, samples)

    def _stop_if_told(self) -> None:
        if self._should_stop():
            raise StoppedError

    def _measure(self, gate: Gate) -> GateResult:
        replies = self._source.collect(gate.tasks)
        scores = {task.subset: self._score(task, replies[task.name]) for task in gate.tasks}
        surplus = sum(max(self._available[task.name] - task.definition.size, 0) for task in gate.tasks)
        result = judge(gate, scores, total=gate.definition.size + surplus)
        for task in gate.tasks:
            rows, part, weights = self._rows[task.name], scores[task.subset], self._poser.depth.weights(task)
            result.provenance[task.name] = provenance_of(task, rows, part, model=self._model, depth_weights=weights)
            if hint := better_frame(task.name, part):
                result.frame_hints.append(hint)
        return result

    def _score(self, task: Task, replies: Replies) -> list[Score]:
        scores = []
        for sample, orders in zip(self._samples[task.name], replies, strict=True):
            pairs = zip(orders, sample.questions, strict=True)
            scores.append(score_sample(sample, [read_reply(reply, question.form) for reply, question in pairs]))
        self._ledger.enter_samples(task.name, scores, self._poser.labels(task))
        return scores
