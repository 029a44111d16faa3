"""Reads the rows of a file that a person made: a workbook, CSV as spreadsheets save it, JSON Lines, or JSON."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spatialtests.core.errors import SpatialTestsError, unknown
from spatialtests.core.extras import require
from spatialtests.core.files import check_size, parse_json, parse_json_lines, read_text
from spatialtests.core.printable import listed, shortened
from spatialtests.core.spelling import plain_name

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_TITLE_LINES = 20

MAX_CELL_CHARACTERS = 2**26

MAX_WORKBOOK_MEGABYTES = 100

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Wanted = Sequence[Collection[str]]
"""The columns that a header must have, each with the names that would do."""

_DELIMITERS = ",;\t|"

_NEXT_ITEM = re.compile(r"\s*[\[,]\s*")

_LIKE_A_ROW = re.compile(r"[:=][^,\n]*+, *\w+ *[:=]")

_TITLE = re.compile(rf"(?:\s*[^\s{{}}\[\]\"][^\n{{}}\"]*\n){{0,{MAX_TITLE_LINES}}}+\s*")

_Error = type[SpatialTestsError]

_Cells = tuple[int, Sequence[Any]]
"""A row's cells, with the number of its line."""


class Sheet(NamedTuple):
    """A file's rows, each with the line on which it starts, and the delimiter if it is CSV."""

    rows: list[tuple[int, dict[str, Any]]]
    delimiter: str | None = None


def read_sheet(
    path: Path, wanted: Wanted, error: _Error, *, sheet: str | None = None, encoding: str | None = None
) -> Sheet:
    """Read a file's rows. Its content decides between CSV and JSON, unless its name does. `sheet` is a workbook's."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        return _workbook(path, wanted, error, sheet)
    text = read_text(path, error, encoding=encoding)
    title = _TITLE.match(text)
    start = title.end() if title else 0
    if not text.strip():
        return Sheet([])
    may_be_json = suffix in (".json", ".jsonl", ".ndjson") or text.startswith(("{", "["), start)
    if suffix in (".csv", ".tsv") or not may_be_json:
        return _csv(text, path, wanted, error)
    if start < len(text) and not _LIKE_A_ROW.search(text, 0, start):
        text = "\n" * text.count("\n", 0, start) + text[start:]
    if not re.match(r"\s*(?:\[\s*\{|\{\s*\n)", text):
        return Sheet(list(parse_json_lines(text, path, error)))
    whole = parse_json(text, path, error, fix="Mend it there, or put one object on each line.")
    return Sheet([(1, whole)] if isinstance(whole, dict) else list(_items(text, path, error)))


def _items(text: str, path: Path, error: _Error) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a valid JSON list, each with its line number."""
    line, start, end = 1, 0, text.index("[")
    while following := _NEXT_ITEM.match(text, end):
        line, start = line + text.count("\n", start, following.end()), following.end()
        item, end = json.JSONDecoder().raw_decode(text, start)
        if not isinstance(item, dict):
            raise error(f"{path}, line {line}: expected a JSON object, {{...}}.")
        yield line, item


def _workbook(path: Path, wanted: Wanted, error: _Error, chosen: str | None) -> Sheet:
    require("excel", str(path))
    from python_calamine import CalamineError, CalamineWorkbook

    check_size(path, error, MAX_WORKBOOK_MEGABYTES)
    try:
        book = CalamineWorkbook.from_path(path)
        names = [name for name in book.sheet_names if chosen is None or plain_name(name) == plain_name(chosen)]
        merged = path.suffix.lower() != ".ods"  # Calamine refuses to look for merged cells there.
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merged) for name in names}
        grids = {name: list(enumerate(_grid(sheet, merged=merged), start=1)) for name, sheet in sheets.items()}
    except (CalamineError, OSError) as cause:
        raise error(f"cannot read {path} as a workbook: {cause}. Save it again, without a password.") from None
    if not grids:
        raise error(f"{path}: {unknown('sheet', str(chosen), book.sheet_names)}")
    tables = [name for name, grid in grids.items() if not _lacking(_best_header(grid, wanted)[1], wanted)]
    if len(tables) > 1:
        raise error(f'{path} has rows on the sheets {listed(tables, 5)}. Choose one, as in sheet = "{tables[0]}".')
    grid = grids[(tables or names)[0]]
    number, heads = _header(grid, path, wanted, error)
    rows = (
        (line, [cell if isinstance(cell, int | float) else str(cell) for cell in cells])
        for line, cells in grid[number:]
    )
    return Sheet(list(_records(rows, heads, path, error, fix="Name that column.")))


def _grid(sheet: "CalamineSheet", *, merged: bool) -> list[list[Any]]:
    """The cells, with a merged one in each row that it spans, unless that row has nothing of its own."""
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merged else ():
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = grid[top][left]
    return grid


def _csv(text: str, path: Path, wanted: Wanted, error: _Error) -> Sheet:
    from clevercsv import Detector

    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = text.split("\n")
    words = ((number, re.split(f'[{_DELIMITERS}"]', line[:10_000])) for number, line in enumerate(lines, start=1))
    number, _ = _best_header(words, wanted)
    # The header alone, since a title or the commas in cells would mislead it.
    dialect = Detector().detect(lines[number - 1][:10_000], delimiters=list(_DELIMITERS))
    delimiter = (dialect and dialect.delimiter) or ","
    names = next(csv.reader([lines[number - 1][:10_000]], delimiter=delimiter, skipinitialspace=True), [])
    _, heads = _header([(number, names)], path, wanted, error)
    rows = _csv_rows(lines, number, delimiter, path, error, columns=len(heads))
    fix = f"Put quotes around any cell that holds a {delimiter!r}."
    return Sheet(list(_records(rows, heads, path, error, fix=fix)), delimiter)


def _csv_rows(
    lines: Sequence[str], above: int, delimiter: str, path: Path, error: _Error, *, columns: int
) -> Iterator[_Cells]:
    # Spaces after a closing quote are stray, but a strict reader would refuse them.
    spaced = rf'(?:^|(?<=[{delimiter}]))( *+"(?:[^"]++|"")*+") *+(?=[{delimiter}\n]|\Z)'
    body = re.sub(spaced, r"\1", "\n".join(lines[above:]), flags=re.M)
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, fix = above + 1, 'Close each quote, and write one inside a cell as "".'
    try:
        for cells in reader:
            first, *further = (
                other.replace('"', "").split(delimiter) for other in lines[line - 1 : above + reader.line_num]
            )
            if any(_are_both_rows(first, other, columns) for other in further):
                end = above + reader.line_num
                raise error(f"{path}, line {line}: a quote opens a cell that holds the rows up to line {end}. {fix}")
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as cause:
        raise error(f"{path}, line {line}: {cause}. {fix}") from None


def _are_both_rows(first: Sequence[str], further: Sequence[str], columns: int) -> bool:
    """Whether two lines of one record each have all the cells, and a path, a gate or a number in the same column."""

    def shape(cell: str) -> str | None:
        found = re.fullmatch(r"(-?[0-9.]+)|\S.*(\.[A-Za-z]{3,4})|[\w@-]+(/)[\w@+-]+", cell.strip()[:300])
        return found and ("0" if found[1] else found[2] or found[3])

    pairs = [*zip(first[:columns], further, strict=False), *zip(first[::-1][:columns], further[::-1], strict=False)]
    has_all_cells = min(len(first), len(further)) >= columns
    return has_all_cells and any(shape(upper) and shape(upper) == shape(lower) for upper, lower in pairs)


def _records(
    rows: Iterable[_Cells], heads: Sequence[str], path: Path, error: _Error, *, fix: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row by its column names, without empty rows and repeats of the header."""
    for line, written in rows:
        cells = [cell.strip() if isinstance(cell, str) else cell for cell in written]
        if any(cell != "" for cell in cells[len(heads) :]):
            raise error(f"{path}, line {line}: it has {len(cells)} cells, and the header has {len(heads)}. {fix}")
        if any(cell != "" for cell in cells) and _names(cells[: len(heads)]) != heads:
            yield line, {head: cell for head, cell in zip(heads, cells, strict=False) if head}


def _header(rows: Iterable[_Cells], path: Path, wanted: Wanted, error: _Error) -> tuple[int, list[str]]:
    number, heads = _best_header(rows, wanted)
    if missing := _lacking(heads, wanted):
        known = [shortened(head, 40) for head in heads[:50] if head]
        raise error(f"{path}, line {number}: {unknown('column', next(iter(missing[0])), known)}")
    if twice := [head for at, head in enumerate(heads) if head and head in heads[:at]]:
        raise error(f"{path}, line {number}: the column {twice[0]} stands twice. Rename one.")
    return number, heads[: max((at for at, head in enumerate(heads) if head), default=0) + 1]


def _best_header(rows: Iterable[_Cells], wanted: Wanted) -> tuple[int, list[str]]:
    """The first line that has the most of the wanted columns."""
    named = ((number, _names(cells)) for number, cells in rows)
    filled = ((number, names) for number, names in named if any(names))
    return min(islice(filled, MAX_TITLE_LINES + 1), key=lambda row: len(_lacking(row[1], wanted)), default=(1, []))


def _names(cells: Sequence[Any]) -> list[str]:
    return [plain_name(str(cell)[:200]) for cell in cells]


def _lacking(heads: Sequence[str], wanted: Wanted) -> list[Collection[str]]:
    return [names for names in wanted if not any(name in heads for name in names)]
