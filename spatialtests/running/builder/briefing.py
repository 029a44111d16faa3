"""What a planner is told. It is built from views and from the catalogue, so it holds no truth."""

import json
from collections.abc import Sequence
from typing import get_args

from spatialtests.answers.drawn.catalogue import catalogue
from spatialtests.answers.drawn.colours import PAINTS
from spatialtests.answers.drawn.operators.registry import Operator
from spatialtests.answers.drawn.protocol import LISTED_OPERATORS, Shape
from spatialtests.answers.drawn.view import FIELDS
from spatialtests.answers.sample import Question
from spatialtests.answers.text.form import FreeText
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened
from spatialtests.running.builder.contracts import PlanningData
from spatialtests.running.builder.plans import offered

MAX_IMAGES = 8

_TEMPLATE = """\
An image-editing model must answer the questions of a task by drawing, and a program must read its picture. \
Choose how. Do not answer the questions.

Protocols:
{protocols}

Recipes:
{recipes}

Operators, as name(inputs; parameters) -> output:
{operators}

Take the first of these forms that suits the task:
1. {{"decision": "reuse", "protocol": NAME, "reason": TEXT}}
2. {{"decision": "build", "recipe": NAME, "reason": TEXT}}
3. {{"decision": "build", "prompt": TEXT, "primitive": {{"shape": SHAPE, "colour": COLOUR}}, "steps": [{{"id": ID, \
"op": OPERATOR, "inputs": [ID], "params": {{}}}}], "reason": TEXT}}
4. {{"decision": "fallback", "prompt": TEXT, "instruction": TEXT, "evidence": TEXT, "invalid_if": [TEXT, TEXT], \
"reason": TEXT}}
5. {{"decision": "unsupported", "reason": TEXT}}
A prompt tells the model what to draw. It must have {{question}}, and its only fields are {fields}. A SHAPE is one of \
{shapes}. A COLOUR is one of {colours}. In a fallback, another model sees only the picture, the options and your \
instruction. A letter, a word or a mark in a corner is no evidence.

The task is {task}: {contract}
Some of its samples{attached}:
{samples}
{revision}
Write one JSON object, and nothing else."""


def briefing(
    data: PlanningData, *, with_images: bool, revision: str = "", failed: Sequence[LazyImage] = ()
) -> Question:
    """The planner's question. `revision` says how the last plan failed, and `failed` has the pictures that did."""
    samples = [
        {"question": shortened(view.question, 600), "options": list(map(shortened, view.options.values()))}
        for view in data.for_planning
    ]
    images = (*(view.images[0] for view in data.for_planning), *failed)[:MAX_IMAGES] if with_images else ()
    prompt = _TEMPLATE.format(
        protocols=_entries("protocol"),
        recipes=_entries("recipe"),
        operators="\n".join(
            _signature(name, operator) for name, operator in LISTED_OPERATORS.items() if not operator.is_code
        ),
        fields=", ".join(f"{{{name}}}" for name in FIELDS),
        shapes=", ".join(shape for shape in get_args(Shape) if shape != "code"),
        colours=", ".join(PAINTS),
        task=data.name,
        contract=data.contract.model_dump_json(exclude_none=True),
        attached=", whose images come first" if images else "",
        samples="\n".join(map(json.dumps, samples)),
        revision=revision + (" The images after the samples' are pictures that failed.\n" if images and failed else ""),
    )
    return Question(prompt, images, FreeText())


def rejection(reply: str, problem: str) -> str:
    return f"\nYour last reply was:\n{shortened(reply, 4000)}\nIt was rejected: {problem}. You may revise it once.\n"


def _entries(kind: str) -> str:
    return "\n".join(f"- {name}: {catalogue()[name].purpose}" for name in offered(kind))


def _signature(name: str, operator: Operator) -> str:
    inputs, fields = ", ".join(kind.__name__ for kind in operator.inputs), operator.parameters.model_fields.items()
    parameters = ", ".join(key if info.is_required() else f"{key}={json.dumps(info.default)}" for key, info in fields)
    arguments = f"{inputs}; {parameters}" if parameters else inputs
    return f"- {name}({arguments}) -> {operator.output.__name__}: {operator.purpose}"
