"""Turns a team's rows into samples. A row that does not fit is an error: none is dropped."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from spatialtests.answers.sample import Sample
from spatialtests.benchmarks.custom.cells import is_empty, label_in, options_listed_in, text_in
from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.forms import FORMS
from spatialtests.benchmarks.custom.image_cells import ImageFolder
from spatialtests.benchmarks.custom.layouts import in_our_layout, other_names
from spatialtests.benchmarks.custom.layouts.nesting import keyed_by_id
from spatialtests.benchmarks.custom.layouts.records import Layout, Record
from spatialtests.benchmarks.custom.row import CustomRow
from spatialtests.benchmarks.custom.source import fetch_tables
from spatialtests.benchmarks.custom.video_cells import VideoFolder
from spatialtests.benchmarks.definition import Rows, Source, slice_values
from spatialtests.benchmarks.loading.tables import Table
from spatialtests.core.depth_maps import DepthMap
from spatialtests.core.errors import DataError, unknown
from spatialtests.core.printable import listed, shortened
from spatialtests.core.sheets import Wanted
from spatialtests.core.spelling import decimal_marks, plain_id, plain_name

MAX_SLICE_VALUES = 100

_PROBLEMS_LISTED = 20


class UnusableRowsError(DataError):
    """Some rows cannot be used. The message lists the first few."""

    def __init__(self, problems: Sequence[str], others: Sequence[Sample], video_faults: Collection[str]) -> None:
        super().__init__(_summary(problems, len(problems) + len(others)))
        self.others = others
        """The samples of the other rows."""
        unlisted = (fault for fault in video_faults if fault.removesuffix(".") not in str(self))
        self.in_full = "\n".join([str(self), *unlisted])
        """The message, and then each further video that cannot be opened."""


def load_rows(declared: DataDeclaration, source: Source, *, benchmark: str) -> Rows:
    fetched = fetch_tables(declared, source.folder, _in_a_header(declared), benchmark=benchmark)
    tables, images, videos = fetched.tables, ImageFolder(fetched.images), VideoFolder(fetched.videos)
    origin, layouts = ", ".join(table.origin for table in tables), [_layout_of(one, declared, videos) for one in tables]
    rows = [row for pair in zip(tables, layouts, strict=True) for row in _rows_of(*pair, images, videos)]
    if not rows:
        raise DataError(f"{origin} has no rows. Add some, or name another file.")

    samples, problems = [], []
    places: dict[str, str] = {}
    has_ids = any("id" in row.declared.columns or "id" in row.cells for row in rows)
    chosen = _chosen(rows, declared.only, origin)
    for number, row in chosen:
        try:
            if row.record.problem:
                raise row.problem(row.record.problem)
            sample_id = plain_id(row.read("id", text_in)) if has_ids else str(number)
            first = places.setdefault(sample_id.lower(), row.place)
            if first != row.place:
                raise row.problem(f"{first} has the id {shortened(sample_id, 60)!r} too. Give each row its own", "id")
            samples.append(_sample(sample_id, row, with_depth=source.with_depth))
        except DataError as error:
            problems.append(str(error))
    if problems:
        raise UnusableRowsError(problems, samples, videos.faults.values())
    _check_slices(samples, declared.slices, origin)
    notes = (*(note for layout in layouts for note in layout.notes), *_on_stray_marks([row for _, row in chosen]))
    return Rows(samples, origin, tables[0].revision, notes=notes)


def _on_stray_marks(rows: Sequence[CustomRow]) -> Iterator[str]:
    if strays := [row for row in rows if row.misfit_of_marks]:
        yield (
            f"In {len(strays)} of {len(rows)} questions the marks place nothing, so the images come first. "
            f"The first is on {strays[0].record.place}: {strays[0].misfit_of_marks}."
        )


def _wanted_columns(declared: DataDeclaration) -> Wanted:
    needs = (need for need in FORMS[declared.form].needs if need != ("options",) or not declared.options)
    roles = [("image", "video"), *needs]
    named = [*(name for names in declared.columns.values() for name in names), *declared.slices, *declared.only]
    return [*([name] for name in named), *(need for need in roles if not declared.columns.keys() & set(need))]


def _in_a_header(declared: DataDeclaration) -> Wanted:
    """The wanted columns, under any name that a layout may give them. Options may stand in the question instead."""
    wanted = (names for names in _wanted_columns(declared) if "options" not in names or "options" in declared.columns)
    return [[other for name in names for other in other_names(name)] for names in wanted]


def _layout_of(table: Table, declared: DataDeclaration, videos: VideoFolder) -> Layout:
    places = [f"line {line}" for line in table.lines]
    if len(set(places)) < len(places) or not places:
        places = [f"row {index + 1}" for index in range(len(table.records))]
    used = {name for names in _wanted_columns(declared) for name in names}
    records = keyed_by_id(table.records, declared) or [
        Record(place, _plain_cells(record, table, place, used))
        for place, record in zip(places, table.records, strict=True)
        if not all(map(is_empty, record.values()))
    ]
    roles = ["image", *(role for roles in FORMS[declared.form].needs for role in roles)]
    try:
        return in_our_layout(records, declared, roles, videos)
    except DataError as error:
        raise DataError(f"{table.origin}: {error}") from None


def _rows_of(table: Table, layout: Layout, images: ImageFolder, videos: VideoFolder) -> Iterator[CustomRow]:
    records, declared, columns = layout.records, layout.declared, layout.columns
    questions = (record.cells.get(declared.columns_of("question")[0]) for record in records)
    if any(isinstance(question, str) and options_listed_in(question) for question in questions):
        columns = [*columns, "options"]
    missing = [names for names in _wanted_columns(declared) if not set(names) & set(columns)]
    if missing and any(not record.problem for record in records):
        fix = 'Name yours in the table, as in columns = { question = "prompt" }.'
        if nested := [name for name in columns if "." in name and name.rpartition(".")[2] in missing[0]]:
            role = nested[0].rpartition(".")[2]
            fix = f'If {nested[0]} is the true {role}, say so in the table: columns = {{ {role} = "{nested[0]}" }}.'
        if "video" in missing[0]:
            fix = 'Name yours in the table, as in columns = { image = "photo" } or columns = { video = "recording" }.'
        if "options" in missing[0]:
            fix += ' If all rows have the same, set options = ["left", "right"].'
        raise DataError(f"{table.origin}: {unknown('column', next(iter(missing[0])), columns[:50])} {fix}")

    box = declared.columns_of("box")
    numeric = [*declared.columns_of("answer"), *(box if len(box) > 1 else ())]
    cells = (record.cells.get(column) for record in records for column in numeric)
    marks = decimal_marks(cell for cell in cells if isinstance(cell, str))
    marks = marks or ({","} if table.delimiter == ";" else set())  # As spreadsheets pair the two.
    return (CustomRow(one, f"{table.origin}, {one.place}", declared, images, videos, marks) for one in records)


def _plain_cells(record: Mapping[str, Any], table: Table, place: str, used: Collection[str]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for column, cell in record.items():
        name = plain_name(column)
        if name in cells and name in used:
            raise DataError(f"{table.origin}, {place}: the column {name} stands twice. Rename one.")
        names = table.class_names.get(column, ())
        cells[name] = names[cell] if isinstance(cell, int) and 0 <= cell < len(names) else cell
    return cells


def _chosen(rows: Sequence[CustomRow], only: Mapping[str, Sequence[str]], origin: str) -> list[tuple[int, CustomRow]]:
    """The rows that meet `only`, each with its number among all the rows."""
    chosen = list(enumerate(rows))
    for column, values in only.items():
        labels, wanted = [_label(row, column) for row in rows], set(map(label_in, values))
        if strays := sorted(wanted - set(labels)):
            raise DataError(f"{origin}, column {column}: {unknown('value', strays[0], sorted(set(labels))[:50])}")
        chosen = [(number, row) for number, row in chosen if labels[number] in wanted]
    if not chosen:
        raise DataError(f"{origin} has no row that meets all of only. Leave a condition out.")
    return chosen


def _label(row: CustomRow, column: str) -> str:
    try:
        return label_in(row.cells.get(column))
    except ValueError as error:
        raise row.problem(f"in the column {column}, {error}") from None


def _sample(sample_id: str, row: CustomRow, *, with_depth: bool) -> Sample:
    form = FORMS[row.declared.form]
    question, truth = form.ask(row)
    if not form.subset.pointing:  # Those are worded anew for each model, and their answers lie in the first image.
        question = row.with_media_placed(question)
    scene = (row.clips or row.photos)[0]
    # An unmapped column of that name may mean anything, such as a distance.
    cluster = _label(row, row.declared.columns_of("cluster")[0]) if "cluster" in row.declared.columns else scene.digest
    photo = row.photos[0] if with_depth else None
    depth = DepthMap.from_image(row.images("depth")[0], photo) if photo else None
    slices = {name: _label(row, name) for name in row.declared.slices}
    return Sample(sample_id, (question,), truth, cluster, slices, depth)


def _check_slices(samples: Sequence[Sample], names: Sequence[str], origin: str) -> None:
    for name in names:
        values = slice_values(samples, name)
        if len(values) > MAX_SLICE_VALUES:
            raise DataError(
                f"{origin}: the column {name} has more than {MAX_SLICE_VALUES} values ({listed(values, 3)}). "
                "Take it out of slices."
            )


def _summary(problems: Sequence[str], rows: int) -> str:
    if len(problems) == 1:
        return problems[0]
    more = [f"and {len(problems) - _PROBLEMS_LISTED} more."] if len(problems) > _PROBLEMS_LISTED else []
    return "\n".join([f"{len(problems)} of {rows} rows cannot be used:", *problems[:_PROBLEMS_LISTED], *more])
