"""Brings the layouts that other tools write into ours: a record per sample, with a column per role."""

import re
from collections.abc import Sequence
from dataclasses import replace

from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.layouts import coco, conversations, nesting, videos, vlmevalkit
from spatialtests.benchmarks.custom.layouts.records import IMAGE_COLUMNS, VIDEO_COLUMNS, Layout, Record
from spatialtests.benchmarks.custom.video_cells import VideoFolder

_OTHER_NAMES = {
    "image": IMAGE_COLUMNS[1:],
    "video": VIDEO_COLUMNS[1:],
    "options": ("choices",),
    "mask": ("segmentation",),
}
"""Other names for a role's column, tried only where no column has the role's own name."""

_TRUTHS = ("answer", "mask", "polygon", "box")

_HOLDS_THE_TRUTH = re.compile(r"(?:(?:gt|gold|(?:ground_?)?truth|label|annotation|target|reference|expected)s?\.)+")


def other_names(column: str) -> list[str]:
    """The column, and those that may hold it in another layout."""
    in_a_chat = conversations.COLUMNS if column in ("question", "answer", "image", "box") else ()
    return [column, *_OTHER_NAMES.get(column, ()), *in_a_chat]


def in_our_layout(
    records: Sequence[Record], declared: DataDeclaration, roles: Sequence[str], folder: VideoFolder
) -> Layout:
    """Convert the records, unless they have all the `roles` that the form cannot do without."""
    if len(records) == 1 and coco.is_coco(records[0].cells):
        return coco.layout(records[0], declared)
    layout = Layout(nesting.one_per_question(nesting.unwrapped(records, declared), declared), declared)
    is_a_chat = "question" not in declared.columns and any(map(conversations.holds_a_chat, layout.records))
    if is_a_chat:
        layout = conversations.layout(videos.with_their_column(layout, folder))
    layout = layout._replace(records=[nesting.flattened(record) for record in layout.records])
    layout = _with_other_names(layout, roles)
    if not is_a_chat:
        layout = videos.with_their_column(layout, folder)
    return vlmevalkit.layout(layout) if vlmevalkit.fits(layout) else layout


def _with_other_names(layout: Layout, roles: Sequence[str]) -> Layout:
    """A role that has no column takes one of its other names, or the only nested key that ends in its name."""
    columns, found = layout.columns, dict(layout.declared.columns)
    for role in roles:
        if role in layout.declared.columns or role in columns or (role == "mask" and {"polygon", "box"} & {*columns}):
            continue
        for name in (role, *_OTHER_NAMES.get(role, ())):
            alike = [name] if name in columns else [column for column in columns if column.endswith(f".{name}")]
            if role in _TRUTHS:
                asked = [*found.get("question", ()), *found.get("object", ())]
                alike = [column for column in alike if _is_a_truth(column, asked)]
            if len(alike) == 1:
                found[role] = (alike[0],)
                break
    return layout._replace(declared=replace(layout.declared, columns=found))


def _is_a_truth(column: str, questions: Sequence[str]) -> bool:
    """Whether a column is beside the question or under a name such as `gt`. Elsewhere, it may be a model's answer."""
    parent = column.rpartition(".")[0]
    beside = (question.rpartition(".")[0] for question in questions)
    return not parent or parent in beside or bool(_HOLDS_THE_TRUTH.fullmatch(f"{parent}."))
