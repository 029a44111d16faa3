"""Takes gates from rows to verdicts: benchmark, request, model, cache, reader, scorer, gate."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from spatialtests.benchmarks import Rows
from spatialtests.errors import ModelError, UsageError, describe
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import GateResult, Provenance
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.gating.verdict import judge
from spatialtests.models import Recording, ResolvedModel, resolve
from spatialtests.models.interface import ask
from spatialtests.printable import printable
from spatialtests.reading import READER_VERSION, read_reply
from spatialtests.records import Reply, Request, Score
from spatialtests.reporting.ledger import Ledger, Plan
from spatialtests.running.board import Board
from spatialtests.running.cache import ReplyCache
from spatialtests.running.dispatcher import StoppedError
from spatialtests.running.lazy_model import LazyModel
from spatialtests.running.replies import LiveReplies, RecordedReplies, Replies, ReplySource
from spatialtests.running.task import Task
from spatialtests.scoring import SCORER_VERSION
from spatialtests.scoring.samples import score_sample
from spatialtests.settings import Settings


def run_gates(thresholds: ThresholdsFile) -> dict[str, GateResult]:
    """Judge every gate in this process, without pytest."""
    if not thresholds.gates:
        raise UsageError(f"{thresholds.path} lists no gate. Add one, such as [tabletop.size_easy].")
    model, board = resolve_model(thresholds), Board.create()
    try:
        under_test = ModelUnderTest(model, thresholds.gates.values(), settings=thresholds.settings, board=board)
        return {name: under_test.judge(gate) for name, gate in thresholds.gates.items()}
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
        # Sorted, so that the units do not depend on the order in which the gates run.
        self._tasks = dict(sorted({task.name: task for gate in gates for task in gate.tasks}.items()))
        self._rows: dict[str, Rows] = {}
        self._available: dict[str, int] = {}
        self._unloadable: dict[str, str] = {}
        self._planned = False
        self._lazy: LazyModel | None = None
        self._source: ReplySource
        if isinstance(model, Recording):
            self._source = RecordedReplies(model, board=board)
        else:
            self._lazy = LazyModel(model)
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
        self._plan()
        with suppress(StoppedError):
            self._source.help()

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask the model directly, past the cache."""
        if self._lazy is None:
            raise ModelError(f"{self._model.spec} holds only the gates' replies, and cannot be asked.")
        return ask(self._lazy.with_arguments(self._settings.model_arg), requests)

    def _plan(self) -> None:
        """Load every task's rows first: units span subsets, and bad data should show before a model loads."""
        if self._planned:
            return
        for name, task in self._tasks.items():
            try:
                rows = task.benchmark.load(task.subset, task.source)
            except Exception as error:  # Whatever one subset's data does, the other gates go on.
                self._unloadable[name] = printable(describe(error))
                continue
            self._available[name] = len(rows.samples)
            self._rows[name] = rows.limited(task.settings.limit)
            self._source.plan(task, self._rows[name].samples)
        self._ledger.enter_plan(lambda: Plan(*self._source.count_cached(), self._unloadable))
        self._planned = True

    def _measure(self, gate: Gate) -> GateResult:
        replies = self._source.collect(gate.tasks)
        scores = {task.subset: self._score(task, replies[task.name]) for task in gate.tasks}
        available = 0 if gate.is_overall else self._available[gate.name]
        result = judge(gate, scores, total=max(gate.definition.size, available))
        result.provenance = {task.name: self._provenance(task) for task in gate.tasks}
        return result

    def _score(self, task: Task, replies: Replies) -> list[Score]:
        scores = []
        for sample, orders in zip(self._rows[task.name].samples, replies, strict=True):
            pairs = zip(orders, sample.questions, strict=True)
            scores.append(score_sample(sample, [read_reply(reply, question.form) for reply, question in pairs]))
        self._ledger.enter_samples(task.name, scores)
        return scores

    def _provenance(self, task: Task) -> Provenance:
        rows = self._rows[task.name]
        return Provenance(
            data_origin=rows.origin,
            data_revision=rows.revision,
            data_digest=rows.digest,
            prompt_version=task.benchmark.prompt_version,
            reader_version=READER_VERSION,
            scorer_version=SCORER_VERSION,
            max_new_tokens=task.max_new_tokens,
            limit=task.settings.limit,
            model_settings=self._model.settings(task.settings.model_arg),
        )
