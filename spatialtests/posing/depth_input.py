"""Adds depth to a task's questions."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from spatialtests.benchmarks import all_benchmarks
from spatialtests.board import Board
from spatialtests.depth.checkpoint import DepthCheckpoint
from spatialtests.depth.estimates import Estimates
from spatialtests.depth_maps import DepthMap
from spatialtests.errors import DataError, UsageError
from spatialtests.models import Checkpoint, Recording, ResolvedModel
from spatialtests.records import Question, Sample
from spatialtests.settings import DATASET_DEPTH
from spatialtests.task import Task

_SHADES = "darker is nearer to the camera, and brighter is farther away."


class DepthInput:
    def __init__(self, model: ResolvedModel, *, cache: Path, board: Board) -> None:
        self._model, self._cache, self._board = model, cache, board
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
        images = (*question.images, *(depth.picture for depth in maps))
        return replace(
            question, prompt=f"{_legend(len(question.images))}\n{question.prompt}", images=images, depths=maps
        )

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
        if isinstance(self._model, Recording):
            return ()
        if sample.depth is None:
            raise DataError(f"{task.name}: sample {sample.id} has no depth map. Fetch it, or pass --depth=MODEL.")
        return (sample.depth,)

    def _estimates_for(self, task: Task) -> Estimates | None:
        spec = task.settings.depth
        if not task.has_depth or spec == DATASET_DEPTH or isinstance(self._model, Recording):
            return None
        if spec not in self._estimates:
            device = task.settings.model_arg.get("device", "auto") if isinstance(self._model, Checkpoint) else "auto"
            self._estimates[spec] = Estimates(
                self._find(spec),
                device=device,
                cache=self._cache,
                board=self._board,
                timeout=task.settings.model_timeout,
            )
        return self._estimates[spec]

    def _find(self, spec: str) -> DepthCheckpoint:
        """Once per run, so that all workers use the same weights."""
        find = partial(DepthCheckpoint.find, spec, cache=self._cache)
        return DepthCheckpoint.model_validate(
            self._board.once("depth-model", spec, lambda: find().model_dump(mode="json"))
        )


def _legend(photos: int) -> str:
    if photos == 1:
        return f"The second image is a depth map of the first: {_SHADES}"
    return f"The last {photos} images are depth maps of the first {photos}, in the same order: {_SHADES}"
