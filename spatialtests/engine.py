"""Takes gates from rows to verdicts: benchmark, request, model, cache, reader, scorer, gate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from PIL.Image import Image

from spatialtests.accepting import accept
from spatialtests.baselines.folder import BaselineFolder
from spatialtests.baselines.update import BaselineUpdate
from spatialtests.benchmarks import Rows
from spatialtests.board import Board, BoardError
from spatialtests.concluding import Concluder, Evidence
from spatialtests.errors import ModelError, RunError, UsageError
from spatialtests.exit_guard import guarding_exit
from spatialtests.gate import Gate, members_of
from spatialtests.gating.depth_gain import add_depth_gains
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.grading.breakage import breakage
from spatialtests.grading.graders import Graders
from spatialtests.images import LazyImage, as_shown
from spatialtests.models import Recording, ResolvedModel, resolve
from spatialtests.models.interface import ask
from spatialtests.planning import Planner
from spatialtests.posing.convention import convention_for
from spatialtests.posing.poser import Poser
from spatialtests.printable import printable
from spatialtests.reading import read_reply
from spatialtests.records import Reply, Request, Score
from spatialtests.reporting.gallery import Curator
from spatialtests.reporting.ledger import Ledger, Plan
from spatialtests.reporting.report import exit_code_for
from spatialtests.running.cache import ReplyCache
from spatialtests.running.cluster import Cluster
from spatialtests.running.dispatcher import StoppedError
from spatialtests.running.hosting import host_for
from spatialtests.running.lazy_model import Host, explain
from spatialtests.running.replies import LiveReplies, RecordedReplies, Replies, ReplySource
from spatialtests.scoring.metrics import Scores
from spatialtests.scoring.samples import score_sample
from spatialtests.settings import Settings
from spatialtests.task import Task


def run_gates(
    thresholds: ThresholdsFile, *, update_baseline: bool = False, force_update: bool = False
) -> dict[str, GateResult]:
    """Judge every gate in this process, without pytest. The options are `--snapshot-update` and `--force-update`."""
    if not thresholds.gates:
        raise UsageError(f"{thresholds.path} lists no gate. Add one, such as [tabletop.size_easy].")
    gates, settings = thresholds.gates, thresholds.settings
    baselines = BaselineFolder(settings.baseline, updating=update_baseline, forcing=force_update)
    baselines.recover()
    model = resolve_model(thresholds)
    with Board.create() as board, guarding_exit():
        check_gates(list(gates.values()), model, settings=settings, baselines=baselines, board=board)
        with closing(ModelUnderTest(model, gates.values(), settings=settings, board=board, baselines=baselines)) as run:
            results = {name: run.judge(gate) for name, gate in gates.items()}
        add_depth_gains(results, gates, Ledger(board).scores_of)
        if update_baseline:
            _, warnings = accept(results, gates, exit_code_for(results.values()), baselines=baselines, board=board)
            for result in results.values():
                result.warnings += warnings
        return results


def resolve_model(thresholds: ThresholdsFile) -> ResolvedModel:
    """Find the model and check every gate's arguments for it, without loading it."""
    settings = thresholds.settings
    if settings.model is None:
        raise UsageError("no model to gate. Pass --model=SPEC, or set model under [settings].")
    set_ups = [settings.model_arg, *(gate.settings.model_arg for gate in thresholds.gates.values())]
    model = resolve(settings.model, version=settings.model_version, cache=settings.answers, set_ups=set_ups)
    for arguments in set_ups:
        model.settings(arguments)
    for task in (task for gate in thresholds.gates.values() for task in gate.tasks):
        convention_for(task, model)
    return cluster.adopted(model, set_ups) if (cluster := Cluster.of(settings)) else model


def check_gates(
    gates: Sequence[Gate], model: ResolvedModel, *, settings: Settings, baselines: BaselineFolder, board: Board
) -> None:
    """Refuse selected gates that lack a baseline or a judge, or whose settings do not fit. No data is read."""
    baselines.check(gates)
    Poser(model, cache=settings.answers, board=board).check(task for gate in gates for task in gate.tasks)
    Graders(cache=settings.answers, board=board).check(members_of(gates))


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
        baselines: BaselineFolder,
        should_stop: Callable[[], bool] = lambda: False,
        with_gallery: bool = False,
    ) -> None:
        self._model, self._gates, self._settings, self._ledger = model, list(gates), settings, Ledger(board)
        self._poser = Poser(model, cache=settings.answers, board=board)
        self._baselines = baselines
        # A run that keeps no replies leaves nothing else in the cache either.
        keeps_replies = not isinstance(model, Recording) and model.identity(settings.model_arg)
        thumbnails = settings.answers if keeps_replies else board.folder
        curator = Curator(self._gates, cache=thumbnails) if with_gallery else None
        self._lazy: Host | None = None
        self._source: ReplySource
        if isinstance(model, Recording):
            self._source = RecordedReplies(model, board=board)
        else:
            self._lazy = host_for(model, board, Cluster.of(settings), timeout=settings.model_timeout)
            cache = ReplyCache(settings.answers)
            self._source = LiveReplies(self._lazy, cache=cache, board=board, should_stop=should_stop)
        self._graders = Graders(cache=settings.answers, board=board, should_stop=should_stop)
        self._planner = Planner(self._poser, self._source, self._baselines, self._graders, should_stop)
        self._concluder = Concluder(model, self._planner, self._ledger, curator, BaselineUpdate(baselines, board))
        self._planned = False
        self._ungraded: dict[str, Scores] | None = None
        self._pooled = {member.name for gate in self._gates if gate.is_pooled for member in gate.members}
        self._kept: dict[str, Evidence] = {}

    def judge(self, gate: Gate) -> GateResult:
        """Ask what the gate needs, score it, and enter the result in the run's ledger."""
        self._plan()
        if problems := self._planner.problems(gate):
            result = GateResult(name=gate.name, verdict="error", error="\n".join(problems))
        else:
            try:
                members = list(map(self._evidence, gate.members))
                self._baselines.require(gate)  # Grading a baseline anew may have failed.
                result = self._concluder.conclude(gate, members)
            except BoardError:
                raise
            except RunError as error:
                result = GateResult(name=gate.name, verdict="error", error=printable(str(error)))
        self._ledger.enter_result(result)
        return result

    def rows_of(self, task: Task) -> Rows:
        """Those that a task of a judged gate was asked."""
        return self._planner.material[task.name].rows

    def help(self) -> None:
        """Do any work of the run that no other process has taken."""
        with suppress(StoppedError, BoardError, UsageError):  # Whoever has the gate reports it.
            self._plan()
            self._ask_judges()
            self._source.help()

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask the model directly, past the cache."""
        if self._lazy is None:
            raise ModelError(f"{self._model.spec} holds only the gates' replies, and cannot be asked.")
        arguments = self._settings.model_arg
        try:
            return ask(self._lazy.with_arguments(arguments), requests)
        except RunError:
            raise
        except (Exception, SystemExit) as cause:  # A model that raises has not failed the test: the run broke.
            raise ModelError(f"the model failed: {explain(cause, arguments)}") from None

    def ask(self, prompt: str, *images: Image | Path | str, max_new_tokens: int = 256) -> str:
        """The text of the model's reply to one prompt, past the cache. An image may be a file's path."""
        shown = [
            as_shown(one, "made in Python") if isinstance(one, Image) else LazyImage.from_file(one).decode()
            for one in images
        ]
        return self.generate([Request(prompt, shown, max_new_tokens)])[0].text

    def close(self) -> None:
        """Let go of the model, and of any actors that run it."""
        if self._lazy:
            self._lazy.unload()

    def _plan(self) -> None:
        if not self._planned:
            self._planner.plan(self._gates)
            stopped = self._planner.unloadable | self._planner.refused
            self._ledger.enter_plan(lambda: Plan(*self._source.count_cached(), stopped))
            self._planned = True

    def _ask_judges(self) -> Mapping[str, Scores]:
        """Returns the judged gates' scores as they were before, by name.

        A run that has such a gate asks the model everything first, so that it and a judge never share the memory.
        """
        if self._ungraded is None:
            runnable = members_of(gate for gate in self._gates if not self._planner.problems(gate))
            gates = sorted((gate for gate in runnable if "judge" in gate.aids), key=lambda gate: gate.name)
            if gates:
                self._source.finish()
            ungraded = {gate.name: self._scores(gate) for gate in gates}
            work = (
                (gate, one) for gate in gates for one in (ungraded[gate.name], self._baselines.rescored(gate)) if one
            )
            self._graders.ask_judges(work)
            self._ungraded = ungraded
        return self._ungraded

    def _evidence(self, gate: Gate) -> Evidence:
        """That of a pool's member is kept, so that this process scores it once."""
        evidence = self._kept.get(gate.name) or self._concluder.evidence(gate, self._graded(gate))
        if gate.name in self._pooled:
            self._kept[gate.name] = evidence
        return evidence

    def _graded(self, gate: Gate) -> Scores:
        scores = self._graders.graded(gate, self._ask_judges().get(gate.name) or self._scores(gate))
        if gate.aids and not breakage(scores):
            self._baselines.regrade(gate, partial(self._graders.graded, gate, from_baseline=True))
        return scores

    def _scores(self, gate: Gate) -> Scores:
        replies = self._source.collect(gate.all_tasks)
        return {task.part: self._score(task, replies[task.name]) for task in gate.all_tasks}

    def _score(self, task: Task, replies: Replies) -> list[Score]:
        scores = []
        for sample, orders in zip(self._planner.material[task.name].samples, replies, strict=True):
            pairs = zip(orders, sample.questions, strict=True)
            scores.append(score_sample(sample, [read_reply(reply, question.form) for reply, question in pairs]))
        return scores
