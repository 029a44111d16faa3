"""Settles how a model is asked to point, and in which frame its numbers are read."""

from dataclasses import dataclass, replace
from typing import Literal

from spatialtests.answers.places.frames import FRAMES, Frame
from spatialtests.answers.places.prompts import GENERIC, PROFILES, profile_for
from spatialtests.answers.sample import Question
from spatialtests.core.errors import UsageError
from spatialtests.core.templates import fields_in
from spatialtests.models.backend import Backend
from spatialtests.running.task import Task

_BY_PROMPT = "what the prompt asks for"


@dataclass(frozen=True)
class Convention:
    """How a model is asked to point, and the frame in which its numbers are read."""

    frame: Frame
    reason: str
    """Where the frame comes from."""
    profile: str
    wanted: Literal["point", "box"] = "point"

    def applied_to(self, question: Question) -> Question:
        profile = PROFILES[self.profile]
        for_point = profile.for_object if "object" in question.parts else profile.for_question
        template = profile.for_box if self.wanted == "box" else for_point
        return replace(question.reworded(template), form=question.form.in_frame(str(self.frame), self.wanted))


def convention_for(task: Task, model: Backend) -> Convention | None:
    """A task's convention, if it has coordinates. `--coordinates` changes no prompt, so it costs no inference."""
    settings = task.settings
    if task.definition.pointing is None or task.draws:
        return None
    found = _model_convention(task, model)
    if settings.profile:
        found = replace(_of_profile(settings.profile, f"the profile {settings.profile}"), wanted=found.wanted)
    if settings.coordinates:
        origin = settings.origins.get("coordinates", "the settings")
        found = replace(found, frame=FRAMES[settings.coordinates], reason=origin)
    pointing = task.definition.pointing
    boxes = pointing.always_box or (pointing.has_boxes and (settings.ask_for or found.wanted) == "box")
    return replace(found, wanted="box" if boxes else "point")


def check_convention(task: Task, model: Backend) -> None:
    convention = convention_for(task, model)
    if convention is None:
        return
    template = task.settings.prompt
    if convention.reason == _BY_PROMPT and template and "prompt" not in fields_in(template):
        raise UsageError(
            f"{task.name} has a prompt of its own, so the frame that it asks for is not known. Set coordinates "
            f"beside it, to one of: {', '.join(FRAMES)}."
        )
    if convention.frame.scale == "resized" and not model.tells_input_size(task.settings.model_arg):
        raise UsageError(
            f"{task.name} is read in the frame `resized`, and no server says to which size it resized an image. "
            "Pass --model-arg max_pixels=N, no higher than the server's own limit, to resize before sending."
        )


def check_family_is_known(task: Task, model: Backend) -> None:
    """Refuse to guess a checkpoint's frame: one that was trained to point keeps to its own, whatever it is asked.

    A server or a python: model has no architecture, and its user's code may well convert its places.
    """
    convention = convention_for(task, model)
    if convention and convention.reason == _BY_PROMPT and model.architecture:
        raise UsageError(
            f"{task.name} asks for places, and it is not known in which frame the family {model.architecture} gives "
            f"them. Pass --profile={GENERIC} to ask for fractions from 0 to 1, or --coordinates= with one of: "
            f"{', '.join(FRAMES)}."
        )


def _model_convention(task: Task, model: Backend) -> Convention:
    if profile := profile_for(model.architecture):
        return _of_profile(profile, f"the checkpoint's architecture, {model.architecture}")
    recorded = model.recording.pointing(task.name) if model.recording else {}
    profile = recorded.get("profile", GENERIC)
    frame = FRAMES[recorded["coordinates"]] if "coordinates" in recorded else PROFILES[profile].frame
    reason = "the recording" if recorded.keys() & {"coordinates", "profile"} else _BY_PROMPT
    return Convention(frame, reason, profile, "box" if recorded.get("ask_for") == "box" else "point")


def _of_profile(name: str, reason: str) -> Convention:
    return Convention(PROFILES[name].frame, reason, name)
