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


Fetch = Callable[[str, int], Any]
"""Gets the Arrow scalar in a column and a row."""


class _ImageColumn(NamedTuple):
    """A table's column of images."""

    origin: str
    name: str
    fetch: Fetch


@dataclass(frozen=True, slots=True)
class _ImageCell:
    """Where an image lies in a table. It prints as that place, and reads the image's bytes when it is called."""

    column: _ImageColumn
    row: int
    item: int | None = None
    """Its place in the cell, if that is a list."""

    def __str__(self) -> str:
        item = "" if self.item is None else f", image {self.item + 1}"
        return f"{self.column.origin}, row {self.row + 1}, column {self.column.name}{item}"

    def __call__(self) -> bytes:
        cell = self.column.fetch(self.column.name, self.row)
        image = (cell if self.item is None else cell[self.item]).as_py()
        content: bytes = image["bytes"] if isinstance(image, dict) else image
        return content


def _embedded(place: _ImageCell, cell: Any, *, keep_paths: bool) -> object:
    """The image in a cell of bytes or of the hub's `{bytes, path}`, or those in a list of either."""
    if isinstance(cell, list):
        items = enumerate(cell)
        return [_embedded(replace(place, item=number), item, keep_paths=keep_paths) for number, item in items]
    content, path = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    if content:
        return LazyImage.from_content(place, content, place)
    if path and not keep_paths:
        raise DataError(f"the image {place} holds no bytes, only the path {path!r}. Embed the images.")
    return cell if keep_paths else None


def _holds_images(column: Any) -> bool:
    """Whether an Arrow column holds the hub's images, or bytes under an image's name, or lists of either."""
    from pyarrow import types

    is_list = types.is_list(column.type) or types.is_large_list(column.type) or types.is_fixed_size_list(column.type)
    kind = column.type.value_type if is_list else column.type
    if types.is_binary(kind) or types.is_large_binary(kind):
        return bool(column.name.lower().startswith("image"))
    return bool(types.is_struct(kind) and kind.get_field_index("bytes") >= 0)


def class_names_in(schema: Any) -> dict[str, list[str]]:
    """Each column's class names, from what `datasets` notes in an Arrow schema."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        labels = {
            name: feature for name, feature in features.items() if isinstance(feature, dict) and "names" in feature
        }
        return {name: list(map(str, feature["names"])) for name, feature in labels.items()}
    return {}


def records_of(batches: Any, origin: str, fetch: Fetch, *, keep_paths: bool = False) -> Records:
    """The rows of Arrow batches, with each image's bytes swapped for a way to `fetch(column, row)` them.

    An image that is only a path is an error, unless the caller asks to `keep_paths`.
    """

    def records() -> Iterator[dict[str, Any]]:
        rows = count()
        above: dict[str, Any] = {}
        columns: list[_ImageColumn] = []
        for batch in batches:
            columns = columns or [_ImageColumn(origin, one.name, fetch) for one in batch.schema if _holds_images(one)]
            for cells, row in zip(batch.to_pylist(), rows, strict=False):
                for column in columns:
                    cells[column.name] = _embedded(_ImageCell(column, row), cells[column.name], keep_paths=keep_paths)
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
