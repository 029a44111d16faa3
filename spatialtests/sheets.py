"""Reads the rows of a file that a person made: CSV as spreadsheets save it, JSON Lines, or a JSON list."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from spatialtests.errors import SpatialTestsError, unknown
from spatialtests.files import parse_json, parse_json_lines, read_text
from spatialtests.printable import shortened
from spatialtests.spelling import plain_name

MAX_TITLE_LINES = 20
MAX_CELL_CHARACTERS = 2**24
Wanted = Sequence[Collection[str]]
"""The columns that a header must have, each with the names that would do."""

_DELIMITERS = ",;\t|"
_NEXT_ITEM = re.compile(r"\s*[\[,]\s*")
_LIKE_A_ROW = re.compile(r"[:=][^,\n]*+, *\w+ *[:=]")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_TITLE = re.compile(rf"(?:\s*[^\s{{}}\[\]\"][^\n{{}}\"]*\n){{0,{MAX_TITLE_LINES}}}+\s*")


class _Header(NamedTuple):
    lines_above: int
    delimiter: str
    names: list[str]


class Sheet(NamedTuple):
    rows: list[tuple[int, dict[str, Any]]]
    """Each with the line on which it starts."""
    delimiter: str | None = None


def read_sheet(path: Path, wanted: Wanted, error: type[SpatialTestsError]) -> Sheet:
    """The content decides the format, unless the name says that it is JSON."""
    if path.suffix.lower() in _WORKBOOKS:
        raise error(f"{path} is a workbook. Save it as CSV, in UTF-8.")
    text = read_text(path, error)
    start = title.end() if (title := _TITLE.match(text)) else 0
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if not text.strip():
        return Sheet([])
    if path.suffix.lower() in (".csv", ".tsv") or not (is_json or text.startswith(("{", "["), start)):
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        header = _header(text, path, wanted, error)
        return Sheet(list(_csv_rows(text, path, header, error)), header.delimiter)
    if start < len(text) and not _LIKE_A_ROW.search(text, 0, start):
        text = "\n" * text.count("\n", 0, start) + text[start:]
    if not re.match(r"\s*\[\s*\{", text):
        return Sheet(list(parse_json_lines(text, path, error)))
    parse_json(text, path, error, fix="Mend it there, or put one object on each line.")
    return Sheet(list(_items(text, path, error)))


def _items(text: str, path: Path, error: type[SpatialTestsError]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Of a valid JSON list."""
    line, start, end = 1, 0, text.index("[")
    while following := _NEXT_ITEM.match(text, end):
        line, start = line + text.count("\n", start, following.end()), following.end()
        item, end = json.JSONDecoder().raw_decode(text, start)
        if not isinstance(item, dict):
            raise error(f"{path}, line {line}: expected a JSON object, {{...}}.")
        yield line, item


def _csv_rows(
    text: str, path: Path, header: _Header, error: type[SpatialTestsError]
) -> Iterator[tuple[int, dict[str, Any]]]:
    above, delimiter, heads = header
    if twice := [head for number, head in enumerate(heads) if head and head in heads[:number]]:
        raise error(f"{path}, line {above + 1}: the column {twice[0]} stands twice. Rename one.")
    body = "".join(text.split("\n", above + 1)[above + 1 :])
    # Spaces after a closing quote are stray, but a strict reader would refuse them.
    body = re.sub(rf'(?:^|(?<=[{delimiter}]))( *+"(?:[^"]++|"")*+") *+(?=[{delimiter}\n]|\Z)', r"\1", body, flags=re.M)
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 2
    try:
        for cells in reader:
            if any(cell.strip() for number, cell in enumerate(cells) if number >= len(heads)):
                raise error(
                    f"{path}, line {line}: it has {len(cells)} cells, and the header has {len(heads)}. "
                    f"Put quotes around any cell that holds a {delimiter!r}."
                )
            if any(cell.strip() for cell in cells) and list(map(plain_name, cells[: len(heads)])) != heads:
                yield line, {head: cell.strip() for head, cell in zip(heads, cells, strict=False) if head}
            line = above + 2 + reader.line_num
    except csv.Error as cause:
        raise error(f'{path}, line {line}: {cause}. Close each quote, and write one inside a cell as "".') from None


def _header(text: str, path: Path, wanted: Wanted, error: type[SpatialTestsError]) -> _Header:
    """The first line that has the wanted columns."""
    filled = (pair for pair in enumerate(io.StringIO(text)) if pair[1].strip(f"{_DELIMITERS} \n"))
    candidates = [
        (number, delimiter, [plain_name(cell) for cell in _cells(line, delimiter)])
        for number, line in islice(filled, MAX_TITLE_LINES + 1)
        for delimiter in _DELIMITERS
    ]

    def lacking(heads: list[str]) -> list[Collection[str]]:
        return [names for names in wanted if not any(name in heads for name in names)]

    number, delimiter, heads = min(candidates, key=lambda one: len(lacking(one[2])), default=(0, ",", []))
    if missing := lacking(heads):
        known = [shortened(head, 40) for head in heads[:50] if head]
        raise error(f"{path}, line {number + 1}: {unknown('column', next(iter(missing[0])), known)}")
    return _Header(number, delimiter, heads[: max((at for at, head in enumerate(heads) if head), default=0) + 1])


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
