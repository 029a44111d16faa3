"""JSON whose rows, or whose cells, lie within other objects."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.layouts import conversations
from spatialtests.benchmarks.custom.layouts.records import IMAGE_COLUMNS, VIDEO_COLUMNS, Record, numbered
from spatialtests.core.spelling import plain_name

_MAX_NESTING = 3


def keyed_by_id(rows: Sequence[Mapping[str, Any]], declared: DataDeclaration) -> list[Record]:
    """The rows of a file such as GQA's, {"0201": {...}, "0202": {...}}. Empty for any other."""
    if len(rows) != 1 or not all(isinstance(row, dict) for row in rows[0].values()):
        return []
    records = [Record.of(f"key {key}", {"id": key, **row}) for key, row in rows[0].items()]
    signs = {declared.columns_of("question")[0].partition(".")[0], "object", *conversations.COLUMNS}
    return records if 2 * sum(bool(signs & record.cells.keys()) for record in records) > len(records) else []


def unwrapped(records: Sequence[Record], declared: DataDeclaration) -> Sequence[Record]:
    """The rows of a file such as {"version": 1, "data": [...]}."""
    if len(records) != 1 or conversations.holds_a_chat(records[0]) or records[0].cells.keys() & {"question", "image"}:
        return records
    tables = [(key, rows) for key, rows in _tables_in(records[0]) if all(len(row) > 2 for row in rows)]
    if len(tables) != 1 or _pairs_in(records[0], declared):
        return records
    ((key, rows),) = tables
    return [Record.of(f"item {number} of {key}", row) for number, row in enumerate(rows, start=1)]


def one_per_question(records: Sequence[Record], declared: DataDeclaration) -> Sequence[Record]:
    """A record for each question, where a row has a list of questions on its image or video, such as `qa_pairs`."""
    keys = [_pairs_in(record, declared) for record in records]
    if not any(keys):
        return records
    split = (part for record, key in zip(records, keys, strict=True) for part in _split(record, key))
    return list(numbered(split, declared))


def flattened(record: Record) -> Record:
    """The record with a cell for each nested key, such as `qa.question`."""
    return record._replace(cells={**dict(_nested(record.cells, "", _MAX_NESTING)), **record.cells})


def _tables_in(record: Record) -> list[tuple[str, list[dict[str, Any]]]]:
    lists = [(key, cell) for key, cell in record.cells.items() if isinstance(cell, list) and cell]
    return [(key, rows) for key, rows in lists if all(isinstance(row, dict) for row in rows)]


def _pairs_in(record: Record, declared: DataDeclaration) -> str | None:
    """The column that holds its list of questions."""
    (question,) = declared.columns_of("question")
    media = {*declared.columns.get("image", IMAGE_COLUMNS), *declared.columns.get("video", VIDEO_COLUMNS)}
    if question in record.cells or not record.cells.keys() & media:
        return None
    keys = [key for key, rows in _tables_in(record) if question.removeprefix(f"{key}.") in map(plain_name, rows[0])]
    return keys[0] if len(keys) == 1 else None


def _split(record: Record, key: str | None) -> Iterator[Record]:
    if key is None:
        yield record
        return
    for number, pair in enumerate(record.cells[key], start=1):
        yield Record.of(f"{record.place}, item {number} of {key}", {**record.cells, key: pair, **pair})


def _nested(cells: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, cell in cells.items():
        name = prefix + plain_name(str(key))
        if prefix:
            yield name, cell
        if isinstance(cell, dict) and depth:
            yield from _nested(cell, f"{name}.", depth - 1)
