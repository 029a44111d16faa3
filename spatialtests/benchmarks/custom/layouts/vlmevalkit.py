"""VLMEvalKit's tables: an `index`, images in base64, a column for each option's letter, and perhaps a `hint`."""

from dataclasses import replace
from itertools import takewhile
from string import ascii_lowercase

from spatialtests.benchmarks.custom.cells import is_empty
from spatialtests.benchmarks.custom.image_cells import is_inline
from spatialtests.benchmarks.custom.layouts.records import Layout, Record
from spatialtests.core.spelling import plain_id


def fits(given: Layout) -> bool:
    holds_images = any(is_inline(str(record.cells.get("image")).lstrip("['\"")) for record in given.records)
    return bool(_letters(given)) or (holds_images and "index" in given.columns)


def layout(given: Layout) -> Layout:
    columns, declared = dict(given.declared.columns), given.declared
    if letters := _letters(given):
        columns["options"] = letters
    if "index" in given.columns and "id" not in given.columns:
        columns.setdefault("id", ("index",))
    answers = {str(record.cells.get("answer")).strip().lower() for record in given.records}
    answer_is = declared.answer_is or ("letter" if letters and answers <= set(letters) else None)
    images = {plain_id(record.cells.get("index")): record.cells.get("image") for record in given.records}
    records = [_completed(record, images, ("hint", *letters)) for record in given.records]
    return given._replace(records=records, declared=replace(declared, columns=columns, answer_is=answer_is))


def _letters(given: Layout) -> tuple[str, ...]:
    """The columns A, B and so on, where nothing else gives the options."""
    declared, columns = given.declared, given.columns
    if declared.form != "choice" or declared.options or "options" in (*declared.columns, *columns):
        return ()
    letters = tuple(takewhile(columns.__contains__, ascii_lowercase))
    return letters if len(letters) > 1 else ()


def _completed(record: Record, images: dict[str, object], optional: tuple[str, ...]) -> Record:
    """The record with its hint in its question, and with its image where it only holds another row's index."""
    cells = dict(record.cells)
    cells |= {name: None for name in optional if cells.get(name) in ("nan", "NaN")}  # pandas' empty cell, as text.
    if "image" in cells:
        cells["image"] = images.get(plain_id(str(cells["image"])[:100]), cells["image"])
    if not (is_empty(cells.get("hint")) or is_empty(cells.get("question"))):
        cells["question"] = f"{cells['hint']}\n{cells['question']}"
    return record._replace(cells=cells)
