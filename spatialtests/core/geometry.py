"""Sizes, points and boxes."""

from typing import NamedTuple


class Size(NamedTuple):
    """An image's width and height, in pixels."""

    width: int
    height: int


class Point(NamedTuple):
    """A point in fractions of the image's width and height, from its top left corner."""

    x: float
    y: float

    @property
    def centre(self) -> "Point":
        return self

    @property
    def on_image(self) -> bool:
        return 0 <= self.x <= 1 and 0 <= self.y <= 1

    def __str__(self) -> str:
        return f"({self.x:.3f}, {self.y:.3f})"


class Box(NamedTuple):
    """An upright rectangle, in the same fractions as a `Point`."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> Point:
        return Point((self.left + self.right) / 2, (self.top + self.bottom) / 2)

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def __str__(self) -> str:
        return f"{Point(self.left, self.top)} to {Point(self.right, self.bottom)}"


Vector = tuple[float, float, float]

Place = Point | Box
