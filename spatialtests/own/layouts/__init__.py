"""Brings the layouts that other tools write into ours: a record per sample, with a column per role."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from spatialtests.own.declaration import Declaration
from spatialtests.own.layouts import coco, conversations, vlmevalkit
from spatialtests.own.layouts.records import Layout, Record
from spatialtests.spelling import plain_name

_OTHER_NAMES = {
    "image": ("images", "image_path", "img", "file_name", "filename"),
    "options": ("choices",),
    "mask": ("segmentation",),
}
"""Tried only where no column has the role's own name."""
_MAX_NESTING = 3


def other_names(column: str) -> list[str]:
    """The column, and those that may hold it in another layout."""
    in_a_chat = conversations.COLUMNS if column in ("question", "answer", "image") else ()
    return [column, *_OTHER_NAMES.get(column, ()), *in_a_chat]


def in_our_layout(records: Sequence[Record], declared: Declaration, roles: Sequence[str]) -> Layout:
    """`roles` are those that the form cannot do without. A file that has them all is taken as it is."""
    if len(records) == 1 and coco.is_coco(records[0].cells):
        return coco.layout(records[0], declared)
    layout = Layout(_unwrapped(records), declared)
    if "question" not in declared.columns and any(map(conversations.holds_one, layout.records)):
        layout = conversations.layout(layout)
    flat = [one._replace(cells={**dict(_nested(one.cells, "", _MAX_NESTING)), **one.cells}) for one in layout.records]
    layout = layout._replace(records=flat)
    layout = _with_other_names(layout, roles)
    return vlmevalkit.layout(layout) if vlmevalkit.fits(layout) else layout


def _unwrapped(records: Sequence[Record]) -> Sequence[Record]:
    """The rows of a file such as {"version": 1, "data": [...]}."""
    if len(records) != 1 or conversations.holds_one(records[0]) or records[0].cells.keys() & {"question", "image"}:
        return records
    lists = [(key, cell) for key, cell in records[0].cells.items() if isinstance(cell, list) and cell]
    tables = [(key, rows) for key, rows in lists if all(isinstance(row, dict) and len(row) > 2 for row in rows)]
    if len(tables) != 1:
        return records
    ((key, rows),) = tables
    return [Record.of(f"item {number} of {key}", row) for number, row in enumerate(rows, start=1)]


def _nested(cells: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, cell in cells.items():
        name = prefix + plain_name(str(key))
        if prefix:
            yield name, cell
        if isinstance(cell, dict) and depth:
            yield from _nested(cell, f"{name}.", depth - 1)


def _with_other_names(layout: Layout, roles: Sequence[str]) -> Layout:
    """A role that has no column takes one of its other names, or the only nested key that ends in its name."""
    columns, found = layout.columns, {}
    for role in roles:
        if role in layout.declared.columns or role in columns or (role == "mask" and {"polygon", "box"} & {*columns}):
            continue
        for name in (role, *_OTHER_NAMES.get(role, ())):
            alike = [name] if name in columns else [one for one in columns if one.endswith(f".{name}")]
            if len(alike) == 1:
                found[role] = (alike[0],)
                break
    declared = replace(layout.declared, columns={**layout.declared.columns, **found})
    return layout._replace(declared=declared)
