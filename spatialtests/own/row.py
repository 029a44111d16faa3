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
from spatialtests.own.layouts.records import Record

Value = TypeVar("Value")


@dataclass(frozen=True)
class OwnRow:
    record: Record
    place: str
    declared: Declaration
    folder: ImageFolder
    marks: Marks

    @property
    def cells(self) -> Mapping[str, Any]:
        return self.record.cells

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
        photos, stated = tuple(self.images("image")), self.record.photo_size
        if stated and stated != (size := photos[0].size):
            raise self.problem(
                f"it is annotated at {stated[0]} x {stated[1]}, and {photos[0].name} is {size.width} x {size.height} "
                "when upright. Use the image that was annotated"
            )
        return photos

    @cached_property
    def question(self) -> str:
        return self.read("question", text_in)
