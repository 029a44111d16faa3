"""A protocol is data: what to draw, and either the steps that parse it or what a judge is to look for."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from spatialtests.answers.drawn.answers import OUTPUTS
from spatialtests.answers.drawn.canvas import Canvas
from spatialtests.answers.drawn.colours import Paint
from spatialtests.answers.drawn.operators import (
    dimensions,
    layouts,
    marks,
    matching,
    paint,
    relations,
    strokes,
    whole,
)
from spatialtests.answers.drawn.operators.registry import OPERATORS, Need, Operator
from spatialtests.answers.drawn.view import FIELDS
from spatialtests.core.errors import first_problem, unknown

_OPERATOR_MODULES = [
    module.__name__ for module in (paint, marks, dimensions, layouts, matching, relations, strokes, whole)
]
LISTED_OPERATORS = dict(sorted(OPERATORS.items(), key=lambda pair: _OPERATOR_MODULES.index(pair[1].run.__module__)))
"""Every operator, in an order that does not depend on what was imported first: it is part of a planner's prompt."""
MAX_STEPS = 32

Text = Annotated[str, Field(pattern=r"\S", max_length=4000)]

_Marks = Literal["dot", "stars", "line", "cell", "code", "outlines", "zone", "tag"]

Shape = Literal[_Marks, "board", "mask", "depth", "tint", "view", "likeness"]


class Data(BaseModel):
    """A part of a protocol, which is immutable and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Step(Data):
    """One call of an operator, on the results of earlier steps."""

    id: str = Field(pattern=r"^\w{1,40}$")
    op: str
    inputs: tuple[str, ...] = ()
    params: dict[str, Any] = Field(default_factory=dict)

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op]


class Primitive(Data):
    """What the prompt asks for, so that synthetic drawings can test the steps against it."""

    shape: Shape
    colour: Paint = "cyan"


class Fallback(Data):
    """The frozen instruction of the model that reads the picture."""

    instruction: Text
    evidence: Text
    invalid_if: tuple[Text, ...] = Field(min_length=2, max_length=12)

    @model_validator(mode="after")
    def _knows_no_sample(self) -> Self:
        if fields := _fields_in(" ".join([self.instruction, self.evidence, *self.invalid_if])):
            raise ValueError(f"the reader is told nothing of the sample, so leave out {{{fields[0]}}}")
        return self


class VisualProtocol(Data):
    """A prompt that asks for a drawing, and the way in which that drawing is read."""

    name: str = Field(pattern=r"^[\w-]{1,60}$")
    prompt: Text
    images: Literal["first", "all"] = "all"
    """Which of the sample's images the model is given."""
    primitive: Primitive | None = None
    steps: tuple[Step, ...] = Field((), max_length=MAX_STEPS)
    """The last one gives the answer."""
    fallback: Fallback | None = None

    @field_validator("prompt")
    @classmethod
    def _has_only_known_fields(cls, prompt: str) -> str:
        if strays := [name for name in _fields_in(prompt) if name not in FIELDS]:
            raise ValueError(unknown("field", strays[0], FIELDS))
        return prompt

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if bool(self.steps and self.primitive) == bool(self.fallback) or (self.fallback and self.steps):
            raise ValueError("it needs either steps with a primitive, or a fallback")
        types: dict[str, type] = {}
        for step in self.steps:
            types[step.id] = _checked(step, types)
        if self.steps and self.output not in OUTPUTS:
            raise ValueError(f"the last step gives {self.steps[-1].operator.output.__name__}, which is no answer")
        return self

    @property
    def output(self) -> type | None:
        """The type that the last step gives, or None for a fallback."""
        return self.steps[-1].operator.output if self.steps else None

    @property
    def needs(self) -> frozenset[Need]:
        for_prompt: set[Need] = {"start"} if "start" in _fields_in(self.prompt) else set()
        return frozenset(for_prompt.union(*(step.operator.needs for step in self.steps)))

    @property
    def is_code(self) -> bool:
        return any(step.operator.is_code for step in self.steps)

    @property
    def layout(self) -> Any:
        """The layout of its label code, or None if it is no code."""
        return next((step.params["layout"] for step in self.steps if step.operator.is_code), None)

    def run(self, canvas: Canvas) -> object:
        values: dict[str, object] = {}
        for step in self.steps:
            parameters = dict(step.operator.parameters.model_validate(step.params))
            values[step.id] = step.operator.run(canvas, *(values[name] for name in step.inputs), **parameters)
        return values[self.steps[-1].id]


def _fields_in(text: str) -> list[str]:
    """The names in braces, whatever they are, so that no other spelling of a field slips through."""
    return re.findall(r"\{([^{}]*)\}", text)


def _checked(step: Step, earlier: dict[str, type]) -> type:
    if step.id in earlier:
        raise ValueError(f"two steps have the id {step.id}")
    if step.op not in OPERATORS:
        raise ValueError(f"step {step.id}: {unknown('operator', step.op, OPERATORS)}")
    if strays := [name for name in step.inputs if name not in earlier]:
        raise ValueError(f"step {step.id}: {unknown('earlier step', strays[0], earlier)}")
    given, wanted = [earlier[name].__name__ for name in step.inputs], [kind.__name__ for kind in step.operator.inputs]
    if given != wanted:
        raise ValueError(f"step {step.id}: {step.op} takes ({', '.join(wanted)}), and is given ({', '.join(given)})")
    try:
        step.operator.parameters.model_validate(step.params)
    except ValidationError as error:
        raise ValueError(f"step {step.id}, parameter {first_problem(error)}") from None
    return step.operator.output
