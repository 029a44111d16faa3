"""One row of a team's data, seen through its table's mapping."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from spatialtests.errors import DataError
from spatialtests.images import LazyImage
from spatialtests.own.cells import Marks, is_empty, text_in
from spatialtests.own.declaration import Declaration
from spatialtests.own.image_cells import ImageFolder

Value = TypeVar("Value")


@dataclass(frozen=True)
class OwnRow:
    cells: Mapping[str, Any]
    """By the plain spelling of each column."""
    place: str
    declared: Declaration
    folder: ImageFolder
    marks: Marks

    def has(self, role: str) -> bool:
        return not all(is_empty(self.cells.get(column)) for column in self.declared.columns_of(role))

    def read(self, role: str, reader: Callable[[Any], Value]) -> Value:
        """A role that has several columns is read as a list."""
        columns = self.declared.columns_of(role)
        cells = [self.cells.get(column) for column in columns]
        try:
            if not self.has(role):
                raise ValueError("it is empty. Fill it in, or remove the row")
            return reader(cells if len(cells) > 1 else cells[0])
        except (ValueError, DataError) as error:
            raise self.problem(str(error), role) from None

    def problem(self, reason: str, role: str | None = None) -> DataError:
        column = f", column {', '.join(self.declared.columns_of(role))}" if role else ""
        return DataError(f"{self.place}{column}: {reason.removesuffix('.')}.")

    def images(self, role: str) -> list[LazyImage]:
        found = self.read(role, lambda cell: self.folder.images_in(cell, f"in {self.place}, {role}"))
        if not found:
            raise self.problem("it names no image", role)
        return found

    @cached_property
    def photos(self) -> tuple[LazyImage, ...]:
        return tuple(self.images("image"))

    @cached_property
    def question(self) -> str:
        return self.read("question", text_in)
