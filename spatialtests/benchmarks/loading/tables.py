"""Rows as they were stored, and their check against a benchmark's columns."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from string import ascii_uppercase
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from spatialtests.answers.choice import Choice
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage
from spatialtests.core.sharing import shared
from spatialtests.core.spelling import plain_id


class Row(BaseModel):
    """Base of each benchmark's description of its columns."""

    model_config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _as_before_pandas(cls, record: object) -> object:
        """Undo pandas, which stores whole numbers as floats once one cell is empty, and that cell as NaN."""
        if not isinstance(record, dict):
            return record
        return {key: _unfloated(cell) if isinstance(cell, float) else cell for key, cell in record.items()}


def _unfloated(cell: float) -> float | None:
    if math.isnan(cell):
        return None
    return int(cell) if cell.is_integer() else cell


def _as_id(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.7g}"  # A 32-bit float holds 2.1 as 2.0999999.
    return plain_id(cell) if isinstance(cell, str | int) else cell


Id = Annotated[str, BeforeValidator(_as_id)]
"""An id, which is the same text for 7, 7.0 and "7.0"."""


def decoded(cell: Any) -> Any:
    """The list or object that a cell holds as JSON text, or else the cell as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def label_among(*labels: str) -> AfterValidator:
    """A validator for a column that holds one of a few labels, in any letter case."""
    by_lower_case = {label.lower(): label for label in labels}

    def check(value: str) -> str:
        label = by_lower_case.get(value.strip().lower())
        if label is None:
            raise ValueError(f"{value!r} is not one of {', '.join(labels)}")
        return label

    return AfterValidator(check)


RowType = TypeVar("RowType", bound=Row)


class Records(Sequence[dict[str, Any]]):
    """Records that are kept as tuples, in a third of the memory that their dicts would take."""

    def __init__(self, records: Iterable[dict[str, Any]]) -> None:
        self._rows = [(shared(tuple(record)), *record.values()) for record in records]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        names, *cells = self._rows[index]
        return dict(zip(names, cells, strict=True))


@dataclass(frozen=True)
class Table:
    """The records of one file or hub split, not yet checked."""

    origin: str
    """The file or hub repository."""
    revision: str | None
    records: Sequence[dict[str, Any]]
    lines: Sequence[int] = ()
    """Where each record starts, in a text file."""
    delimiter: str | None = None
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column that the hub stores as class numbers, what they stand for."""

    @property
    def has_images(self) -> bool:
        return any(isinstance(value, LazyImage) for record in self.records for value in record.values())

    def with_images(self, images: Sequence[LazyImage | None], *, column: str = "image") -> "Table":
        """This table with a column of images."""
        pairs = zip(self.records, images, strict=True)
        return replace(self, records=[{**record, column: image} for record, image in pairs])

    def rows(self, columns: type[RowType]) -> Iterator[RowType]:
        """Every record as `columns` describes it. One that does not fit is an error: none is dropped."""
        for number, record in enumerate(self.records, start=1):
            try:
                yield columns.model_validate({key.strip().lower(): value for key, value in record.items()})
            except ValidationError as error:
                problem = error.errors()[0]
                column = ".".join(map(str, problem["loc"]))
                cause = problem["msg"].removeprefix("Value error, ")
                raise DataError(
                    f"{self.origin}, row {number}{column and f', column {column}'}: {cause}. Its columns are: "
                    f"{', '.join(record)}. Correct the row, or fetch the data again."
                ) from None


class _ImageColumn(NamedTuple):
    """A table's column of images."""

    origin: str
    name: str
    fetch: Callable[[str, int], bytes]


@dataclass(frozen=True, slots=True)
class _ImageCell:
    """Where an image lies in a table. It prints as that place, and reads the image's bytes when it is called."""

    column: _ImageColumn
    row: int

    def __str__(self) -> str:
        return f"{self.column.origin}, row {self.row + 1}, column {self.column.name}"

    def __call__(self) -> bytes:
        return self.column.fetch(self.column.name, self.row)


def _embedded_image(place: _ImageCell, cell: dict[str, Any] | None) -> LazyImage | None:
    """The image in a hub table's `{bytes, path}` cell."""
    if cell is None or (not cell.get("bytes") and not cell.get("path")):
        return None
    if not cell.get("bytes"):
        raise DataError(f"the image {place} holds no bytes, only the path {cell['path']!r}. Embed the images.")
    return LazyImage.from_content(place, cell["bytes"], place)


def _image_columns(schema: Any) -> list[str]:
    """The columns of an Arrow schema that hold images as the hub stores them."""
    return [
        column.name
        for column in schema
        if any(column.type.field(index).name == "bytes" for index in range(column.type.num_fields))
    ]


def class_names_in(schema: Any) -> dict[str, list[str]]:
    """Each column's class names, from what `datasets` notes in an Arrow schema."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        labels = {
            name: feature for name, feature in features.items() if isinstance(feature, dict) and "names" in feature
        }
        return {name: list(map(str, feature["names"])) for name, feature in labels.items()}
    return {}


def records_of(batches: Any, origin: str, fetch: Callable[[str, int], bytes], *, keep_paths: bool = False) -> Records:
    """The rows of Arrow batches, with each image's bytes swapped for a way to `fetch(column, row)` them.

    An image that is only a path is an error, unless the caller asks to `keep_paths`.
    """

    def records() -> Iterator[dict[str, Any]]:
        rows = count()
        above: dict[str, Any] = {}
        columns: list[_ImageColumn] = []
        for batch in batches:
            columns = columns or [_ImageColumn(origin, name, fetch) for name in _image_columns(batch.schema)]
            for cells, row in zip(batch.to_pylist(), rows, strict=False):
                for column in columns:
                    if not keep_paths or (cells[column.name] or {}).get("bytes"):
                        cells[column.name] = _embedded_image(_ImageCell(column, row), cells[column.name])
                above = {name: _or_the_same(cell, above.get(name)) for name, cell in cells.items()}
                yield above

    return Records(records())


def _or_the_same(cell: object, above: object) -> object:
    """A cell that repeats the one above it need not be kept twice."""
    return above if isinstance(cell, str | list) and cell == above else cell


class LetteredRow(Row):
    """A row whose `prompt` lists the `choices` as (A), (B), ... and whose `answer` is such a letter."""

    prompt: str = Field(min_length=1)
    choices: tuple[str, ...] = Field(min_length=2, max_length=len(ascii_uppercase))
    answer: str
    question: str | None = None

    @field_validator("answer")
    @classmethod
    def _bare_letter(cls, answer: str) -> str:
        return answer.strip().strip("()").upper()

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if self.answer not in self.form.answers:
            raise ValueError(f"the answer {self.answer!r} is not one of {', '.join(self.form.answers)}")
        return self

    @property
    def form(self) -> Choice:
        return shared(Choice(self.choices, lettered=True, question=self.question or self.prompt.partition("\n")[0]))
