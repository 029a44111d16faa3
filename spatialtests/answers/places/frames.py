"""Coordinate frames: what the numbers in a reply measure. A frame is declared, never told from the numbers."""

from dataclasses import dataclass

from spatialtests.core.geometry import Point, Size

_SPANS = {"unit": 1, "percent": 100, "thousand": 1000}

SCALES = (*_SPANS, "pixel", "resized")


@dataclass(frozen=True)
class Frame:
    """The scale of a reply's coordinates, and the order of its axes."""

    scale: str
    y_first: bool = False

    def __str__(self) -> str:
        return f"{self.scale}-yx" if self.y_first else self.scale

    def span(self, image: Size, resized: Size | None) -> Size | None:
        """What the bottom right corner is called in this frame. None if that takes a size which is not known."""
        if self.scale in _SPANS:
            return Size(_SPANS[self.scale], _SPANS[self.scale])
        return image if self.scale == "pixel" else resized

    def to_unit(self, first: float, second: float, span: Size) -> Point:
        x, y = (second, first) if self.y_first else (first, second)
        return Point(x / span.width, y / span.height)

    def from_unit(self, point: Point, span: Size) -> tuple[float, float]:
        x, y = point.x * span.width, point.y * span.height
        return (y, x) if self.y_first else (x, y)


FRAMES = {str(frame): frame for y_first in (False, True) for frame in (Frame(scale, y_first) for scale in SCALES)}

UNIT = FRAMES["unit"]
