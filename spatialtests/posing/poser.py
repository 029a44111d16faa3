"""Poses each task's questions to one model."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spatialtests.board import Board
from spatialtests.errors import RunError, UsageError
from spatialtests.models import ResolvedModel
from spatialtests.posing.convention import check_convention, convention_for
from spatialtests.posing.depth_input import DepthInput
from spatialtests.posing.drawing import DrawingInput, check_interface
from spatialtests.prompts.templates import fields_in, reworded
from spatialtests.records import Question, Sample
from spatialtests.settings import PICTURE
from spatialtests.task import Task


class Poser:
    def __init__(self, model: ResolvedModel, *, cache: Path, board: Board) -> None:
        self.model = model
        self.depth = DepthInput(model, cache=cache, board=board)
        self.drawing = DrawingInput(cache=cache, board=board)

    def check(self, tasks: Iterable[Task]) -> None:
        """Refuse settings that do not fit. For the selected gates only, since an option reaches every gate."""
        for task in tasks:
            check_interface(task, self.model)
            _check_fields(task)
            check_convention(task, self.model)
            with suppress(RunError):  # An outage is the error of that gate alone, when its turn comes.
                self.depth.check(task)

    def labels(self, task: Task) -> dict[str, object]:
        """What a replay must know to read the task's replies as this run does."""
        found = convention_for(task, self.model)
        pointing = {"coordinates": str(found.frame), "profile": found.profile, "ask_for": found.wanted} if found else {}
        drawing = {"interface": PICTURE, "protocol": task.protocol.name} if task.protocol else {}
        versions = {"prompt_version": task.benchmark.prompt_version}
        return {"depth": task.settings.depth, **versions, **pointing, **drawing}

    def pose(self, task: Task, samples: Sequence[Sample]) -> list[Sample]:
        convention = convention_for(task, self.model)

        def posed(question: Question, sample: Sample) -> Question:
            if task.draws:
                question = self.drawing.asking(question, sample, task)
            if convention:
                question = convention.applied_to(question)
            if template := task.settings.prompt:
                question = reworded(question, template)
            return self.depth.added_to(question, sample, task)

        return [
            replace(one, questions=tuple(posed(question, one) for question in one.questions), unposed=one)
            for one in samples
        ]


def _check_fields(task: Task) -> None:
    if task.settings.prompt and not (fields_in(task.settings.prompt) or task.definition.one_prompt):
        raise UsageError(
            f"the prompt of {task.name}, from {task.settings.origins.get('prompt', 'its settings')}: every sample "
            "would get the same text. Add {prompt}, {question} or {object}."
        )
    offered = ["prompt", *(task.definition.pointing.parts if task.definition.pointing else ())]
    if strays := sorted(fields_in(task.settings.prompt or "") - set(offered)):
        fields = " and ".join(f"{{{name}}}" for name in offered)
        raise UsageError(
            f"the prompt of {task.name} uses {{{strays[0]}}}, but that subset has only {fields}. "
            "Set the prompt in the settings of the gates that it suits."
        )
