"""Turns a benchmark's questions into those that one model is asked: its wording, its frame, depth, or a drawing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spatialtests.answers.sample import Question, Sample
from spatialtests.core.errors import DataError, RunError, UsageError
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import PICTURE, TEXT
from spatialtests.core.templates import fields_in
from spatialtests.models.backend import Backend
from spatialtests.running.convention import check_convention, convention_for
from spatialtests.running.depth.input import DepthInput
from spatialtests.running.encoders.embeddings import Embeddings, shared_encoder
from spatialtests.running.task import Task

if TYPE_CHECKING:
    from spatialtests.answers.drawn.form import Drawn
    from spatialtests.answers.drawn.protocol import VisualProtocol


class PromptBuilder:
    """Words each task's questions for one model."""

    def __init__(self, model: Backend, *, cache: Path, run_dir: RunDir) -> None:
        self.model = model
        self.depth = DepthInput(model, cache=cache, run_dir=run_dir)
        self.drawing = DrawingInput(cache=cache, run_dir=run_dir)

    def check(self, tasks: Iterable[Task]) -> None:
        """Refuse settings that do not fit. For the selected gates only, since an option reaches every gate."""
        for task in tasks:
            _check_interface(task, self.model)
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

    def build(self, task: Task, samples: Sequence[Sample]) -> list[Sample]:
        worded, recording = self._worded(task, samples), self.model.recording
        return [recording.as_asked(task.name, sample) for sample in worded] if recording else worded

    def _worded(self, task: Task, samples: Sequence[Sample]) -> list[Sample]:
        convention = convention_for(task, self.model)
        samples = [_with_frames(sample, task) if sample.has_video else sample for sample in samples]

        def built(question: Question, sample: Sample) -> Question:
            if task.draws:
                question = self.drawing.asking(question, sample, task)
            if convention:
                question = convention.applied_to(question)
            if template := task.settings.prompt:
                question = question.reworded(template)
            return self.depth.added_to(question, sample, task)

        if not (task.draws or convention or task.settings.prompt or task.has_depth):
            return list(samples)
        return [
            replace(sample, questions=tuple(built(question, sample) for question in sample.questions), original=sample)
            for sample in samples
        ]


def _with_frames(sample: Sample, task: Task) -> Sample:
    if task.has_depth or task.draws:
        what, setting = ("depth input does", "depth") if task.has_depth else ("drawn answers do", "interface")
        raise DataError(
            f"sample {sample.id} has a video, on which {what} not work. Set {setting} for the other gates alone, or "
            "leave this gate out with -k."
        )
    return replace(sample, questions=tuple(question.with_frames(task.settings.frames) for question in sample.questions))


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


class DrawingInput:
    """Turns questions into requests for a drawing. OpenCV is imported only once a task draws."""

    def __init__(self, *, cache: Path, run_dir: RunDir) -> None:
        self._cache, self._run_dir = cache, run_dir
        self._encoders: dict[str, Embeddings] = {}

    def form(self, question: Question, protocol: "VisualProtocol", clip_model: str) -> "Drawn":
        from spatialtests.answers.drawn.form import Drawn

        find = partial(shared_encoder, clip_model, self._cache, self._run_dir)
        return Drawn.of(question, protocol, self._encoders.setdefault(clip_model, Embeddings(find, cache=self._cache)))

    def asking(self, question: Question, sample: Sample, task: Task) -> Question:
        from spatialtests.answers.drawn.fit import misfit

        assert task.protocol
        form = self.form(question, task.protocol, task.settings.clip_model)
        if problem := misfit(task.protocol, form.view):
            raise DataError(
                f"{task.name}: sample {sample.id} does not fit the protocol {task.protocol.name}, since {problem}. "
                f"Correct the row, or run `spatialtests build-protocol {task.benchmark.name}` on this data."
            )
        return form.asking(question)


def _check_interface(task: Task, model: Backend) -> None:
    if (PICTURE if task.draws else TEXT) not in model.interfaces:
        only_draws = model.interfaces == (PICTURE,)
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
        from spatialtests.answers.drawn.operators.dimensions import check_ocr

        check_ocr()


def _why_none(task: Task) -> str:
    if task.frozen and task.subset in task.frozen.content.tasks:
        entry = task.frozen.content.tasks[task.subset]
        return f": {task.frozen.path} has it as {entry.route} ({entry.reason.rstrip('.')}). Build it anew"
    return f". Make one with `spatialtests build-protocol {task.benchmark.name}`"
