"""A team's records on their way to becoming rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spatialtests.own.declaration import Declaration
from spatialtests.spelling import plain_name


class Record(NamedTuple):
    place: str
    """Within its file, such as "line 7"."""
    cells: Mapping[str, Any]
    """By the plain spelling of each column."""
    problem: str | None = None
    """Why it cannot become a sample."""
    photo_size: tuple[int, int] | None = None
    """The width and height that its pixel coordinates are meant for, where the file says."""

    @classmethod
    def of(cls, place: str, cells: Mapping[str, Any]) -> "Record":
        return cls(place, {plain_name(key): cell for key, cell in cells.items()})


class Layout(NamedTuple):
    records: Sequence[Record]
    declared: Declaration
    """With what the layout itself says, such as which column holds the options."""
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for record in self.records for name in record.cells))
