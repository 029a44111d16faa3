"""Brings the layouts that other tools write into ours: a record per sample, with a column per role."""

import re
from collections.abc import Sequence
from dataclasses import replace

from spatialtests.own.declaration import Declaration
from spatialtests.own.layouts import coco, conversations, nesting, vlmevalkit
from spatialtests.own.layouts.records import IMAGE_COLUMNS, Layout, Record

_OTHER_NAMES = {
    "image": IMAGE_COLUMNS[1:],
    "options": ("choices",),
    "mask": ("segmentation",),
}
"""Tried only where no column has the role's own name."""
_TRUTHS = ("answer", "mask", "polygon", "box")
_HOLDS_THE_TRUTH = re.compile(r"(?:(?:gt|gold|(?:ground_?)?truth|label|annotation|target|reference|expected)s?\.)+")


def other_names(column: str) -> list[str]:
    """The column, and those that may hold it in another layout."""
    in_a_chat = conversations.COLUMNS if column in ("question", "answer", "image", "box") else ()
    return [column, *_OTHER_NAMES.get(column, ()), *in_a_chat]


def in_our_layout(records: Sequence[Record], declared: Declaration, roles: Sequence[str]) -> Layout:
    """`roles` are those that the form cannot do without. A file that has them all is taken as it is."""
    if len(records) == 1 and coco.is_coco(records[0].cells):
        return coco.layout(records[0], declared)
    layout = Layout(nesting.one_per_question(nesting.unwrapped(records, declared), declared), declared)
    if "question" not in declared.columns and any(map(conversations.holds_one, layout.records)):
        layout = conversations.layout(layout)
    layout = layout._replace(records=[nesting.flattened(one) for one in layout.records])
    layout = _with_other_names(layout, roles)
    return vlmevalkit.layout(layout) if vlmevalkit.fits(layout) else layout


def _with_other_names(layout: Layout, roles: Sequence[str]) -> Layout:
    """A role that has no column takes one of its other names, or the only nested key that ends in its name."""
    columns, found = layout.columns, dict(layout.declared.columns)
    for role in roles:
        if role in layout.declared.columns or role in columns or (role == "mask" and {"polygon", "box"} & {*columns}):
            continue
        for name in (role, *_OTHER_NAMES.get(role, ())):
            alike = [name] if name in columns else [one for one in columns if one.endswith(f".{name}")]
            if role in _TRUTHS:
                asked = [*found.get("question", ()), *found.get("object", ())]
                alike = [one for one in alike if _is_a_truth(one, asked)]
            if len(alike) == 1:
                found[role] = (alike[0],)
                break
    return layout._replace(declared=replace(layout.declared, columns=found))


def _is_a_truth(column: str, questions: Sequence[str]) -> bool:
    """Elsewhere than beside the question or under a name such as `gt`, an answer may well be a model's."""
    parent = column.rpartition(".")[0]
    beside = (question.rpartition(".")[0] for question in questions)
    return not parent or parent in beside or bool(_HOLDS_THE_TRUTH.fullmatch(f"{parent}."))
