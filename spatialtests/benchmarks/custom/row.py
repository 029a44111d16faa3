"""One row of a team's data, seen through its table's mapping."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from spatialtests.benchmarks.custom.cells import Marks, is_empty, text_in
from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.image_cells import ImageFolder
from spatialtests.benchmarks.custom.layouts.records import Record
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage

Value = TypeVar("Value")


@dataclass(frozen=True)
class CustomRow:
    """A record whose cells are read by role, and whose errors name its place and column."""

    record: Record
    place: str
    declared: DataDeclaration
    folder: ImageFolder
    marks: Marks

    @property
    def cells(self) -> Mapping[str, Any]:
        return self.record.cells

    def has(self, role: str) -> bool:
        return not all(is_empty(self.cells.get(column)) for column in self.declared.columns_of(role))

    def read(self, role: str, reader: Callable[[Any], Value]) -> Value:
        """What `reader` makes of a role's cell. A role that has several columns is read as a list."""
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
        if stated and stated != photos[0].size:
            size = photos[0].size
            raise self.problem(
                f"it is annotated at {stated[0]} x {stated[1]}, and {photos[0].name} is {size.width} x {size.height} "
                "when upright. Use the image that was annotated"
            )
        return photos

    @cached_property
    def question(self) -> str:
        return self.read("question", text_in)
