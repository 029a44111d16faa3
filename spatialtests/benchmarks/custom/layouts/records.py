"""The records that every layout takes and returns, before they become rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spatialtests.benchmarks.custom.cells import is_empty
from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.core.spelling import plain_id, plain_name

IMAGE_COLUMNS = ("image", "images", "image_path", "img", "file_name", "filename", "image_id", "imageid")

VIDEO_COLUMNS = ("video", "videos", "video_path", "video_file", "video_name", "clip", "video_id", "videoid", "frames")


class Record(NamedTuple):
    """The cells of one sample, and where they stand in the file."""

    place: str
    """Its place within its file, such as "line 7"."""
    cells: Mapping[str, Any]
    """Its cells, by the plain spelling of each column."""
    problem: str | None = None
    """Why it cannot become a sample."""
    photo_size: tuple[int, int] | None = None
    """The width and height that its pixel coordinates are meant for, where the file says."""

    @classmethod
    def of(cls, place: str, cells: Mapping[str, Any]) -> "Record":
        return cls(place, {plain_name(key): cell for key, cell in cells.items()})


class Layout(NamedTuple):
    """A file's records, with the declaration by which to read them."""

    records: Sequence[Record]
    declared: DataDeclaration
    """The user's declaration plus what the layout itself says, such as which column holds the options."""
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for record in self.records for name in record.cells))

    def with_roles(self, **columns: tuple[str, ...]) -> "Layout":
        return self._replace(declared=replace(self.declared, columns={**self.declared.columns, **columns}))


def numbered(records: Iterable[Record], declared: DataDeclaration) -> Iterator[Record]:
    """The records with distinct ids. Where an id is that of a photo or a chat, its second question is ID/2."""
    seen: Counter[str] = Counter()
    (column,) = declared.columns_of("id")
    for record in records:
        cell = record.cells.get(column)
        name = "" if is_empty(cell) else plain_id(cell)
        seen[name.lower()] += 1
        number = seen[name.lower()]
        yield record._replace(cells={**record.cells, column: f"{name}/{number}"}) if name and number > 1 else record
