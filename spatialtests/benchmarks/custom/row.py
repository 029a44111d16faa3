"""One row of a team's data, seen through its table's mapping."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from spatialtests.answers.sample import Medium, Question, Segment
from spatialtests.benchmarks.custom.cells import Marks, fps_in, is_empty, text_in
from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.image_cells import ImageFolder
from spatialtests.benchmarks.custom.layouts.records import Record
from spatialtests.benchmarks.custom.placeholders import misfit, placed
from spatialtests.benchmarks.custom.video_cells import VideoFolder
from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage

Value = TypeVar("Value")

_DEFAULT_FPS = 1


@dataclass(frozen=True)
class CustomRow:
    """A record whose cells are read by role, and whose errors name its place and column."""

    record: Record
    place: str
    declared: DataDeclaration
    folder: ImageFolder
    video_folder: VideoFolder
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
        """Its images, for all that a video cannot stand in for."""
        if self.clips and not self.has("image"):
            raise self.problem(
                "a point, a box or a depth map is in one photo, and it has only a video. Add the frame as its image"
            )
        photos, stated = tuple(self.images("image")), self.record.photo_size
        if stated and stated != photos[0].size:
            size = photos[0].size
            raise self.problem(
                f"it is annotated at {stated[0]} x {stated[1]}, and {photos[0].name} is {size.width} x {size.height} "
                "when upright. Use the image that was annotated"
            )
        return photos

    @cached_property
    def clips(self) -> tuple[LazyClip, ...]:
        if "video" not in self.declared.columns or not self.has("video"):
            return ()
        name, spread = f"in {self.place}, video", len(self.declared.columns["video"]) > 1
        fps = self.read("fps", lambda cell: fps_in(cell, self.marks)) if self.has("fps") else self.declared.fps

        def clips_in(cell: Any) -> list[LazyClip]:
            cells = cell if spread else [cell]
            return [clip for one in cells for clip in self.video_folder.clips_in(one, name, fps or _DEFAULT_FPS)]

        return tuple(self.read("video", clips_in))

    @cached_property
    def media(self) -> tuple[Medium, ...]:
        """Its images and then its clips."""
        if "video" not in self.declared.columns or self.has("image"):
            return (*self.photos, *self.clips)
        if not self.clips:
            raise self.problem("it is empty. Fill it in, or remove the row", "video")
        return self.clips

    @cached_property
    def question(self) -> str:
        """Its words, without the marks that place its media."""
        return "".join(part for part in self._content if isinstance(part, str)).strip()

    @cached_property
    def misfit_of_marks(self) -> str | None:
        """Why the marks in its question cannot place its media."""
        if not self.has("question"):
            return None
        videos = len(self.clips)
        return self.read("question", lambda cell: misfit(text_in(cell), images=len(self.media) - videos, videos=videos))

    def with_media_placed(self, question: Question) -> Question:
        """A question whose prompt begins with the row's own, with each image and clip where the row marks it."""
        *content, last = self._content
        rest = question.prompt.removeprefix(self.question)
        content += [last + rest] if isinstance(last, str) else [last, rest]
        return replace(question, content=tuple(part for part in content if part != ""))

    @cached_property
    def _content(self) -> list[Segment]:
        text = self.read("question", text_in)
        if not self.misfit_of_marks:
            return placed(text, self.photos if self.has("image") else (), self.clips)
        if "video" in self.declared.columns:  # There, a spare mark may well mean that a cell was left empty.
            raise self.problem(self.misfit_of_marks, "question")
        return [*self.media, text]
