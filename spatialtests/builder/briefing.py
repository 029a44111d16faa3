"""What a planner is told. It is built from views and from the catalogue, so it holds no truth."""

import json
from collections.abc import Sequence
from typing import get_args

from spatialtests.builder.contracts import Material
from spatialtests.builder.plans import offered
from spatialtests.images import LazyImage
from spatialtests.pictures.catalogue import catalogue
from spatialtests.pictures.colours import PAINTS
from spatialtests.pictures.operators import OPERATORS, Operator
from spatialtests.pictures.protocol import Shape
from spatialtests.pictures.view import FIELDS
from spatialtests.printable import shortened
from spatialtests.reading import FreeText
from spatialtests.records import Question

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
    material: Material, *, with_images: bool, revision: str = "", failed: Sequence[LazyImage] = ()
) -> Question:
    """`revision` says what was planned before and how it failed, and `failed` has the pictures that did."""
    samples = [
        {"question": shortened(view.question, 600), "options": [shortened(one) for one in view.options.values()]}
        for view in material.for_planning
    ]
    images = (*(view.images[0] for view in material.for_planning), *failed)[:MAX_IMAGES] if with_images else ()
    prompt = _TEMPLATE.format(
        protocols=_entries("protocol"),
        recipes=_entries("recipe"),
        operators="\n".join(_signature(name, one) for name, one in OPERATORS.items() if not one.is_code),
        fields=", ".join(f"{{{name}}}" for name in FIELDS),
        shapes=", ".join(shape for shape in get_args(Shape) if shape != "code"),
        colours=", ".join(PAINTS),
        task=material.name,
        contract=material.contract.model_dump_json(exclude_none=True),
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
    inputs, fields = ", ".join(one.__name__ for one in operator.inputs), operator.parameters.model_fields.items()
    parameters = ", ".join(key if one.is_required() else f"{key}={json.dumps(one.default)}" for key, one in fields)
    return f"- {name}({inputs}{'; ' * bool(parameters)}{parameters}) -> {operator.output.__name__}: {operator.purpose}"
