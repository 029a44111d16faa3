"""The object behind the `model` fixture. It takes a gate through run and conclusion, and can be asked directly."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from PIL.Image import Image

from spatialtests.benchmarks.definition import Rows
from spatialtests.core.errors import ModelError, RunError, UsageError
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage, as_shown
from spatialtests.core.records import Reply, Request
from spatialtests.core.run_dir import RunDirError
from spatialtests.engine.conclude import Evidence, conclude
from spatialtests.engine.early_stop import StoppedRun
from spatialtests.engine.run import Run
from spatialtests.engine.setup import RunSetup
from spatialtests.engine.update import BaselineUpdate
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.models.model import ask
from spatialtests.reporting.page.gallery import GalleryBuilder
from spatialtests.reporting.result_store import ResultStore
from spatialtests.reporting.samples import extra_keys
from spatialtests.running.device_faults import DeviceFaults
from spatialtests.running.dispatcher import StoppedError
from spatialtests.running.lazy_model import explain
from spatialtests.running.task import Task


class ModelUnderTest:
    """A model, and the gates that it faces in one run. Nothing is loaded until it is needed."""

    def __init__(
        self,
        setup: RunSetup,
        gates: Sequence[Gate],
        *,
        should_stop: Callable[[], bool] = lambda: False,
        with_gallery: bool = False,
    ) -> None:
        self._setup, self._run, self._store = setup, Run(setup, gates, should_stop), ResultStore(setup.run_dir)
        self._with_gallery = with_gallery

    def ask(self, prompt: str, *images: Image | Path | str, max_new_tokens: int = 256) -> str:
        """The text of the model's reply to one prompt, past the cache. An image may be a file's path."""
        shown = [
            as_shown(one, "made in Python") if isinstance(one, Image) else LazyImage.from_file(one).decode()
            for one in images
        ]
        return self.generate([Request(prompt, shown, max_new_tokens)])[0].text

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask the model directly, past the cache."""
        arguments = self._setup.settings.model_arg
        key = digest_of([request.prompt for request in requests])
        faults = DeviceFaults(self._setup.run_dir, arguments, is_remote=self._setup.model.is_remote)
        try:
            with faults.guarding(key):
                return ask(self._run.host.with_arguments(arguments), requests)
        except RunError:
            raise
        except (Exception, SystemExit) as cause:  # A model that raises has not failed the test: the run broke.
            raise ModelError(f"the model failed: {explain(cause, arguments)}") from None

    def result_of(self, gate: Gate) -> GateResult:
        """Ask what the gate needs, evaluate it, and leave the result for the report."""
        plan = self._run.plan
        try:
            if problems := plan.problems(gate):
                raise RunError("\n".join(problems))
            result, members = (self._stopped and self._stopped.result_of(gate)) or self._on_all_samples(gate)
            for member in members:
                self._record(gate, member, result)
            if self._with_gallery:
                self._store.counted.put(dict(pair for member in members for pair in _counted_ids(member)), gate.name)
        except RunDirError:
            raise
        except RunError as error:
            result = GateResult.of_error(gate.name, str(error))
        self._store.results.put(result, gate.name)
        return result

    def rows_of(self, task: Task) -> Rows:
        """The rows that a task of an evaluated gate was asked."""
        return self._run.plan.data[task.name].rows

    def do_spare_work(self) -> None:
        """Do any work of the run that no other process has taken."""
        with suppress(StoppedError, RunDirError, UsageError):  # Whoever has the gate reports it.
            _ = self._stopped  # Its work is shared too, and it decides what is left.
            self._run.do_spare_work()

    def close(self) -> None:
        """Let go of the model, and of any actors that run it."""
        self._run.host.unload()

    @cached_property
    def _stopped(self) -> StoppedRun | None:
        if not self._setup.settings.early_stop or self._setup.baselines.updating:
            return None
        stopped = StoppedRun(self._run)
        self._store.early_stop.once(lambda: stopped.saving)
        return stopped

    @cached_property
    def _galleries(self) -> GalleryBuilder:
        """A subset is shown by the smallest gate that takes it in, and if possible by one that has a baseline."""
        setup, plan = self._setup, self._run.plan

        def preference(gate: Gate) -> tuple[bool, bool, int, bool]:
            has_baseline = all(plan.baselines[member.name].scores for member in gate.members)
            return not has_baseline, gate.is_pooled, len(gate.tasks), gate.is_overall

        # A run that keeps no replies leaves nothing else in the cache either.
        cache = setup.settings.answers if setup.model.identity(setup.settings.model_arg) else setup.run_dir.folder
        return GalleryBuilder(sorted(plan.runnable, key=preference), run_folder=setup.run_dir.folder, cache=cache)

    def _on_all_samples(self, gate: Gate) -> tuple[GateResult, Sequence[Evidence]]:
        members = [Evidence.of(self._run.plan, self._run.scores(member)) for member in gate.members]
        return conclude(self._run.plan, gate, members), members

    def _record(self, gate: Gate, member: Evidence, result: GateResult) -> None:
        """Leave the member's lines for samples.jsonl, its rows for the page, and any new snapshot."""
        data, baseline = self._run.plan.data, None if result.error else member.baseline
        for task in member.gate_scores.gate.tasks:
            scores = member.scores[task.subset]
            before = baseline.in_line_with(task.subset, scores) if baseline else None
            keys = (
                {**data[task.name].labels, **extra} for extra in extra_keys(task, scores, before, data[task.name].ids)
            )
            self._store.add_samples(task.name, scores, keys, of_own_gate=task.name == gate.name)
            if self._with_gallery and (gallery := self._galleries.gallery(task, result, scores, before)):
                self._store.galleries.put(gallery, task.name)
        for task in gate.probes:
            scores = member.gate_scores.parts[task.part]
            self._store.add_samples(task.name, scores, [data[task.name].labels] * len(scores))
        if self._setup.baselines.updating and not (result.error or gate.is_fresh or gate.is_pooled):
            BaselineUpdate(self._setup).stage(member.gate_scores)


def _counted_ids(member: Evidence) -> Iterator[tuple[str, list[str]]]:
    """Each task's name, with the ids that the member's accuracy takes in. An `overall` may leave some out."""
    gate = member.gate_scores.gate
    counted = gate.definition.metrics["accuracy"].counted(member.scores)
    return ((task.name, [score.sample.id for score in counted[task.subset]]) for task in gate.tasks)
