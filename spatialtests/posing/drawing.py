"""Poses a task's questions to a model that answers by drawing."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spatialtests.board import Board
from spatialtests.encoders.checkpoint import shared_encoder
from spatialtests.encoders.embeddings import Embeddings
from spatialtests.errors import DataError, UsageError
from spatialtests.models import Checkpoint, Pipeline, ResolvedModel, Service
from spatialtests.records import Question, Sample
from spatialtests.task import Task

if TYPE_CHECKING:
    from spatialtests.pictures.form import Drawn
    from spatialtests.pictures.protocol import VisualProtocol


class DrawingInput:
    """OpenCV is imported only once a task draws."""

    def __init__(self, *, cache: Path, board: Board) -> None:
        self._cache, self._board = cache, board
        self._encoders: dict[str, Embeddings] = {}

    def form(self, question: Question, protocol: "VisualProtocol", clip_model: str) -> "Drawn":
        from spatialtests.pictures.form import Drawn

        find = partial(shared_encoder, clip_model, self._cache, self._board)
        return Drawn.of(question, protocol, self._encoders.setdefault(clip_model, Embeddings(find, cache=self._cache)))

    def asking(self, question: Question, sample: Sample, task: Task) -> Question:
        from spatialtests.pictures.fit import misfit

        assert task.protocol
        form = self.form(question, task.protocol, task.settings.clip_model)
        if problem := misfit(task.protocol, form.view):
            raise DataError(
                f"{task.name}: sample {sample.id} does not fit the protocol {task.protocol.name}, since {problem}. "
                f"Correct the row, or run `spatialtests build-protocol {task.benchmark.name}` on this data."
            )
        return form.asking(question)


def check_interface(task: Task, model: ResolvedModel) -> None:
    only_draws = isinstance(model, Pipeline) or (isinstance(model, Service) and model.backend == "openai-image")
    if isinstance(model, Checkpoint | Pipeline | Service) and only_draws != task.draws:
        kind, fix = ("pictures", "") if only_draws else ("text", " A model that draws is diffusers: or openai-image:.")
        raise UsageError(f"{model.spec} answers in {kind} alone. Leave interface={task.settings.interface} out.{fix}")
    if not task.draws:
        return
    if task.protocol is None:
        raise UsageError(f"{task.name} has no drawing protocol{_why_none(task)}, or leave this gate out with -k.")
    if task.settings.prompt:
        raise UsageError(
            f"{task.name} is drawn, so its prompt is frozen with its protocol. Leave the prompt setting out."
        )
    if "ocr" in task.protocol.needs:
        from spatialtests.pictures.operators.dimensions import check_ocr

        check_ocr()


def _why_none(task: Task) -> str:
    if task.frozen and (entry := task.frozen.content.tasks.get(task.subset)):
        return f": {task.frozen.path} has it as {entry.route} ({entry.reason.rstrip('.')}). Build it anew"
    return f". Make one with `spatialtests build-protocol {task.benchmark.name}`"
