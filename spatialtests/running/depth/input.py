"""Adds depth to a task's questions."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.depth_maps import DepthMap
from spatialtests.core.errors import DataError, UsageError
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import DATASET_DEPTH
from spatialtests.models.backend import Backend
from spatialtests.running.depth.checkpoint import DepthCheckpoint
from spatialtests.running.depth.estimates import Estimates
from spatialtests.running.task import Task

_SHADES = "darker is nearer to the camera, and brighter is farther away."


class DepthInput:
    """Gives each task its depth maps, from its benchmark or from a depth model."""

    def __init__(self, model: Backend, *, cache: Path, run_dir: RunDir) -> None:
        self._model, self._cache, self._run_dir = model, cache, run_dir
        self._estimates: dict[str, Estimates] = {}

    def check(self, task: Task) -> None:
        if task.settings.depth == DATASET_DEPTH and not task.benchmark.has_depth:
            *others, last = (name for name, benchmark in all_benchmarks().items() if benchmark.has_depth)
            having = f"{', '.join(others)} and {last}"
            raise UsageError(
                f"{task.name} asks for dataset depth, but {task.benchmark.name} has no depth maps: only {having} "
                "do. Estimate them with --depth=apple/DepthPro-hf, or leave this gate out with -k."
            )
        self._estimates_for(task)

    def weights(self, task: Task) -> str | None:
        """The hash of the depth model, if one is used."""
        estimates = self._estimates_for(task)
        return estimates.checkpoint.saved.digest if estimates else None

    def added_to(self, question: Question, sample: Sample, task: Task) -> Question:
        if not task.has_depth:
            return question
        maps = self._maps(question, sample, task)
        legend = f"{_legend(len(question.images))}\n"
        return replace(question.with_images_added([depth.picture for depth in maps], legend), depths=maps)

    def prepare(self, task: Task, questions: Iterable[Question], between: Callable[[], None]) -> None:
        """Have these questions' maps ready, or raise, before the model under test loads."""
        maps = {depth.digest: depth for question in questions for depth in question.depths}.values()
        if estimates := self._estimates_for(task):
            estimates.prepare(maps, between)
        elif not task.benchmark.generated:
            for depth in maps:
                depth.load()

    def unload(self) -> None:
        for estimates in self._estimates.values():
            estimates.unload()

    def _maps(self, question: Question, sample: Sample, task: Task) -> tuple[DepthMap, ...]:
        if estimates := self._estimates_for(task):
            return tuple(map(estimates.map_of, question.images))
        if self._model.is_recorded:
            return ()
        if sample.depth is None:
            raise DataError(f"{task.name}: sample {sample.id} has no depth map. Fetch it, or pass --depth=MODEL.")
        return (sample.depth,)

    def _estimates_for(self, task: Task) -> Estimates | None:
        spec = task.settings.depth
        if not task.has_depth or spec == DATASET_DEPTH or self._model.is_recorded:
            return None
        if spec not in self._estimates:
            device = self._model.device(task.settings.model_arg)
            self._estimates[spec] = Estimates(
                self._find(spec),
                device=device,
                cache=self._cache,
                run_dir=self._run_dir,
                timeout=task.settings.model_timeout,
            )
        return self._estimates[spec]

    def _find(self, spec: str) -> DepthCheckpoint:
        """Find the depth model once per run, so that all workers use the same weights."""
        find = partial(DepthCheckpoint.find, spec, cache=self._cache)
        found = self._run_dir.found_models.once(lambda: find().model_dump_json(), f"depth {spec}")
        return DepthCheckpoint.model_validate_json(found)


def _legend(photos: int) -> str:
    if photos == 1:
        return f"The second image is a depth map of the first: {_SHADES}"
    return f"The last {photos} images are depth maps of the first {photos}, in the same order: {_SHADES}"
