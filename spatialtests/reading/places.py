"""Reads points and boxes into fractions of the image's width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from spatialtests.images import LazyImage
from spatialtests.reading.coordinates import concluded_places
from spatialtests.reading.frames import UNIT, Frame
from spatialtests.reading.syntaxes import Written
from spatialtests.records import Box, Place, Size


@dataclass(frozen=True)
class Places:
    """The answer is one or more points, or one or more boxes. None is moved onto the image."""

    image: LazyImage
    wanted: Literal["point", "box"] = "point"
    """In a reply that has both, the other kind is passed over."""
    boxes_count: bool = True
    frame: Frame = UNIT
    input_size: Size | None = None
    """The image's size as the model saw it, which only a reply can tell."""
    is_path: bool = False
    """Whether the points are the steps of a path, in order."""
    question: str = ""

    @property
    def lacks_size(self) -> bool:
        return self.frame.scale == "resized" and self.input_size is None

    def read(self, text: str, *, cut_short: bool = False) -> tuple[Place, ...] | None:
        found = concluded_places(text, self.question, self.wanted, cut_short=cut_short, boxes=self.boxes_count)
        chosen = _as_a_box(found) if self.wanted == "box" else found
        span = self.frame.span(self.image.size, self.input_size)
        if not chosen or span is None or any(place.is_inverted for place in chosen):
            return None
        return tuple(self._in_unit_frame(place, span) for place in chosen)

    def _in_unit_frame(self, place: Written, span: Size) -> Place:
        frame = Frame(self.frame.scale) if place.x_first else self.frame
        span = Size(place.out_of, place.out_of) if place.out_of else span
        first = frame.to_unit(place.numbers[0], place.numbers[1], span)
        return Box(*first, *frame.to_unit(place.numbers[2], place.numbers[3], span)) if place.is_box else first


def _as_a_box(places: Sequence[Written]) -> Sequence[Written]:
    """A model that was asked for a box may give its two corners as points."""
    if len(places) != 2 or places[0].is_box:
        return places
    corners = places[0]._replace(numbers=places[0].numbers + places[1].numbers)
    return places if corners.is_inverted else [corners]
